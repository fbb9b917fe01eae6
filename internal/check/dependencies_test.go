package check_test

import (
	"context"
	"slices"
	"testing"

	"cratequake/cargo"
	"cratequake/internal/check"
	"cratequake/internal/check/checktest"
	"cratequake/internal/registry/registrytest"
	"cratequake/results"
)

func TestOnlyCompatibleReleasesAreOffered(t *testing.T) {
	crates := registrytest.New(t)
	for _, version := range []string{"0.9.0", "1.0.0", "1.1.0", "1.2.0", "1.3.0", "1.4.0-rc.1", "1.4.0", "1.10.0", "2.0.0"} {
		crates.PublishLibrary("demo", version, "")
	}
	crates.Yank("demo", "1.3.0")
	var lock cargo.LockOptions
	s := newScene(t, &checktest.Backend{
		Script: passes, CargoHome: crates.CargoHome(), Fetch: func(_ string, options cargo.LockOptions) error { lock = options; return nil },
	})
	job := check.Job{Subject: checktest.Crate(t, "", cargo.Package{Name: "demo", Version: "1.2.0"})}
	locked := cargo.Packages(s.check(job, nil).Lockfile)[0]
	if older, err := lock.OlderReleases(t.Context(), locked); err != nil || !slices.Equal(older, []string{"1.1.0", "1.0.0"}) {
		t.Errorf("older: %v, %v", older, err)
	}
	newer, movable, err := s.checker().NewTrial(job).NewerReleases(t.Context(), locked)
	if err != nil || !movable || !slices.Equal(newer, []string{"1.4.0", "1.10.0"}) {
		t.Errorf("newer: %v, %v, %v", newer, movable, err)
	}
	s.setup.Settings.End = s.pin(s.setup.Settings.End.Toolchain.Source + patch(s))
	if _, movable, _ := s.checker().NewTrial(job).NewerReleases(t.Context(), locked); movable {
		t.Error("a patched crate is movable")
	}
}

func TestDependenciesAreChosenByTheCargoThatTheFleetNames(t *testing.T) {
	var resolver *cargo.Toolchain
	s := newScene(t, &checktest.Backend{
		Script: passes, Fetch: func(_ string, options cargo.LockOptions) error { resolver = options.Resolver; return nil },
	})
	lender := s.pin(checktest.Toolchain(t, "1.90.0")).Toolchain
	s.setup.Resolver, s.setup.FixedResolver = &lender, true
	s.check(check.Job{Subject: checktest.Crate(t, "")}, nil)
	if resolver == nil || resolver.Dir != lender.Dir {
		t.Errorf("dependencies were chosen by %+v", resolver)
	}
}

func TestAMoveLeavesTheSubjectsLockfile(t *testing.T) {
	s := newScene(t, &checktest.Backend{Script: passes})
	dependency := cargo.Package{Name: "dep", Version: "1.0.0"}
	record := s.check(check.Job{Subject: checktest.Crate(t, "", dependency)},
		func(ctx context.Context, trial check.Rebuilder, result results.Result) (results.Result, error) {
			moved, err := trial.Move(ctx, "remedy", trial.Lockfile(), cargo.Move{Package: dependency, To: "1.0.1"})
			must(t, err)
			_, err = trial.Build(ctx, results.EndSide, check.Rebuild{Purpose: "remedy", Locked: moved})
			return result, err
		})
	kept, tried := cargo.Packages(record.Lockfile)[0].Version, cargo.Packages(s.Builds()[2].Locked.Lockfile)[0].Version
	if last := record.Stages[len(record.Stages)-2:]; kept != "1.0.0" || tried != "1.0.1" || last[0].Name != "remedy fetch" {
		t.Errorf("kept %s and tried %s, in the stages %+v", kept, tried, last)
	}
}
