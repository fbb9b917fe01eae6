package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cratequake/internal/files/fileio"
	"cratequake/internal/files/tree"
	"cratequake/internal/home"
)

// The names under which passes are saved.
const (
	peerFirst   = "peer-first"
	peerReruns  = "peer-reruns"
	firstRun    = "first"
	unchanged   = "unchanged"
	pullRequest = "pull-request"
	rollup      = "rollup"
	smallStore  = "small-store"
	noCache     = "no-cache"
	bareFirst   = "bare-first"
	bareKnown   = "bare-known"
	memory      = "memory"
)

type scenario struct {
	name string
	// once marks one that is not repeated.
	once bool
	run  func(*bench, context.Context) (*pass, error)
}

// scenarios that start from another's caches follow it.
var scenarios = []scenario{
	{name: peerFirst, run: (*bench).peerFirst},
	{name: firstRun, run: (*bench).firstRun},
	{name: unchanged, once: true, run: (*bench).unchanged},
	{name: pullRequest, run: (*bench).pullRequest},
	{name: smallStore, once: true, run: (*bench).smallStore},
	{name: peerReruns, run: (*bench).peerReruns},
	{name: rollup, run: (*bench).rollup},
	{name: noCache, once: true, run: (*bench).noCache},
	{name: bareFirst, run: (*bench).bareFirst},
	{name: bareKnown, run: (*bench).bareKnown},
	{name: memory, once: true, run: (*bench).memory},
}

func scenarioNames() []string {
	var names []string
	for _, s := range scenarios {
		names = append(names, s.name)
	}
	return names
}

func (b *bench) runScenario(ctx context.Context, s scenario) error {
	saved, err := b.saved.load(b.crates)
	if err != nil || s.once && b.round > 1 || b.resume && saved[roundName(s.name, b.round)] != nil {
		return err
	}
	log.Printf("%s: running", roundName(s.name, b.round))
	p, err := s.run(b, ctx)
	if err != nil {
		return err
	}
	p.Name, p.Crates = roundName(s.name, b.round), b.crates
	return b.saved.save(p)
}

func roundName(scenario string, round int) string {
	if round == 1 {
		return scenario
	}
	return fmt.Sprintf("%s#%d", scenario, round)
}

func (b *bench) withRegression() []string { return append(slices.Clone(b.crates), regressing) }

func (b *bench) firstRun(ctx context.Context) (*pass, error) {
	if err := b.forget(); err != nil {
		return nil, err
	}
	return b.ourPass(ctx, experiment{name: firstRun})
}

// unchanged must follow the first run.
func (b *bench) unchanged(ctx context.Context) (*pass, error) {
	if _, err := output(ctx, b.binary, "results", firstRun, "--home", b.home()); err != nil {
		return nil, errors.New("it starts from the caches of a first run; choose the scenario first too")
	}
	return b.ourPass(ctx, experiment{name: unchanged})
}

const baselineName = "baseline"

func (b *bench) pullRequest(ctx context.Context) (*pass, error) {
	return b.afterBaseline(ctx, experiment{name: pullRequest})
}

func (b *bench) rollup(ctx context.Context) (*pass, error) {
	var folders []string
	for _, release := range candidates {
		folders = append(folders, b.toolchain(release))
	}
	p, err := b.afterBaseline(ctx, experiment{
		name: rollup, start: oldRelease, subjects: b.withRegression(), flags: []string{"--candidates", strings.Join(folders, ",")},
	})
	if err == nil && !slices.Equal(p.Answers[regressing].Candidates, folders[len(folders)-1:]) {
		err = fmt.Errorf("%s is %s, with the candidates %q", regressing, p.Answers[regressing].Verdict, p.Answers[regressing].Candidates)
	}
	return p, err
}

// smallStore gives the caches a tenth of what they took after a pull request: its compiled dependencies and the downloads.
func (b *bench) smallStore(ctx context.Context) (_ *pass, err error) {
	saved, err := b.saved.load(b.crates)
	if err != nil || saved[pullRequest] == nil {
		return nil, errors.Join(err, errors.New("it needs the figures of the scenario pull-request"))
	}
	// Downloads are evicted too, and later passes must have them.
	dirs, kept := home.At(b.home()), filepath.Join(b.work, "downloads")
	downloads := []string{dirs.Dependencies(), dirs.Registry()}
	if err := copyInto(ctx, kept, downloads...); err != nil {
		return nil, err
	}
	size := (saved[pullRequest].StoreBytes + tree.Size(kept)) / 10
	log.Printf("the caches get %d MiB", size>>20)
	p, err := b.afterBaseline(ctx, experiment{name: smallStore, flags: []string{"--cache-size", fmt.Sprint(size)}})
	return p, errors.Join(err, putBack(context.WithoutCancel(ctx), kept, downloads...), os.RemoveAll(kept))
}

