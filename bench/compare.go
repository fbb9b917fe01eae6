package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cratequake/results"
)

// answer is the part of a result that no lever may change.
type answer struct {
	Verdict    results.Verdict `json:"verdict"`
	Causes     []string        `json:"causes,omitempty"`
	Candidates []string        `json:"candidates,omitempty"`
}

func answerOf(r results.Result) answer {
	a := answer{Verdict: r.Verdict, Candidates: r.Candidates}
	for _, cause := range r.Causes() {
		a.Causes = append(a.Causes, cause.ID)
	}
	return a
}

// regressions names each regressed subject with its causes.
func (p *pass) regressions() (found []string) {
	for _, subject := range slices.Sorted(maps.Keys(p.Answers)) {
		if a := p.Answers[subject]; a.Verdict == results.Regressed {
			found = append(found, fmt.Sprint(subject, " ", a.Causes))
		}
	}
	return found
}

// differences names the subjects whose end side said or did something else than in the reference.
func differences(p, reference *pass) []string {
	var subjects []string
	for _, subject := range slices.Sorted(maps.Keys(reference.Answers)) {
		got, want := p.Builds[buildKey(subject, "end")], reference.Builds[buildKey(subject, "end")]
		if got.Passed != want.Passed || !slices.Equal(got.Messages, want.Messages) {
			subjects = append(subjects, subject)
		}
	}
	return subjects
}

// flaws reports figures that cannot be compared. A missed target is no flaw.
func flaws(passes map[string]*pass) error {
	return errors.Join(uncountedBuilds(passes), otherVersions(passes[firstRun], passes[peerFirst]))
}

// otherVersions finds dependencies that only cratequake compiled. It leaves out the builds that the peer did not finish.
func otherVersions(ours, peer *pass) error {
	if ours == nil || peer == nil {
		return nil
	}
	for _, key := range slices.Sorted(maps.Keys(peer.Builds)) {
		theirs := peer.Builds[key]
		for _, release := range ours.Builds[key].Dependencies {
			if theirs.Passed && !slices.Contains(theirs.Dependencies, release) {
				return fmt.Errorf("only cratequake compiled %s for %s, perhaps a new release; run peer-first and first again", release, key)
			}
		}
	}
	return nil
}

func uncountedBuilds(passes map[string]*pass) error {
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
