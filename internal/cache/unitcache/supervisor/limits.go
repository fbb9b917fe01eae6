//go:build linux

package supervisor

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"cratequake/internal/cache/unitcache/confine"
	"cratequake/internal/files/disk"
)

// starved says why no unit can be trusted any more. A build script whose probe was killed, or could not start or
// write, carries on with a wrong answer, so an exit status proves nothing.
func starved() error {
	if hits, err := limitHits(); err != nil {
		return err
	} else if hits > 0 {
		return errors.New("the build hit its limit on memory or processes")
	}
	// A program that fails for want of space deletes its output, so some is free again by now.
	const spareBytes, spareFiles = 256 << 20, 1000
	space, err := disk.Of(targetPath)
	if err != nil {
		return err
	}
	if space.Lacks(spareBytes, spareFiles) {
		return errors.New("the disk is nearly full")
	}
	return nil
}

// limitHits counts the container's memory kills and refused forks.
func limitHits() (int, error) {
	kills, memoryErr := counter("oom_kill", "memory.events", "memory/memory.oom_control")
	forks, forkErr := counter("max", "pids.events", "pids/pids.events")
	if memoryErr != nil || forkErr != nil {
		return 0, errors.New("containers here cannot read their counts of memory kills and refused forks under /sys/fs/cgroup")
	}
	return kills + forks, nil
}

// counter reads from the first file that has the name: that of cgroup v2, or of v1.
func counter(name string, files ...string) (int, error) {
	for _, file := range files {
		text, _ := os.ReadFile("/sys/fs/cgroup/" + file)
		for line := range strings.Lines(string(text)) {
			if count, found := strings.CutPrefix(line, name+" "); found {
				return strconv.Atoi(strings.TrimSpace(count))
			}
		}
	}
	return 0, os.ErrNotExist
}

// slots lets as many compilers run as the plain command would. It is a jobserver, as cargo's: one slot is free,
// and the others are bytes in a pipe, which rustc and make take too.
type slots struct {
	free        chan struct{}
	read, write *os.File
	// probe reads the same pipe without blocking.
	probe int
	// queue keeps cargo's order, which puts first what most units wait for.
	queue chan struct{}
	alone bool
}

var makeFlags = fmt.Sprintf("-j --jobserver-fds=%[1]d,%[2]d --jobserver-auth=%[1]d,%[2]d", confine.FirstInherited, confine.FirstInherited+1)

func newSlots(jobs int) (*slots, error) {
	var pipe [2]int
	if err := unix.Pipe2(pipe[:], unix.O_CLOEXEC); err != nil {
		return nil, err
	}
	s := &slots{
		free: make(chan struct{}, 1), queue: make(chan struct{}, 1), alone: jobs == 1,
		read: os.NewFile(uintptr(pipe[0]), "jobserver"), write: os.NewFile(uintptr(pipe[1]), "jobserver"),
	}
	s.free <- struct{}{}
	var err error
	if s.probe, err = unix.Open("/proc/self/fd/"+strconv.Itoa(pipe[0]), unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0); err != nil {
		return nil, err
	}
	_, err = s.write.Write(bytes.Repeat([]byte{'|'}, jobs-1))
	return s, err
}

func (s *slots) jobserver() []*os.File { return []*os.File{s.read, s.write} }

// acquire waits for a slot. The free one keeps the build going even if a unit never returns its bytes.
func (s *slots) acquire() (release func()) {
	s.queue <- struct{}{}
	defer func() { <-s.queue }()
	token := make([]byte, 1)
	for {
		var again <-chan time.Time
		if !s.alone {
			if n, _ := unix.Read(s.probe, token); n == 1 {
				return func() { _, _ = unix.Write(s.probe, token) }
			}
			again = time.After(5 * time.Millisecond)
		}
		select {
		case <-s.free:
			return func() { s.free <- struct{}{} }
		case <-again:
		}
	}
}
