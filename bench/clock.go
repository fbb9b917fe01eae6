package main

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// timing is what a pass cost.
type timing struct {
	Began       time.Time `json:"began"`
	WallSeconds float64   `json:"wall_seconds"`
	// CPUSeconds is the whole machine's, so that containers and the Docker engine count.
	CPUSeconds float64 `json:"cpu_seconds"`
	// BusyCoresBefore shows whether something else was using the machine.
	BusyCoresBefore float64 `json:"busy_cores_before"`
}

// timed runs a program while read takes its output. read may restart the clock. The status expected is no failure.
func timed(cmd *exec.Cmd, expected int, read func(stdout *bufio.Reader, restart func()) error) (timing, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return timing{}, err
	}
	// This writes out what the previous pass left in memory, and sees how quiet the machine is.
	syscall.Sync()
	stop := stopwatch()
	time.Sleep(time.Second)
	idle, idleErr := stop()
	stop = stopwatch()
	if err := cmd.Start(); err != nil {
		return timing{}, err
	}
	readErr := errors.Join(read(bufio.NewReader(stdout), func() { stop = stopwatch() }), stdout.Close())
	if err = cmd.Wait(); cmd.ProcessState.ExitCode() == expected {
		err = nil
	}
	cost, stopErr := stop()
	cost.BusyCoresBefore = idle.CPUSeconds / idle.WallSeconds
	return cost, errors.Join(failure(filepath.Base(cmd.Path), errors.Join(err, readErr), &stderr), idleErr, stopErr)
}

func stopwatch() (stop func() (timing, error)) {
	cpuAtStart, startErr := machineCPU()
	began := time.Now()
	return func() (timing, error) {
		cpu, err := machineCPU()
		return timing{Began: began, WallSeconds: time.Since(began).Seconds(), CPUSeconds: cpu - cpuAtStart}, cmp.Or(startErr, err)
	}
}

func machineCPU() (float64, error) {
	stat, readErr := os.ReadFile("/proc/stat")
	seconds, err := busySeconds(string(stat))
	return seconds, cmp.Or(readErr, err)
}

func busySeconds(stat string) (float64, error) {
	const ticksPerSecond = 100
	var user, nice, system, idle, ioWait, irq, softIRQ float64
	if _, err := fmt.Sscanf(stat, "cpu %f %f %f %f %f %f %f", &user, &nice, &system, &idle, &ioWait, &irq, &softIRQ); err != nil {
		return 0, fmt.Errorf("read /proc/stat: %w", err)
	}
	return (user + nice + system + irq + softIRQ) / ticksPerSecond, nil
}
