package main

import (
	"cmp"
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

// stopwatch keeps its first error for stop.
type stopwatch struct {
	timing
	cpuAtStart float64
	err        error
}

// settle writes out what the previous pass left in memory, and sees how quiet the machine is.
func settle() *stopwatch {
	syscall.Sync()
	var idle stopwatch
	idle.start()
	time.Sleep(time.Second)
	cost, err := idle.stop()
	return &stopwatch{timing: timing{BusyCoresBefore: cost.CPUSeconds / cost.WallSeconds}, err: err}
}

func (s *stopwatch) start() {
	s.cpuAtStart = s.machineCPU()
	s.Began = time.Now()
}

func (s *stopwatch) stop() (timing, error) {
	s.WallSeconds = time.Since(s.Began).Seconds()
	s.CPUSeconds = s.machineCPU() - s.cpuAtStart
	return s.timing, s.err
}

func (s *stopwatch) machineCPU() float64 {
	stat, readErr := os.ReadFile("/proc/stat")
	seconds, err := busySeconds(string(stat))
	s.err = cmp.Or(s.err, readErr, err)
	return seconds
}

func busySeconds(stat string) (float64, error) {
	const ticksPerSecond = 100
	var user, nice, system, idle, ioWait, irq, softIRQ float64
	if _, err := fmt.Sscanf(stat, "cpu %f %f %f %f %f %f %f", &user, &nice, &system, &idle, &ioWait, &irq, &softIRQ); err != nil {
		return 0, fmt.Errorf("read /proc/stat: %w", err)
	}
	return (user + nice + system + irq + softIRQ) / ticksPerSecond, nil
}
