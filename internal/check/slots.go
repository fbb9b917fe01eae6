package check

import (
	"context"
	"math"
	"os"
	"regexp"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"cratequake/internal/wait"
	"cratequake/sandbox"
)

// Slots admits builds, and shares the cores between them.
type Slots struct {
	// Jobs is how many builds run at once.
	Jobs int
	// Remaining is how many subjects have yet to finish, if the run knows. The last few get more cores each.
	Remaining atomic.Int64

	cores   float64
	free    *semaphore.Weighted
	running atomic.Int64
}

// NewSlots makes slots that several checkers may share. With no number of jobs, the limits decide it.
func (m *Machine) NewSlots(jobs int, limits sandbox.Limits) *Slots {
	cpus, memory := m.Capacity()
	if jobs <= 0 {
		jobs = int(float64(cpus) / max(limits.CPUs, 1))
		if limits.Memory > 0 {
			jobs = min(jobs, int(min(memory, availableMemory())/limits.Memory))
		}
		jobs = max(jobs, 1)
	}
	slots := &Slots{Jobs: jobs, cores: float64(cpus), free: semaphore.NewWeighted(int64(jobs))}
	slots.Remaining.Store(math.MaxInt64)
	return slots
}

// UnderWay is how many subjects to work on at once. Those beyond Jobs fetch and start their containers, so that a
// slot waits neither for the network nor for the engine.
func (s *Slots) UnderWay() int { return s.Jobs + s.Jobs/2 + 1 }

// acquire waits for a slot and for memory.
func (s *Slots) acquire(ctx context.Context, memory int64) (release func(), err error) {
	if err := s.free.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	for s.running.Load() > 0 && availableMemory() < memory {
		if !wait.For(ctx, time.Second) {
			s.free.Release(1)
			return nil, ctx.Err()
		}
	}
	s.running.Add(1)
	return func() {
		s.running.Add(-1)
		s.free.Release(1)
	}, nil
}

// share gives a run's last subjects twice their part, so that those which finish leave no core idle. The kernel
// still grants each its part, so the doubled time limit of a second try makes up for any difference between the sides.
func (s *Slots) share() float64 {
	remaining := max(s.Remaining.Load(), 1)
	part := s.cores / float64(min(int64(s.Jobs), remaining))
	if remaining <= int64(s.UnderWay()+s.Jobs) {
		part *= 2
	}
	// Docker refuses less than a hundredth of a core.
	return max(min(part, s.cores), 0.01)
}

var memAvailable = regexp.MustCompile(`MemAvailable: +(\d+) kB`)

func availableMemory() int64 {
	text, _ := os.ReadFile("/proc/meminfo")
	if match := memAvailable.FindSubmatch(text); match != nil {
		if kilobytes, err := strconv.ParseInt(string(match[1]), 10, 64); err == nil {
			return kilobytes << 10
		}
	}
	return math.MaxInt64
}
