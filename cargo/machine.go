package cargo

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"cratequake/internal/files/disk"
	"cratequake/internal/files/tree"
)

// A build can print anything, so its words only say what to measure. A fault of the machine needs the measurement.

const noSpace = "No space left on device"

// starvation is what the host's own memory killer, or one of its shortages, leaves in the output.
var starvation = regexp.MustCompile(killedWords + `|` + noProcessWords + `|` + noMemoryWords + `|` + noFileWords)

const (
	killedWords    = "signal: 9, SIGKILL"
	noProcessWords = "Resource temporarily unavailable"
	noMemoryWords  = "Cannot allocate memory"
	noFileWords    = "Too many open files in system"
)

// complaints is what a build said that it ran short of.
type complaints struct {
	outOfSpace bool
	starved    []string
}

func (c *complaints) note(text string) {
	c.outOfSpace = c.outOfSpace || strings.Contains(text, noSpace)
	if words := starvation.FindString(text); words != "" && !slices.Contains(c.starved, words) {
		c.starved = append(c.starved, words)
	}
}

// shortages is what the host ran short of while a build ran.
type shortages struct {
	disk bool
	// explains holds the words of starvation that a measurement bears out.
	explains map[string]bool
}

// watchMachine measures the host until stop, since a shortage may be over when the build that it failed ends.
func watchMachine(dir string) (stop func() shortages) {
	seen := shortages{explains: map[string]bool{}}
	killsBefore := procNumber("vmstat", "oom_kill", 0)
	measure := func() {
		seen.disk = seen.disk || !disk.Fits(dir, 0)
		for words, isShort := range hostShortages() {
			seen.explains[words] = seen.explains[words] || isShort
		}
	}
	done := make(chan struct{})
	var watching sync.WaitGroup
	watching.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(200 * time.Millisecond):
				measure()
			}
		}
	})
	return sync.OnceValue(func() shortages {
		close(done)
		watching.Wait()
		measure()
		// Killers outside the kernel, such as systemd-oomd, act while memory is merely low.
		seen.explains[killedWords] = seen.explains[noMemoryWords] || procNumber("vmstat", "oom_kill", 0) > killsBefore
		return seen
	})
}

func hostShortages() map[string]bool {
	nearlyAll := func(used, most int64) bool { return most > 0 && used > most/10*9 }
	memory := procNumber("meminfo", "MemTotal:", 0)
	const strictOvercommit = 2
	overcommitted := procNumber("sys/vm/overcommit_memory", "", 0) == strictOvercommit &&
		nearlyAll(procNumber("meminfo", "Committed_AS:", 0), procNumber("meminfo", "CommitLimit:", 0))
	mostTasks := min(procNumber("sys/kernel/threads-max", "", 0), procNumber("sys/kernel/pid_max", "", 0))
	return map[string]bool{
		noMemoryWords:  overcommitted || nearlyAll(memory-procNumber("meminfo", "MemAvailable:", 0), memory),
		noProcessWords: nearlyAll(procNumber("loadavg", "", 4), mostTasks),
		noFileWords:    nearlyAll(procNumber("sys/fs/file-nr", "", 0), procNumber("sys/fs/file-nr", "", 2)),
	}
}

// procNumber reads a column of the line that has this label in a file of /proc, or 0.
func procNumber(file, label string, column int) int64 {
	text, _ := os.ReadFile("/proc/" + file)
	for line := range strings.Lines(string(text)) {
		rest, found := strings.CutPrefix(line, label)
		if columns := strings.Fields(strings.ReplaceAll(rest, "/", " ")); found && column < len(columns) {
			number, _ := strconv.ParseInt(columns[column], 10, 64)
			return number
		}
	}
	return 0
}

// fault is the error for a failed build that the machine is to blame for. dir holds the build's files.
func (s shortages) fault(said complaints, dir string) error {
	// A linker that cannot write its output deletes it at once. That output is no larger than the build's other files.
	if s.disk || said.outOfSpace && !disk.Fits(dir, tree.Size(dir)) {
		return ErrHostDiskFull
	}
	for _, words := range said.starved {
		if s.explains[words] {
			return fmt.Errorf("the build failed because of the machine: %s", words)
		}
	}
	return diskFault(dir)
}

func statusFault(status int) error {
	const cannotRun = 126
	if status >= cannotRun {
		return fmt.Errorf("cargo was killed or could not start (status %d)", status)
	}
	return nil
}

func diskFault(dir string) error {
	if disk.IsFull(dir) {
		return ErrHostDiskFull
	}
	return nil
}
