package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"

	"cratequake/internal/files/atomicfile"
)

const (
	queuedSubjects = 1_000_000
	// Enough to show that the workers are taking from the queue.
	resultsAwaited = 100
)

// memory queues folders that do not exist, so that no server is asked for anything.
func (b *bench) memory(ctx context.Context) (_ *pass, err error) {
	dir := filepath.Join(b.work, "memory")
	if err := os.RemoveAll(dir); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	list := filepath.Join(dir, "list.txt")
	if err := atomicfile.Write(list, atomicfile.Public, listMissingFolders); err != nil {
		return nil, err
	}
	running, interrupt := context.WithCancel(ctx)
	defer interrupt()
	cmd := b.runCommand(running, experiment{name: memory}, filepath.Join(dir, "home"), list)
	seen := 0
	cost, err := timed(cmd, exitInterrupted, func(stdout *bufio.Reader, _ func()) error {
		for lines := bufio.NewScanner(stdout); lines.Scan(); {
			if seen++; seen == resultsAwaited {
				interrupt()
			}
		}
		return nil
	})
	if err != nil || seen < resultsAwaited || cmd.ProcessState.ExitCode() != exitInterrupted {
		return nil, errors.Join(fmt.Errorf("cratequake ended after %d results, and not by our interrupt", seen), err)
	}
	return &pass{Workers: workers, Cores: runtime.NumCPU(), timing: cost, PeakMiB: peakMiB(cmd.ProcessState)}, nil
}

func listMissingFolders(list io.Writer) error {
	for i := range queuedSubjects {
		if _, err := fmt.Fprintf(list, "./missing/subject-%07d\n", i); err != nil {
			return err
		}
	}
	return nil
}
