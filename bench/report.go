package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

const (
	ownSecondsTarget = 1.5
	peakMiBTarget    = 300
	// More than this before a pass means that something else was running.
	quietCores = 0.2
)

// races pair each of our passes with the peer's, and say how many times as fast it should be.
var races = []struct {
	title, ours, peer string
	target            float64
}{
	{"First run, nothing cached", firstRun, firstRun, 1.2},
	{"First run with `--regressions-only`", regressionsOnly, regressionsOnly, 1.7},
	{"A new end toolchain against a known start", newEnd, newEnd, 2.3},
	{"Nothing changed", unchanged, firstRun, 50},
}

type summary struct {
	passes map[string]*pass
	text   strings.Builder
}

// markdown sums up whichever passes there are.
func markdown(passes map[string]*pass) string {
	if len(passes) == 0 {
		return "Nothing has been measured yet.\n"
	}
	s := &summary{passes: passes}
	sample := passes[slices.Sorted(maps.Keys(passes))[0]]
	s.printf("%d crates, %d workers, %d cores. Rust %s against %s; the new end toolchain is %s.\n",
		len(sample.Crates), workers, sample.Cores, startRelease, endRelease, newEndRelease)
	s.targets()
	s.costs()
	s.notes()
	return s.text.String()
}

func (s *summary) printf(format string, args ...any) { fmt.Fprintf(&s.text, format, args...) }

func (s *summary) target(title, target, measured string, met bool) {
	s.printf("| %s | %s | %s | %s |\n", title, target, measured, map[bool]string{true: "yes", false: "**no**"}[met])
}

func (s *summary) unmeasured(title, target string) {
	s.printf("| %s | %s | not measured | |\n", title, target)
}

func (s *summary) targets() {
	s.printf("\n| Scenario | Target | Measured | Met |\n|---|---|---|---|\n")
	for _, race := range races {
		ours, peer, target := s.passes[race.ours], s.passes[peerPrefix+race.peer], fmt.Sprintf("%g times the peer's speed", race.target)
		if ours == nil || peer == nil {
			s.unmeasured(race.title, target)
			continue
		}
		speed := peer.WallSeconds / ours.WallSeconds
		s.target(race.title, target, fmt.Sprintf("%.2f times (%.2f by CPU time)", speed, peer.CPUSeconds/ours.CPUSeconds), speed >= race.target)
	}
	s.repeats(firstRun, workers)
	s.repeats(eightWorkers, manyWorkers)
	s.agreement()
	s.ownTime()
	title, target := "Peak memory with a million subjects queued", fmt.Sprintf("under %d MiB", peakMiBTarget)
	if p := s.passes[memory]; p != nil {
		s.target(title, target, fmt.Sprintf("%.0f MiB", p.PeakMiB), p.PeakMiB < peakMiBTarget)
	} else {
		s.unmeasured(title, target)
	}
}

func (s *summary) repeats(name string, workers int) {
	title := fmt.Sprintf("Dependency units compiled more than once, %d workers", workers)
	if p := s.passes[name]; p != nil && p.Uncounted == 0 && p.DependencyUnits > 0 {
		s.target(title, "0", fmt.Sprintf("%d of %d", p.RepeatedUnits, p.DependencyUnits), p.RepeatedUnits == 0)
	} else {
		s.unmeasured(title, "0")
	}
}

func (s *summary) agreement() {
	const title = "Subjects whose verdict or messages differ from `--no-cache`"
	var compared, differing []string
	for _, name := range []string{firstRun, unchanged, overhead, eightWorkers} {
		if s.passes[name] == nil || s.passes[noCache] == nil {
			continue
		}
		compared = append(compared, name)
		for _, subject := range differences(s.passes[name], s.passes[noCache]) {
			differing = append(differing, subject+" in "+name)
		}
	}
	switch {
	case compared == nil:
		s.unmeasured(title, "0")
	case differing == nil:
		s.target(title, "0", "0 in "+strings.Join(compared, ", "), true)
	default:
		s.target(title, "0", fmt.Sprintf("%d: %s", len(differing), strings.Join(differing, ", ")), false)
	}
}

func (s *summary) ownTime() {
	title, target := "Own time per subject outside cargo, both sides", fmt.Sprintf("under %g s", ownSecondsTarget)
	p := s.passes[overhead]
	if p == nil || len(p.OwnSeconds) == 0 {
		s.unmeasured(title, target)
		return
	}
	var total float64
	var parts []string
	for _, stage := range slices.Sorted(maps.Keys(p.OwnSeconds)) {
		total += p.OwnSeconds[stage]
		parts = append(parts, fmt.Sprintf("%s %.2f", stage, p.OwnSeconds[stage]))
	}
	s.target(title, target, fmt.Sprintf("%.2f s (%s)", total, strings.Join(parts, ", ")), total < ownSecondsTarget)
}

func (s *summary) costs() {
	s.printf("\n| Pass | Wall s | CPU s | rustc runs | Dependency units | Compiled more than once | Outcomes |\n|---|--:|--:|--:|--:|--:|---|\n")
	for _, p := range s.inOrder() {
		if p.Name == memory {
			continue
		}
		counts := fmt.Sprintf("%d | %d | %d", p.RustcRuns, p.DependencyUnits, p.RepeatedUnits)
		if p.Uncounted > 0 {
			counts = "unknown | unknown | unknown"
		}
		s.printf("| %s | %.1f | %.1f | %s | %s |\n", p.Name, p.WallSeconds, p.CPUSeconds, counts, p.outcomes())
	}
}

func (s *summary) notes() {
	var confirming, busy []string
	for _, p := range s.inOrder() {
		if p.Verdicts != nil {
			confirming = append(confirming, fmt.Sprintf("%s %.1f s", p.Name, p.ConfirmSeconds))
		}
		if p.BusyCoresBefore > quietCores {
			busy = append(busy, p.Name)
		}
	}
	if confirming != nil {
		s.printf("\nConfirming regressions, summed over workers and included above: %s.\n", strings.Join(confirming, ", "))
	}
	// Cargo does not name the dependencies that came from the store, so only this pass has them all in its logs.
	if ours, peer := s.passes[noCache], s.passes[peerPrefix+firstRun]; ours != nil && peer != nil {
		other := otherWork(ours, peer)
		s.printf("\n%d of %d builds had the same outcome and dependency versions in both programs.",
			len(peer.Builds)-len(other), len(peer.Builds))
		if other != nil {
			s.printf(" The others: %s.", strings.Join(other, ", "))
		}
		s.printf("\n")
	}
	if busy != nil {
		s.printf("\n**The machine was busy before these passes, so do not quote their times: %s.**\n", strings.Join(busy, ", "))
	}
}

func (s *summary) inOrder() []*pass {
	var passes []*pass
	for _, name := range scenarioNames() {
		passes = append(passes, s.passes[peerPrefix+name], s.passes[name])
	}
	return slices.DeleteFunc(passes, func(p *pass) bool { return p == nil })
}

func (p *pass) outcomes() string {
	var counts []string
	for _, verdict := range slices.Sorted(maps.Keys(p.Verdicts)) {
		counts = append(counts, fmt.Sprintf("%d %s", p.Verdicts[verdict], verdict))
	}
	if counts != nil {
		return strings.Join(counts, ", ")
	}
	passed := 0
	for _, build := range p.Builds {
		if build.Passed {
			passed++
		}
	}
	return fmt.Sprintf("%d of %d builds pass", passed, len(p.Builds))
}
