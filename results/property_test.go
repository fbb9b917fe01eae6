package results

import (
	"flag"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"
)

// seeded makes a failure repeat. -rapid.seed on the command line tries other cases.
func seeded(t *testing.T, property func(*rapid.T)) {
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		if err := flag.Set("rapid.seed", "1"); err != nil {
			t.Fatal(err)
		}
		if err := flag.Set("rapid.checks", "3000"); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, property)
}

// builds draws from few values, so that two builds often share places and codes.
func builds() *rapid.Generator[Build] {
	targets := rapid.SampledFrom([]Target{library, binary, bench, script, clock})
	units := rapid.Custom(func(t *rapid.T) Unit {
		return Unit{targets.Draw(t, "target"), rapid.SampledFrom([]Variant{"", UnitTests}).Draw(t, "variant")}
	})
	diagnostics := rapid.Custom(func(t *rapid.T) Diagnostic {
		d := said(targets.Draw(t, "target"), rapid.SampledFrom([]Level{Warning, Warning, Error, Error, ICE}).Draw(t, "level"),
			rapid.SampledFrom([]string{"", "E0282", "unused", "dead_code"}).Draw(t, "code"),
			rapid.IntRange(1, 2).Draw(t, "line"), rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "text"))
		d.Message.Column = rapid.IntRange(1, 2).Draw(t, "column")
		return d
	})
	return rapid.Custom(func(t *rapid.T) Build {
		build := building(rapid.SampledFrom([]Outcome{Pass, Fail}).Draw(t, "outcome"), nil, rapid.SliceOfN(diagnostics, 0, 12).Draw(t, "messages")...)
		build.Built = rapid.SliceOfNDistinct(units, 0, 8, rapid.ID).Draw(t, "built")
		if build.Compiled {
			build.Diagnostics = slices.DeleteFunc(build.Diagnostics, func(d Diagnostic) bool { return d.Message.Level != Warning })
		}
		return build
	})
}

func TestASideAgainstItselfIsNeverAChange(t *testing.T) {
	seeded(t, func(t *rapid.T) {
		build := builds().Draw(t, "build")
		got := Compare(build, build)
		if (got.Verdict != Unchanged && got.Verdict != Failing) || len(got.Added)+len(got.Removed)+len(got.Reworded) > 0 {
			t.Fatalf("got %+v", got)
		}
	})
}

func TestSwappingSidesSwapsAddedAndRemoved(t *testing.T) {
	seeded(t, func(t *rapid.T) {
		a, b := builds().Draw(t, "a"), builds().Draw(t, "b")
		forth, back := Compare(a, b), Compare(b, a)
		unmarked := cmpopts.IgnoreFields(Message{}, "WasWarning")
		if diff := cmp.Diff(forth.Added, back.Removed, unmarked) + cmp.Diff(forth.Removed, back.Added, unmarked); diff != "" {
			t.Fatal(diff)
		}
		mirrored := forth.Verdict == back.Verdict
		if forth.Verdict == Fixed || back.Verdict == Fixed {
			mirrored = forth.Verdict == Regressed || back.Verdict == Regressed
		}
		// A dependency can regress, but it fixes nothing by building.
		for _, result := range []Result{forth, back} {
			mirrored = mirrored || result.Verdict == Regressed && result.Cause.Package == clock.Package
		}
		if !mirrored || len(forth.Reworded) != len(back.Reworded) {
			t.Fatalf("got %+v and %+v", forth, back)
		}
	})
}

func TestOrderDoesNotMatter(t *testing.T) {
	seeded(t, func(t *rapid.T) {
		shuffled := func(build Build) Build {
			build.Diagnostics = rapid.Permutation(build.Diagnostics).Draw(t, "messages")
			build.Built = rapid.Permutation(build.Built).Draw(t, "units")
			return build
		}
		a, b := builds().Draw(t, "a"), builds().Draw(t, "b")
		if diff := cmp.Diff(Compare(a, b), Compare(shuffled(a), shuffled(b))); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestADifferenceAlwaysHasACause(t *testing.T) {
	seeded(t, func(t *rapid.T) {
		if got := Compare(builds().Draw(t, "a"), builds().Draw(t, "b")); got.Verdict.differs() && got.Cause == nil {
			t.Fatalf("got %+v", got)
		}
	})
}
