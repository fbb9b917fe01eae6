package triage

import (
	"path/filepath"
	"testing"

	"cratequake/internal/testenv"
	"cratequake/results"
)

func TestLowestDifferentFindsEveryBoundary(t *testing.T) {
	const releases = 40
	for boundary := range releases + 1 {
		tries := 0
		found, _, err := lowestDifferent(releases, func(i int) (attempt, error) {
			tries++
			return attempt{sameError: i < boundary}, nil
		})
		if err != nil || found != boundary || tries > 10 || (boundary == 0 && tries > 1) {
			t.Errorf("boundary %d: found %d in %d tries, %v", boundary, found, tries, err)
		}
	}
}

func TestOneAcceptedCauseHidesNoOther(t *testing.T) {
	dir := t.TempDir()
	testenv.WriteFiles(t, dir, map[string]string{"accepted": "\ufeff# ours\r\n\r\nFA64BEB9BAEC: fixed upstream\r\n"})
	accepted, err := ReadAccepted(filepath.Join(dir, "accepted"))
	if err != nil || accepted["fa64beb9baec"] != "fixed upstream" {
		t.Fatalf("got %v, %v", accepted, err)
	}
	result := results.Result{Cause: &results.Cause{ID: "fa64beb9baec"}}
	if !accepted.Covers(result) {
		t.Error("the accepted cause counts")
	}
	if result.OtherCauses = []results.Cause{{ID: "0123456789ab"}}; accepted.Covers(result) {
		t.Error("the second cause is hidden")
	}
}

func TestOneFlakySubjectMakesTheRestStandAlone(t *testing.T) {
	result := results.Result{Verdict: results.Regressed, Cause: &results.Cause{ID: "c"}, Added: []results.Message{{Level: results.Error}}}
	for flaky, want := range map[int]bool{0: false, 1: true} {
		reviewer := NewReviewer([]results.Group{{Cause: *result.Cause, Confirmations: samples, Flaky: flaky}})
		if claimed, err := reviewer.claim(t.Context(), result); err != nil || (claimed != nil) != want {
			t.Errorf("with %d flaky: claimed %v, %v", flaky, claimed, err)
		}
	}
}
