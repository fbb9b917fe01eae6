package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cratequake/results"
)

// answer is the part of a result that no cache may change.
type answer struct {
	Verdict string `json:"verdict"`
	// Messages are those added, removed and reworded, in full and sorted.
	Messages []string `json:"messages,omitempty"`
}

func answerOf(r results.Result) answer {
	a := answer{Verdict: fmt.Sprintf("%s %s/%s %s", r.Verdict, r.Start.Outcome, r.End.Outcome, r.Reason)}
	for change, messages := range map[string][]results.Message{"added": r.Added, "removed": r.Removed, "reworded": r.Reworded} {
		for _, m := range messages {
			a.Messages = append(a.Messages, fmt.Sprintln(change, m.Level, m.Code, m.Package, m.Version, m.File, m.Line, m.Message, m.Rendered))
		}
	}
	slices.Sort(a.Messages)
	return a
}

// differences names the subjects on which a pass disagrees with the reference. It also compares the messages that
// both sides gave, which a result leaves out.
func differences(p, reference *pass) []string {
	var subjects []string
	for _, subject := range slices.Sorted(maps.Keys(reference.Answers)) {
		got, want := p.Answers[subject], reference.Answers[subject]
		same := got.Verdict == want.Verdict && slices.Equal(got.Messages, want.Messages)
		for _, key := range []string{buildKey(subject, "start"), buildKey(subject, "end")} {
			same = same && slices.Equal(p.Builds[key].Messages, reference.Builds[key].Messages)
		}
		if !same {
			subjects = append(subjects, subject)
		}
	}
	return subjects
}

// otherWork names the builds in which the two programs did not do the same job.
func otherWork(ours, peer *pass) []string {
	var builds []string
	for _, key := range slices.Sorted(maps.Keys(peer.Builds)) {
		mine, found := ours.Builds[key]
		switch theirs := peer.Builds[key]; {
		case !found:
			builds = append(builds, key+" (missing)")
		case mine.Passed != theirs.Passed:
			builds = append(builds, key+" (outcome)")
		case !sameDependencies(mine, theirs):
			builds = append(builds, key+" (dependencies)")
		}
	}
	return builds
}

// sameDependencies allows for the peer stopping at the first failure, where cratequake keeps going.
func sameDependencies(ours, peer build) bool {
	if peer.Passed {
		return slices.Equal(ours.Dependencies, peer.Dependencies)
	}
	return !slices.ContainsFunc(peer.Dependencies, func(d string) bool { return !slices.Contains(ours.Dependencies, d) })
}

// flaws reports figures that only look good because something was not measured. A missed target is no flaw.
func flaws(passes map[string]*pass) error {
	var uncounted []string
	for _, name := range scenarioNames() {
		if p := passes[name]; p != nil && name != noCache && p.Uncounted > 0 {
			uncounted = append(uncounted, fmt.Sprintf("%d in %s", p.Uncounted, name))
		}
	}
	if uncounted == nil {
		return nil
	}
	return errors.New("builds did not end with a `cratequake: units:` line (" + strings.Join(uncounted, ", ") +
		"), so their rustc runs are not known; see in the saved stages whether the dependency store was off")
}
