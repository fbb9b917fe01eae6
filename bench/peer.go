package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
)

// peerJob and peerOutcome mirror the types of the same names in peer/src.
type peerJob struct {
	Workspace  string   `json:"workspace"`
	Image      string   `json:"image"`
	Toolchains []string `json:"toolchains"`
	Crates     []string `json:"crates"`
	Workers    int      `json:"workers"`
	FetchOnly  bool     `json:"fetch_only"`
}

type peerOutcome struct {
	Subject      string   `json:"subject"`
	Toolchain    string   `json:"toolchain"`
	Passed       bool     `json:"passed"`
	RustcRuns    int      `json:"rustc_runs"`
	Compiled     []string `json:"compiled"`
	Dependencies []string `json:"dependencies"`
}

func (b *bench) peerWorkspace() string { return filepath.Join(b.work, "peer-workspace") }
func (b *bench) peerTarget() string    { return filepath.Join(b.work, "peer-target") }

// peerToolchain is a name that rustup takes for a custom toolchain, and so never tries to download.
func peerToolchain(release string) string { return "bench-" + release }

func (b *bench) buildPeer(ctx context.Context) error {
	log.Print("building the peer")
	_, err := output(ctx, "cargo", "build", "--quiet", "--release", "--locked",
		"--manifest-path", "bench/peer/Cargo.toml", "--target-dir", b.peerTarget())
	return err
}

// layOutPeer gives rustwide what it would download: rustup's proxies and the toolchains.
func (b *bench) layOutPeer(ctx context.Context) error {
	rustup, err := exec.LookPath("rustup")
	if err != nil {
		return errors.New("the peer runs cargo through rustup, which is not on the PATH; install it")
	}
	if rustup, err = filepath.EvalSymlinks(rustup); err != nil {
		return err
	}
	for _, proxy := range []string{"cargo", "rustc", "rustdoc"} {
		if err := copyOnce(ctx, rustup, filepath.Join(b.peerWorkspace(), "cargo-home", "bin", proxy)); err != nil {
			return err
		}
	}
	host, err := output(ctx, filepath.Join(b.toolchain(endRelease), "bin", "rustc"), "--print", "host-tuple")
	if err != nil {
		return err
	}
	// Links would dangle in the peer's containers. It installs a helper with "stable".
	names := map[string]string{"stable-" + host: endRelease}
	for _, release := range releases {
		names[peerToolchain(release)] = release
	}
	for name, release := range names {
		if err := copyOnce(ctx, b.toolchain(release), filepath.Join(b.peerWorkspace(), "rustup-home", "toolchains", name)); err != nil {
			return err
		}
	}
	return nil
}

// copyOnce uses hard links where it can, so that both programs also find the same files in the page cache.
func copyOnce(ctx context.Context, from, to string) error {
	if exists(to) {
		return nil
	}
	draft := to + ".new"
	var err error
	for _, flags := range []string{"-al", "-a"} {
		if err := errors.Join(os.MkdirAll(filepath.Dir(to), 0o755), os.RemoveAll(draft)); err != nil {
			return err
		}
		if _, err = output(ctx, "cp", flags, from, draft); err == nil {
			return os.Rename(draft, to)
		}
	}
	return err
}

func (b *bench) warmPeer(ctx context.Context) error {
	_, _, err := b.runPeer(ctx, b.crates, []string{startRelease, endRelease}, true)
	if err == nil {
		_, _, err = b.runPeer(ctx, []string{regressing}, append([]string{oldRelease}, candidates...), true)
	}
	return err
}

func (b *bench) peerFirst(ctx context.Context) (*pass, error) {
	return b.peerPass(ctx, b.crates, startRelease, endRelease)
}

// peerReruns is how crater finds the culprit of a rollup: one more experiment for each candidate, on what regressed.
func (b *bench) peerReruns(ctx context.Context) (*pass, error) {
	all := &pass{Workers: workers, Cores: runtime.NumCPU()}
	for _, candidate := range candidates {
		p, err := b.peerPass(ctx, []string{regressing}, oldRelease, candidate)
		if err != nil {
			return nil, err
		}
		all.WallSeconds, all.CPUSeconds, all.RustcRuns = all.WallSeconds+p.WallSeconds, all.CPUSeconds+p.CPUSeconds, all.RustcRuns+p.RustcRuns
	}
	return all, nil
}

func (b *bench) peerPass(ctx context.Context, crates []string, start, end string) (*pass, error) {
	p := &pass{Workers: workers, Cores: runtime.NumCPU(), Builds: map[string]build{}}
	outcomes, cost, err := b.runPeer(ctx, crates, []string{start, end}, false)
	if err != nil {
		return nil, err
	}
	p.timing = cost
	var compiled []string
	for _, outcome := range outcomes {
		side := "end"
		if outcome.Toolchain == peerToolchain(start) {
			side = "start"
		}
		p.Builds[buildKey(outcome.Subject, side)] = build{Passed: outcome.Passed, Dependencies: outcome.Dependencies}
		p.RustcRuns += outcome.RustcRuns
		for _, file := range outcome.Compiled {
			compiled = append(compiled, side+" "+file)
		}
	}
	p.countUnits(compiled)
	return p, nil
}

// runPeer starts the clock once the peer has opened its workspace and emptied its build folders.
func (b *bench) runPeer(ctx context.Context, crates, releases []string, fetchOnly bool) ([]peerOutcome, timing, error) {
	job := peerJob{Workspace: b.peerWorkspace(), Image: image, Crates: crates, Workers: workers, FetchOnly: fetchOnly}
	for _, release := range releases {
		job.Toolchains = append(job.Toolchains, peerToolchain(release))
	}
	input, err := json.Marshal(job)
	if err != nil {
		return nil, timing{}, err
	}
	cmd := command(ctx, filepath.Join(b.peerTarget(), "release", "peer"))
	cmd.Stdin = bytes.NewReader(input)
	var outcomes []peerOutcome
	cost, err := timed(cmd, 0, func(stdout *bufio.Reader, restart func()) (err error) {
		_, readyErr := stdout.ReadString('\n')
		restart()
		outcomes, err = decodeLines[peerOutcome](stdout)
		return cmp.Or(err, readyErr)
	})
	if err != nil {
		return nil, cost, err
	}
	if want := len(crates) * len(releases); len(outcomes) != want {
		return nil, cost, fmt.Errorf("the peer reported %d builds of %d", len(outcomes), want)
	}
	return outcomes, cost, nil
}
