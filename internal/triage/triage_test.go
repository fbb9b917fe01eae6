package triage

import (
	"path/filepath"
	"testing"

	"cratequake/internal/testenv"
	"cratequake/results"
)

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