// noCache is the rollup's comparison with no baseline and no lever.
func (b *bench) noCache(ctx context.Context) (*pass, error) {
	if err := b.forget(); err != nil {
		return nil, err
	}
	return b.ourPass(ctx, experiment{name: noCache, start: oldRelease, subjects: b.withRegression(), flags: []string{"--no-cache", "--regressions-only"}})
}

// afterBaseline starts from the database and the lockfiles that the baseline left, with nothing compiled.
func (b *bench) afterBaseline(ctx context.Context, e experiment) (*pass, error) {
	version, err := fileio.SHA256(b.binary)
	if err := errors.Join(err, b.forget()); err != nil {
		return nil, err
	}
	dirs, kept := home.At(b.home()), filepath.Join(b.work, "baselines", fmt.Sprintf("%d-%.12s", len(b.crates), version))
	if exists(kept) {
		err = putBack(ctx, kept, dirs.Database(), dirs.Lockfiles())
	} else {
		log.Print("making the baseline, which is not timed")
		_, err = b.runOurs(ctx, experiment{
			name: baselineName, start: oldRelease, end: oldRelease, subjects: b.withRegression(), flags: []string{"--regressions-only"},
		})
		if err == nil {
			err = errors.Join(os.RemoveAll(filepath.Dir(kept)), copyInto(ctx, kept, dirs.Database(), dirs.Lockfiles()))
		}
		err = errors.Join(err, os.RemoveAll(dirs.Units()), os.RemoveAll(dirs.Builds()))
	}
	if err != nil {
		return nil, err
	}
	e.flags = append(e.flags, "--baseline", baselineName)
	return b.ourPass(ctx, e)
}

func copyInto(ctx context.Context, dir string, paths ...string) error {
	if err := errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o755)); err != nil {
		return err
	}
	_, err := output(ctx, "cp", slices.Concat([]string{"-a"}, paths, []string{dir})...)
	return err
}

// putBack undoes copyInto.
func putBack(ctx context.Context, dir string, paths ...string) (err error) {
	for _, path := range paths {
		err = errors.Join(err, os.RemoveAll(path))
		_, copyErr := output(ctx, "cp", "-a", filepath.Join(dir, filepath.Base(path)), path)
		err = errors.Join(err, copyErr)
	}
	return err
}

const bareSubjects = 30

// bareFirst compares crates without dependencies that it has never seen, on both sides.
func (b *bench) bareFirst(ctx context.Context) (*pass, error) {
	if err := b.forget(); err != nil {
		return nil, err
	}
	return b.barePass(ctx, bareFirst)
}

// bareKnown builds them again on both sides, knowing only their lockfiles and layout.
func (b *bench) bareKnown(ctx context.Context) (*pass, error) {
	if _, err := b.bareFirst(ctx); err != nil {
		return nil, err
	}
	if err := os.RemoveAll(home.At(b.home()).Builds()); err != nil {
		return nil, err
	}
	return b.barePass(ctx, bareKnown)
}

func (b *bench) barePass(ctx context.Context, name string) (*pass, error) {
	e := experiment{name: name}
	for i := range bareSubjects {
		dir := filepath.Join(b.work, "bare", fmt.Sprint(i))
		manifest := fmt.Sprintf("[package]\nname = \"bare%d\"\nversion = \"0.1.0\"\nedition = \"2021\"\n", i)
		err := errors.Join(
			os.MkdirAll(filepath.Join(dir, "src"), 0o755), os.WriteFile(filepath.Join(dir, "Cargo.toml"), []byte(manifest), 0o644),
			os.WriteFile(filepath.Join(dir, "src", "lib.rs"), []byte("pub fn double(n: u32) -> u32 {\n    2 * n\n}\n"), 0o644),
		)
		if err != nil {
			return nil, err
		}
		e.subjects = append(e.subjects, dir)
	}
	return b.ourPass(ctx, e)
}
