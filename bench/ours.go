package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"cratequake/internal/files/tree"
	"cratequake/internal/home"
	"cratequake/results"
)

// experiment is one `cratequake run`. Without toolchains or subjects it has the usual ones.
type experiment struct {
	name, start, end string
	subjects         []string
	// suffix follows both toolchains.
	suffix string
	flags  []string
}

// Exit codes of cratequake.
const (
	exitRegressed   = 1
	exitInterrupted = 130
)

func (b *bench) home() string { return filepath.Join(b.work, "home") }
func (b *bench) list() string { return filepath.Join(b.work, "list.txt") }

// forget removes cratequake's experiments and every cache but its downloads.
func (b *bench) forget() error {
	dirs := home.At(b.home())
	keep := []string{filepath.Base(dirs.Dependencies()), filepath.Base(dirs.Registry())}
	caches, _ := filepath.Glob(filepath.Join(dirs.Cache, "*"))
	database, _ := filepath.Glob(dirs.Database() + "*")
	for _, path := range slices.Concat(caches, database) {
		if !slices.Contains(keep, filepath.Base(path)) {
			if err := os.RemoveAll(path); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *bench) runCommand(ctx context.Context, e experiment, home, list string) *exec.Cmd {
	return command(ctx, b.binary, append([]string{
		"run", e.name, "--home", home, "--list", list, "--json",
		"--start", b.toolchain(cmp.Or(e.start, startRelease)) + e.suffix, "--end", b.toolchain(cmp.Or(e.end, endRelease)) + e.suffix,
		"--image", image, "--memory", "1536m", "--timeout", "15m", "--jobs", strconv.Itoa(workers),
	}, e.flags...)...)
}

// warmOurs fetches as a real run does, and then has cargo print its help in place of building.
func (b *bench) warmOurs(ctx context.Context) error {
	if err := b.forget(); err != nil {
		return err
	}
	for i, start := range []string{startRelease, oldRelease} {
		e := experiment{name: fmt.Sprint("download-", i), start: start, subjects: b.withRegression(), suffix: "+cargoflags=--help"}
		if _, err := b.runOurs(ctx, e); err != nil {
			return err
		}
	}
	return nil
}

// runOurs times the whole process. It fails unless every subject was compared.
func (b *bench) runOurs(ctx context.Context, e experiment) (*pass, error) {
	if e.subjects == nil {
		e.subjects = b.crates
	}
	if err := os.WriteFile(b.list(), []byte(strings.Join(e.subjects, "\n")+"\n"), 0o644); err != nil {
		return nil, err
	}
	var rows []results.Result
	cmd := b.runCommand(ctx, e, b.home(), b.list())
	cost, err := timed(cmd, exitRegressed, func(stdout *bufio.Reader, _ func()) (err error) {
		rows, err = decodeLines[results.Result](stdout)
		return err
	})
	if err := errors.Join(err, allCompared(rows, len(e.subjects))); err != nil {
		return nil, err
	}
	p := &pass{
		Workers: workers, Cores: runtime.NumCPU(), timing: cost, StoreBytes: tree.Size(home.At(b.home()).Units()),
		PeakMiB: peakMiB(cmd.ProcessState), Verdicts: map[string]int{}, Answers: map[string]answer{},
	}
	for _, row := range rows {
		p.Verdicts[string(row.Verdict)]++
		p.Answers[row.Subject] = answerOf(row)
	}
	return p, nil
}

// allCompared keeps a run that gave up on subjects from passing for a fast one.
func allCompared(rows []results.Result, want int) error {
	for _, row := range rows {
		if row.Verdict == results.Broken || row.Verdict == results.Inconclusive {
			return fmt.Errorf("%s is %s (%s %s), so the timing would mean nothing", row.Subject, row.Verdict, row.Reason, row.Detail)
		}
	}
	if len(rows) != want {
		return fmt.Errorf("cratequake printed %d results for %d subjects", len(rows), want)
	}
	return nil
}

func peakMiB(state *os.ProcessState) float64 {
	if usage, ok := state.SysUsage().(*syscall.Rusage); ok {
		return float64(usage.Maxrss) / 1024
	}
	return 0
}

func (b *bench) ourPass(ctx context.Context, e experiment) (*pass, error) {
	p, err := b.runOurs(ctx, e)
	if err != nil {
		return nil, err
	}
	// The stages stay beside the figures, for whoever asks where the time went.
	dir := filepath.Join(string(b.saved), "stages", e.name)
	if _, err := output(ctx, b.binary, "report", e.name, "--home", b.home(), "--format", "stages", "--out", dir); err != nil {
		return nil, err
	}
	data, err := os.ReadFile(filepath.Join(dir, "stages.jsonl"))
	if err != nil {
		return nil, err
	}
	stages, err := decodeLines[stage](bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("read the stages of %s: %w", e.name, err)
	}
	p.addStages(stages)
	return p, nil
}
