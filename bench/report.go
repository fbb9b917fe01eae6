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

// judged and unmeasured are the last two cells of a target's row.
func judged(met bool, format string, args ...any) string {
	return fmt.Sprintf(format, args...) + map[bool]string{true: " | yes", false: " | **no**"}[met]
}

const unmeasured = "not measured |"

func (s *summary) targets() {
	row := func(title, target, outcome string) { s.printf("| %s | %s | %s |\n", title, target, outcome) }
	s.printf("\n| Scenario | Target | Measured | Met |\n|---|---|---|---|\n")
	for _, race := range races {
		outcome := unmeasured
		if ours, peer := s.passes[race.ours], s.passes[peerPrefix+race.peer]; ours != nil && peer != nil {
			speed := peer.WallSeconds / ours.WallSeconds
			outcome = judged(speed >= race.target, "%.2f times (%.2f by CPU time)", speed, peer.CPUSeconds/ours.CPUSeconds)
		}
		row(race.title, fmt.Sprintf("%g times the peer's speed", race.target), outcome)
	}
	const repeated = "Dependency units compiled more than once, %d workers"
	row(fmt.Sprintf(repeated, workers), "0", repeats(s.passes[firstRun]))
	row(fmt.Sprintf(repeated, manyWorkers), "0", repeats(s.passes[eightWorkers]))
	row("Subjects whose verdict or messages differ from `--no-cache`", "0", s.agreement())
	row("Own time per subject outside cargo, both sides", fmt.Sprintf("under %g s", ownSecondsTarget), ownTime(s.passes[overhead]))
	peak := unmeasured
	if p := s.passes[memory]; p != nil {
		peak = judged(p.PeakMiB < peakMiBTarget, "%.0f MiB", p.PeakMiB)
	}
	row("Peak memory with a million subjects queued", fmt.Sprintf("under %d MiB", peakMiBTarget), peak)
}

func repeats(p *pass) string {
	if p == nil || p.Uncounted > 0 || p.DependencyUnits == 0 {
		return unmeasured
	}
	return judged(p.RepeatedUnits == 0, "%d of %d", p.RepeatedUnits, p.DependencyUnits)
}

func (s *summary) agreement() string {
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
		return unmeasured
	case differing == nil:
		return judged(true, "0 in %s", strings.Join(compared, ", "))
	}
	return judged(false, "%d: %s", len(differing), strings.Join(differing, ", "))
}

func ownTime(p *pass) string {
	if p == nil || len(p.OwnSeconds) == 0 {
		return unmeasured
	}
	var total float64
	var parts []string
	for _, stage := range slices.Sorted(maps.Keys(p.OwnSeconds)) {
		total += p.OwnSeconds[stage]
		parts = append(parts, fmt.Sprintf("%s %.2f", stage, p.OwnSeconds[stage]))
	}
	return judged(total < ownSecondsTarget, "%.2f s (%s)", total, strings.Join(parts, ", "))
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
