package main

import (
	"fmt"
	"os"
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

type stopwatch struct {
	timing
	cpuAtStart float64
}

// settle writes out what the previous pass left in memory, and sees how quiet the machine is.
func settle() (stopwatch, error) {
	syscall.Sync()
	var idle stopwatch
	if err := idle.start(); err != nil {
		return idle, err
	}
	time.Sleep(time.Second)
	cost, err := idle.stop()
	return stopwatch{timing: timing{BusyCoresBefore: cost.CPUSeconds / cost.WallSeconds}}, err
}

func (s *stopwatch) start() (err error) {
	s.cpuAtStart, err = machineCPU()
	s.Began = time.Now()
	return err
}

func (s *stopwatch) stop() (timing, error) {
	s.WallSeconds = time.Since(s.Began).Seconds()
	cpu, err := machineCPU()
	s.CPUSeconds = cpu - s.cpuAtStart
	return s.timing, err
}

func machineCPU() (float64, error) {
	stat, err := os.ReadFile("/proc/stat")
	if err != nil {
		return 0, err
	}
	return busySeconds(string(stat))
}

func busySeconds(stat string) (float64, error) {
	const ticksPerSecond = 100
	var user, nice, system, idle, ioWait, irq, softIRQ float64
	if _, err := fmt.Sscanf(stat, "cpu %f %f %f %f %f %f %f", &user, &nice, &system, &idle, &ioWait, &irq, &softIRQ); err != nil {
		return 0, fmt.Errorf("read /proc/stat: %w", err)
	}
	return (user + nice + system + irq + softIRQ) / ticksPerSecond, nil
}
