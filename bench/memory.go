package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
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
func (b *bench) memory(ctx context.Context) (err error) {
	log.Printf("%s: running", memory)
	dir := filepath.Join(b.work, "memory")
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	list := filepath.Join(dir, "list.txt")
	if err := atomicfile.Write(list, atomicfile.Public, listMissingFolders); err != nil {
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
	watch := settle()
	watch.start()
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

func listMissingFolders(list io.Writer) error {
	for i := range queuedSubjects {
		if _, err := fmt.Fprintf(list, "./missing/subject-%07d\n", i); err != nil {
			return err
		}
	}
	return nil
}
