package sandbox

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"cratequake/internal/files/disk"
	"cratequake/internal/files/tree"
	"cratequake/internal/wait"
)

// watch returns the limit that only the host can see being hit, or nothing when ctx ends first.
// Docker's own disk quota needs XFS and does not cover mounts.
func (p *process) watch(ctx context.Context, command Command) Limit {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var deadline <-chan time.Time
	if command.Limits.Timeout > 0 {
		deadline = time.After(command.Limits.Timeout)
	}
	// A large folder takes long to measure, and the deadline must not wait for that.
	full := make(chan struct{})
	go func() {
		if p.fillsDisk(ctx, command) {
			close(full)
		}
	}()
	select {
	case <-ctx.Done():
		return ""
	case <-deadline:
		return Time
	case <-full:
		return Disk
	}
}

func diskGauge(limits Limits) *tree.Gauge {
	if limits.Disk <= 0 || limits.DiskFolder == "" {
		return nil
	}
	return &tree.Gauge{Dir: limits.DiskFolder, Limit: limits.Disk}
}

// endedOverDisk is for a command that has ended.
func endedOverDisk(limits Limits) bool {
	gauge := diskGauge(limits)
	return gauge != nil && gauge.Ended() > gauge.Limit
}

func (p *process) fillsDisk(ctx context.Context, command Command) bool {
	gauge := diskGauge(command.Limits)
	if gauge == nil {
		return false
	}
	var (
		inside           processTable
		used, freeBefore int64
		due              time.Time
	)
	for wait.For(ctx, 500*time.Millisecond) {
		if inside == "" {
			inside = p.processTable(ctx)
		}
		// Downloads go to a folder that all subjects share, where only the writing can be told apart.
		if command.Network && inside.written() > gauge.Limit {
			return true
		}
		// Measuring takes a twentieth of a core at most, unless the disk has lost enough for the limit to be hit.
		began, free := time.Now(), freeSpace(gauge.Dir)
		if began.Before(due) && used+freeBefore-free <= gauge.Limit {
			continue
		}
		if used = gauge.Running() + inside.deletedButOpen(gauge.Dir); used > gauge.Limit {
			return true
		}
		freeBefore, due = free, time.Now().Add(20*time.Since(began))
	}
	return false
}

func freeSpace(dir string) int64 {
	space, _ := disk.Of(dir)
	return space.Unused
}

// processTable is the path from the host to a container's /proc, or empty where that cannot be seen.
type processTable string

func (p *process) processTable(ctx context.Context) processTable {
	found, err := p.client.ContainerInspect(ctx, p.id)
	if err != nil || found.State == nil {
		return ""
	}
	// If we run in a container ourselves, the engine's number may be that of another process.
	first := fmt.Sprintf("/proc/%d", found.State.Pid)
	if groups, _ := os.ReadFile(first + "/cgroup"); !strings.Contains(string(groups), p.id) {
		return ""
	}
	return processTable(first + "/root/proc")
}

func (t processTable) each(pattern string) []string {
	if t == "" {
		return nil
	}
	paths, _ := filepath.Glob(filepath.Join(string(t), "[0-9]*", pattern))
	return paths
}

// written counts the bytes that the processes, and their ended children, have written to files.
func (t processTable) written() (total int64) {
	for _, path := range t.each("io") {
		counters, _ := os.ReadFile(path)
		_, counter, _ := strings.Cut(string(counters), "\nwrite_bytes:")
		var bytes int64
		_, _ = fmt.Sscan(counter, &bytes)
		total += bytes
	}
	return total
}

// deletedButOpen is the space on dir's disk that the processes hold under no name.
func (t processTable) deletedButOpen(dir string) (total int64) {
	var folder, file syscall.Stat_t
	if syscall.Stat(dir, &folder) != nil {
		return 0
	}
	seen := map[uint64]bool{}
	for _, process := range t.each("fd") {
		descriptors, _ := os.ReadDir(process)
		for _, descriptor := range descriptors {
			if syscall.Stat(filepath.Join(process, descriptor.Name()), &file) == nil && file.Nlink == 0 && file.Dev == folder.Dev && !seen[file.Ino] {
				seen[file.Ino] = true
				total += file.Blocks * 512
			}
		}
	}
	return total
}
