package results

import (
	"cmp"
	"context"
	"fmt"
	"slices"
)

// Usage is what a run of the compiler took.
type Usage struct {
	CPUSeconds float64 `json:"cpu_seconds"`
	PeakBytes  int64   `json:"peak_bytes"`
}

// Cost is the usage of one compilation unit, such as "check of lib serde".
type Cost struct {
	Package string `json:"package"`
	Version string `json:"version"`
	Unit    string `json:"unit"`
	Usage
}

// Slowdown is a unit that takes much more CPU time or memory on the end side.
type Slowdown struct {
	Package string `json:"package"`
	Version string `json:"version"`
	Unit    string `json:"unit"`
	Start   Usage  `json:"start"`
	End     Usage  `json:"end"`
	Cause   Cause  `json:"cause"`
}

// Slower is the verdict of a Group of slowdowns, and ReasonSlower that of their causes. No subject gets either.
const (
	Slower       Verdict = "slower"
	ReasonSlower Reason  = "slower"
)

// A unit must take twice as much, and more by at least these floors. docs/your-project.md has the noise that they stand above.
const (
	leastMoreSeconds = 1.0
	leastMoreBytes   = 128 << 20
)

// Slowdowns compares the units that every build compiled. Of several builds of a side each unit's cheapest counts,
// since a busy machine only ever adds.
func Slowdowns(starts, ends []Build) []Slowdown {
	before := cheapest(starts)
	var found []Slowdown
	for unit, end := range cheapest(ends) {
		start, measured := before[unit]
		var what string
		switch {
		case !measured:
			continue
		case end.CPUSeconds >= max(2*start.CPUSeconds, start.CPUSeconds+leastMoreSeconds):
			what = fmt.Sprintf("%.1f s of CPU, up from %.1f s", end.CPUSeconds, start.CPUSeconds)
		case end.PeakBytes >= max(2*start.PeakBytes, start.PeakBytes+leastMoreBytes):
			what = fmt.Sprintf("%d MiB of memory, up from %d MiB", end.PeakBytes>>20, start.PeakBytes>>20)
		default:
			continue
		}
		found = append(found, Slowdown{unit.Package, unit.Version, unit.Unit, start, end, Cause{
			ID: causeID(Slower, ReasonSlower, unit.Package, unit.Version), Reason: ReasonSlower, Package: unit.Package, Version: unit.Version,
			Title: fmt.Sprintf("%s %s: the %s takes %s", unit.Package, unit.Version, unit.Unit, what),
		}})
	}
	slices.SortFunc(found, func(a, b Slowdown) int {
		return cmp.Or(cmp.Compare(a.Package, b.Package), cmp.Compare(a.Version, b.Version), cmp.Compare(a.Unit, b.Unit))
	})
	return found
}

// cheapest is keyed by costs without their usage.
func cheapest(builds []Build) map[Cost]Usage {
	var least map[Cost]Usage
	for i, build := range builds {
		next := map[Cost]Usage{}
		for _, cost := range build.Costs {
			unit, usage := Cost{Package: cost.Package, Version: cost.Version, Unit: cost.Unit}, cost.Usage
			if earlier, measured := least[unit]; measured {
				next[unit] = Usage{min(earlier.CPUSeconds, usage.CPUSeconds), min(earlier.PeakBytes, usage.PeakBytes)}
			} else if i == 0 {
				next[unit] = usage
			}
		}
		least = next
	}
	return least
}

// slowerCauses lists the causes of the result's slowdowns. A package's units share one.
func (r Result) slowerCauses() []Cause {
	var causes []Cause
	for _, slowdown := range r.Slower {
		causes = append(causes, slowdown.Cause)
	}
	return distinct(causes)
}

// slowerChanges gives each cause of slowdowns a change of its own, since nothing shows that two have one root.
func (s *Store) slowerChanges(ctx context.Context, experiment string) (changes []Change, err error) {
	var some bool
	const query = "SELECT EXISTS (SELECT 1 FROM causes WHERE experiment = " + experimentID + " AND json_extract(cause, '$.reason') = ?)"
	if err := s.db.QueryRowContext(ctx, query, experiment, string(ReasonSlower)).Scan(&some); err != nil || !some {
		return nil, err
	}
	groups, err := s.Causes(ctx, experiment)
	for _, group := range groups {
		if group.Verdict == Slower {
			changes = append(changes, Change{Group: group, Causes: []string{group.ID}, Parts: []Group{group}, LongID: group.ID})
		}
	}
	return changes, err
}
