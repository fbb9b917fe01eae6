package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

const (
	smallStoreTarget = 1.05
	bareTarget       = 1.0
	peakMiBTarget    = 300
	// More than this before a pass means that something else was running.
	quietCores = 0.2
)

// races pair each of our passes with those that the peer needs for the same answer, and say how many times as fast it should be.
var races = []struct {
	title, ours string
	peer        []string
	target      float64
}{
	{"First run, both sides", firstRun, []string{peerFirst}, 1.2},
	{"A pull request with `--baseline`", pullRequest, []string{peerFirst}, 2.6},
	{"A rollup, against a run of the peer for each candidate", rollup, slices.Repeat([]string{peerFirst}, len(candidates)), 10},
	{"A rollup, against the peer's rollup and reruns", rollup, []string{peerFirst, peerReruns}, 2.5},
	{"Nothing changed", unchanged, []string{peerFirst}, 50},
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
	s.printf("%d crates, %d workers, %d cores. Rust %s against %s; the baseline, and the rollup's start, is %s.\n",
		len(sample.Crates), workers, sample.Cores, startRelease, endRelease, oldRelease)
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

func (s *summary) rounds(scenario string) (passes []*pass) {
	for round := 1; s.passes[roundName(scenario, round)] != nil; round++ {
		passes = append(passes, s.passes[roundName(scenario, round)])
	}
	return passes
}

// span is a figure over the rounds of a pass.
type span struct{ least, mean, most float64 }

func wall(p *pass) float64 { return p.WallSeconds }
func cpu(p *pass) float64  { return p.CPUSeconds }

// total adds up a figure of several scenarios. It is zero if one of them was not measured.
func (s *summary) total(figure func(*pass) float64, scenarios ...string) (sum span) {
	for _, name := range scenarios {
		var values []float64
		for _, p := range s.rounds(name) {
			values = append(values, figure(p))
			sum.mean += figure(p) / float64(len(s.rounds(name)))
		}
		if values == nil {
			return span{}
		}
		sum.least, sum.most = sum.least+slices.Min(values), sum.most+slices.Max(values)
	}
	return sum
}

func (s *summary) targets() {
	row := func(title, target, outcome string) { s.printf("| %s | %s | %s |\n", title, target, outcome) }
	s.printf("\n| Scenario | Target | Measured | Met |\n|---|---|---|---|\n")
	for _, race := range races {
		outcome := unmeasured
		if ours, peer := s.total(wall, race.ours), s.total(wall, race.peer...); ours.mean > 0 && peer.mean > 0 {
			outcome = judged(peer.mean/ours.mean >= race.target, "%.2f times (%.2f to %.2f; %.2f by CPU time)", peer.mean/ours.mean,
				peer.least/ours.most, peer.most/ours.least, s.total(cpu, race.peer...).mean/s.total(cpu, race.ours).mean)
		}
		row(race.title, fmt.Sprintf("%g times the peer's speed", race.target), outcome)
	}
	row("Work with a tenth of the store", "within 5%", s.smallStore())
	row("CPU time for a new subject without dependencies, both sides", "under 1 s", s.bare(bareFirst))
	row("The same for one whose layout is known", "under 1 s", s.bare(bareKnown))
	row("Dependency units compiled more than once", "0", repeats(s.passes[firstRun]))
	row("Regressions, and the end side's messages, against `--no-cache`", "the same", s.agreement())
	peak := unmeasured
	if p := s.passes[memory]; p != nil {
		peak = judged(p.PeakMiB < peakMiBTarget, "%.0f MiB", p.PeakMiB)
	}
	row("Peak memory with a million subjects queued", fmt.Sprintf("under %d MiB", peakMiBTarget), peak)
}

func (s *summary) smallStore() string {
	small, unlimited := s.passes[smallStore], s.passes[pullRequest]
	if small == nil || unlimited == nil || small.Uncounted+unlimited.Uncounted > 0 {
		return unmeasured
	}
	runs := float64(small.RustcRuns) / float64(unlimited.RustcRuns)
	time := small.CPUSeconds / s.total(cpu, pullRequest).mean
	return judged(max(runs, time) <= smallStoreTarget, "%.3f times the runs of rustc, %.3f times the CPU time", runs, time)
}

func (s *summary) bare(scenario string) string {
	each := s.total(func(p *pass) float64 { return p.CPUSeconds / bareSubjects }, scenario)
	if each.mean == 0 {
		return unmeasured
	}
	return judged(each.mean < bareTarget, "%.2f s (%.2f to %.2f)", each.mean, each.least, each.most)
}

func repeats(p *pass) string {
	if p == nil || p.Uncounted > 0 || p.DependencyUnits == 0 {
		return unmeasured
	}
	return judged(p.RepeatedUnits == 0, "%d of %d", p.RepeatedUnits, p.DependencyUnits)
}

func (s *summary) agreement() string {
	fast, plain := s.passes[rollup], s.passes[noCache]
	if fast == nil || plain == nil {
		return unmeasured
	}
	differing := differences(fast, plain)
	return judged(slices.Equal(fast.regressions(), plain.regressions()) && differing == nil, "%d and %d regressions; other messages in %d subjects%s",
		len(fast.regressions()), len(plain.regressions()), len(differing), strings.TrimSuffix(": "+strings.Join(differing, ", "), ": "))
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
		if p.ConfirmSeconds > 0 {
			confirming = append(confirming, fmt.Sprintf("%s %.1f s", p.Name, p.ConfirmSeconds))
		}
		if p.BusyCoresBefore > quietCores {
			busy = append(busy, p.Name)
		}
	}
	if confirming != nil {
		s.printf("\nFollowing up regressions, summed over workers and included above: %s.\n", strings.Join(confirming, ", "))
	}
	if busy != nil {
		s.printf("\n**The machine was busy before these passes, so do not quote their times: %s.**\n", strings.Join(busy, ", "))
	}
}

func (s *summary) inOrder() []*pass {
	var passes []*pass
	for _, name := range scenarioNames() {
		passes = append(passes, s.rounds(name)...)
	}
	return passes
}

func (p *pass) outcomes() string {
	var counts []string
	for _, verdict := range slices.Sorted(maps.Keys(p.Verdicts)) {
		counts = append(counts, fmt.Sprintf("%d %s", p.Verdicts[verdict], verdict))
	}
	if counts != nil || p.Builds == nil {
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
