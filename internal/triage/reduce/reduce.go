// Package reduce shrinks a crate while an oracle still finds it interesting.
//
// Every question to the oracle runs two compilers, so the work is ordered to ask few: first cuts guessed
// from which names the failing line can reach, then delta debugging over ever smaller pieces of syntax.
//
// The Rust parser is our own because the binary is self-contained and free of cgo: tree-sitter's Go bindings
// need cgo, its pure Go port is not licensed for us, and the existing reducers are separate programs.
// Token trees are enough here, since a wrong guess about the syntax only costs one rejected candidate.
package reduce

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"time"

	"cratequake/internal/fault"
)

// Oracle tells whether the crate in dir still passes on start and gives the same error on end.
// It must return soon after ctx ends. It should leave dir as it is, and must let cargo drop unused packages from the lockfile.
type Oracle func(ctx context.Context, dir string) (interesting bool, err error)

// Location is a line, counted from 1, of a file given relative to the folder being shrunk.
type Location struct {
	File string
	Line int
}

// Options steer Shrink. The zero value works, but needs more questions than one with Focus.
type Options struct {
	// Budget is the time allowed; zero is no limit.
	Budget time.Duration
	// Focus is where the error is reported. Places outside the folder are ignored.
	Focus []Location
	// ManifestPath is the manifest that the oracle builds, relative to the folder; "Cargo.toml" by default.
	ManifestPath string
	// RunsCode says that the oracle runs tests, so emptied functions must panic instead of looping.
	RunsCode bool
	// Progress, if set, is called after each answer of the oracle.
	Progress func(Stats)
}

// Stats says how far Shrink got. Lines are those of all Rust files.
type Stats struct {
	LinesBefore int
	LinesAfter  int
	// Attempts counts the calls of the oracle.
	Attempts int
	// Finished is true when nothing more could be removed, and false when Shrink was stopped.
	Finished bool
}

// ErrNotInteresting is returned when the oracle rejects the crate before anything was cut.
var ErrNotInteresting = errors.New("the difference does not repeat on the unreduced subject; check whether it is flaky")

const leastPatience = 20 * time.Second

// impatient rejects a candidate that takes far longer than any before it. A cut can make a constant or a
// build script loop for ever, and with lints capped the compiler never gives up on it.
func impatient(ctx context.Context, dir string, oracle Oracle, least time.Duration) func() (bool, error) {
	var slowest time.Duration
	return func() (bool, error) {
		attempt := ctx
		if slowest > 0 {
			var cancel context.CancelFunc
			attempt, cancel = context.WithTimeout(ctx, least+3*slowest)
			defer cancel()
		}
		began := time.Now()
		interesting, err := oracle(attempt, dir)
		if !interesting && attempt.Err() != nil {
			return false, ctx.Err()
		}
		slowest = max(slowest, time.Since(began), 1)
		return interesting, err
	}
}

// Shrink edits dir in place. However it returns, dir holds the smallest state that the oracle accepted.
// Running out of budget is no error. Links that lead out of dir are removed before the oracle is first asked.
func Shrink(ctx context.Context, dir string, oracle Oracle, o Options) (Stats, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return Stats{}, fmt.Errorf("open the folder to reduce: %w", err)
	}
	defer func() { _ = root.Close() }() // Every write has been checked by then.
	original, err := load(root)
	if err != nil {
		return Stats{}, fmt.Errorf("read the folder to reduce: %w", err)
	}
	o.ManifestPath = path.Clean(cmp.Or(o.ManifestPath, manifestName))
	if original[o.ManifestPath] == nil {
		return Stats{}, fault.Input("there is no %s in %s; give the manifest's path within the subject", o.ManifestPath, dir)
	}
	original.setFocus(o.Focus)

	budget := ctx
	if o.Budget > 0 {
		var cancel context.CancelFunc
		budget, cancel = context.WithTimeout(ctx, o.Budget)
		defer cancel()
	}
	s := &search{
		options: o, disk: disk{root, original}, best: original, asked: map[digest]bool{},
		stats:   Stats{LinesBefore: original.lines(), LinesAfter: original.lines()},
		ask:     impatient(budget, dir, oracle, leastPatience),
		expired: budget.Err,
	}
	s.run()
	s.stats.Finished = s.err == nil
	if s.err != nil && budget.Err() != nil {
		s.err = ctx.Err() // An oracle that is cut short fails in its own words.
	}
	if err := s.disk.write(s.best); err != nil {
		return s.stats, errors.Join(s.err, fmt.Errorf("restore the best result: %w", err))
	}
	return s.stats, s.err
}
