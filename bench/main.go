// Bench times cratequake beside rustwide, the builder that crater uses. Run it from the repository's root, on a
// quiet machine. bench/README.md gives the method.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/gofrs/flock"

	"cratequake/internal/testenv"
)

// The same for the peer and for cratequake.
const (
	startRelease = "1.94.0"
	endRelease   = "1.95.0"
	// oldRelease is the baseline's toolchain and the rollup's start. It is the last that builds regressing.
	oldRelease = "1.87.0"
	regressing = "route-recognizer@0.1.12"
	image      = "cratequake-bench:1"
	workers    = 2
)

// candidates stand for a rollup's pull requests. Only the last breaks regressing.
var candidates = []string{"1.79.0", "1.80.1", "1.81.0", "1.82.0", "1.88.0"}

// bench holds what every scenario needs.
type bench struct {
	crates []string
	binary string
	// dev is where `make setup` keeps toolchains, and work is the benchmark's own folder in it.
	dev, work string
	saved     archive
	// round counts the repeats from 1. resume leaves out the passes that are saved already.
	round, rounds int
	resume        bool
}

func main() {
	log.SetFlags(log.Ltime)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	var b bench
	names := flag.String("scenarios", strings.Join(scenarioNames(), ","), "what to measure; `none` only prints the saved figures")
	limit := flag.Int("crates", 0, "use only this many crates, spread evenly over the list (default all)")
	out := flag.String("out", "", "folder for the figures (default results-CRATES in the benchmark's working folder)")
	flag.StringVar(&b.binary, "cratequake", "bin/cratequake", "the program to measure")
	flag.IntVar(&b.rounds, "repeat", 2, "how often to run the passes that are timed against a target")
	flag.BoolVar(&b.resume, "resume", false, "keep the saved passes, and run only the others")
	replayed := flag.String("replay", "", "compile nothing, and simulate the planner on the lockfiles of this list")
	flag.Parse()
	if flag.NArg() > 0 || *limit < 0 {
		return errors.New("bench takes only flags, and no negative count; see -help")
	}
	if *replayed != "" {
		return replay(ctx, *replayed, filepath.Join(testenv.DevDir, "bench", "replay"))
	}
	chosen, err := chooseScenarios(*names)
	if err != nil {
		return err
	}
	list, err := os.ReadFile("bench/crates.txt")
	if err != nil {
		return fmt.Errorf("%w; run this from the repository's root", err)
	}
	b.crates = spread(parseList(string(list)), *limit)
	if b.dev, err = filepath.Abs(testenv.DevDir); err != nil {
		return err
	}
	b.work = filepath.Join(b.dev, "bench")
	if b.saved = archive(*out); *out == "" {
		b.saved = archive(filepath.Join(b.work, fmt.Sprintf("results-%d", len(b.crates))))
	}
	if len(chosen) > 0 {
		err = b.measure(ctx, chosen)
	}
	passes, loadErr := b.saved.load(b.crates)
	if loadErr != nil || len(passes) == 0 && err != nil {
		return errors.Join(err, loadErr)
	}
	fmt.Print(markdown(passes))
	log.Printf("the figures are in %s", b.saved)
	return errors.Join(err, flaws(passes))
}

func (b *bench) measure(ctx context.Context, chosen []scenario) error {
	if err := os.MkdirAll(b.work, 0o755); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(b.work, "lock"))
	if got, err := lock.TryLock(); !got {
		return cmp.Or(err, fmt.Errorf("another benchmark is using %s; wait for it to end", b.work))
	}
	defer func() { _ = lock.Unlock() }()
	if err := b.setUp(ctx); err != nil {
		return err
	}
	for b.round = 1; b.round <= b.rounds; b.round++ {
		for _, s := range chosen {
			if err := b.runScenario(ctx, s); err != nil {
				return fmt.Errorf("scenario %s: %w", s.name, err)
			}
		}
	}
	return nil
}

func chooseScenarios(names string) ([]scenario, error) {
	if names == "none" {
		return nil, nil
	}
	wanted := strings.Split(names, ",")
	for _, name := range wanted {
		if !slices.Contains(scenarioNames(), name) {
			return nil, fmt.Errorf("there is no scenario %q; use none, or some of %s", name, strings.Join(scenarioNames(), ","))
		}
	}
	return slices.DeleteFunc(slices.Clone(scenarios), func(s scenario) bool { return !slices.Contains(wanted, s.name) }), nil
}

var comment = regexp.MustCompile(`#.*`)

func parseList(text string) []string { return strings.Fields(comment.ReplaceAllString(text, "")) }

// spread takes count crates from all over the list, which is grouped by kind.
func spread(crates []string, count int) []string {
	if count == 0 || count >= len(crates) {
		return crates
	}
	some := make([]string, count)
	for i := range some {
		some[i] = crates[(2*i+1)*len(crates)/(2*count)]
	}
	return some
}
