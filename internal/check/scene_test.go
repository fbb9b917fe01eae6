package check_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"cratequake/cargo"
	"cratequake/images"
	"cratequake/internal/check"
	"cratequake/internal/check/checktest"
	"cratequake/internal/check/pin"
	"cratequake/internal/home"
	"cratequake/internal/toolchain"
	"cratequake/results"
	"cratequake/sandbox"
)

// scene is a scripted machine with two pinned releases.
type scene struct {
	*checktest.Backend
	t       *testing.T
	machine *check.Machine
	setup   check.Setup
}

func newScene(t *testing.T, backend *checktest.Backend) *scene {
	s := &scene{Backend: backend, t: t, machine: backend.Machine(t, home.At(t.TempDir()))}
	s.setup = check.Setup{
		Image: images.Image{ID: "image", Contents: "contents"},
		Settings: check.Settings{
			Start: s.pin(checktest.Toolchain(t, "1.85.0")), End: s.pin(checktest.Toolchain(t, "1.86.0")), Mode: cargo.Check, CapLints: "forbid",
			Limits: sandbox.Limits{Memory: 1 << 20, Disk: 1 << 30, Processes: 100, Timeout: time.Minute},
		},
	}
	return s
}

func (s *scene) pin(name string) pin.Side {
	s.t.Helper()
	spec, err := toolchain.Parse(name)
	must(s.t, err)
	side, err := s.machine.PinSide(s.t.Context(), spec, cargo.Check, nil)
	must(s.t, err)
	return side
}

func (s *scene) checker() *check.Checker {
	s.t.Helper()
	checker, err := s.machine.NewChecker(s.t.Context(), s.setup)
	must(s.t, err)
	return checker
}

func (s *scene) check(job check.Job, review check.Review) results.Record {
	s.t.Helper()
	record, err := s.checker().Check(s.t.Context(), job, review)
	must(s.t, err)
	return record
}

// sides names the side of each build so far.
func (s *scene) sides() string {
	var sides []string
	for _, build := range s.Builds() {
		sides = append(sides, build.Side)
	}
	return strings.Join(sides, " ")
}

func passes(checktest.Build) (cargo.Report, error) { return checktest.Passes(), nil }

// buildEndAgain is a review that needs the machine.
func buildEndAgain(ctx context.Context, trial check.Rebuilder, result results.Result) (results.Result, error) {
	_, err := trial.Build(ctx, results.EndSide, check.Rebuild{Purpose: "confirm", Clean: true})
	result.Confirmed = err == nil
	return result, err
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var capped = []results.Adjustment{{Kind: results.CapLints}}
