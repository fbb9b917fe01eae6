package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime"
)

const (
	queuedSubjects = 1_000_000
	// Enough to show that the workers are taking from the queue.
	resultsAwaited = 100
)

// memory queues folders that do not exist, so that no server is asked for anything.
func (b *bench) memory(ctx context.Context) (err error) {
	log.Printf("%s: running", memory)
	dir := filepath.Join(b.work, "memory")
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	list := filepath.Join(dir, "list.txt")
	if err := writeMissingFolders(list); err != nil {
		return err
	}
	var stderr bytes.Buffer
	running, interrupt := context.WithCancel(ctx)
	defer interrupt()
	cmd := b.runCommand(running, experiment{name: memory}, filepath.Join(dir, "home"), list)
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	watch, err := settle()
	if err = cmp.Or(err, watch.start()); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	seen := 0
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if seen++; seen == resultsAwaited {
			interrupt()
		}
	}
	waitErr := cmd.Wait()
	cost, err := watch.stop()
	if err != nil {
		return err
	}
	if seen < resultsAwaited || cmd.ProcessState.ExitCode() != exitInterrupted {
		return failure("cratequake", errors.Join(fmt.Errorf("ended after %d results, and not by our interrupt", seen), waitErr), &stderr)
	}
	return b.saved.save(&pass{Name: memory, Crates: b.crates, Workers: workers, Cores: runtime.NumCPU(), timing: cost, PeakMiB: peakMiB(cmd.ProcessState)})
}

func writeMissingFolders(list string) error {
	if err := os.MkdirAll(filepath.Dir(list), 0o755); err != nil {
		return err
	}
	file, err := os.Create(list)
	if err != nil {
		return err
	}
	lines := bufio.NewWriter(file)
	for i := range queuedSubjects {
		// Flush reports any error.
		_, _ = fmt.Fprintf(lines, "./missing/subject-%07d\n", i)
	}
	return errors.Join(lines.Flush(), file.Close())
}
