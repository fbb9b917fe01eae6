package check

import (
	"slices"

	"cratequake/cargo"
	"cratequake/results"
)

// ReleaseOutcome is what came of moving a failing dependency to a later release.
type ReleaseOutcome int

// The outcomes.
const (
	// FailsAlike means that a later release may help.
	FailsAlike ReleaseOutcome = iota
	// FailsOtherwise means that an earlier one is more likely to, as when this one needs a newer compiler.
	FailsOtherwise
	Builds
)

// OutcomeOf judges a build after a move. code is that of the error which the move is to mend.
func OutcomeOf(build results.Build, move cargo.Move, code string) ReleaseOutcome {
	moved := func(t results.Target) bool { return t.Package == move.Package.Name && t.Version == move.To }
	sameScript := func(f results.Failure) bool { return moved(f.Target) && f.Reason == results.ReasonBuildScript }
	sameError := func(d results.Diagnostic) bool {
		macro := d.Message.Macro
		inMoved := moved(d.Target) || macro != nil && moved(results.Target{Package: macro.Package, Version: macro.Version})
		return inMoved && (d.Message.Level != results.Warning || code == results.FutureIncompatible) && d.Message.Code == code
	}
	switch {
	case slices.ContainsFunc(build.Failures, sameScript) || slices.ContainsFunc(build.Diagnostics, sameError):
		return FailsAlike
	case slices.ContainsFunc(build.Built, func(u results.Unit) bool { return moved(u.Target) && u.Kind != results.BuildScript }):
		return Builds
	default:
		return FailsOtherwise
	}
}

// failureIn tells whether a package itself failed in a build, and with which code if it has one.
func failureIn(build results.Build, locked cargo.Package) (code string, failed bool) {
	is := func(t results.Target) bool { return t.Package == locked.Name && t.Version == locked.Version }
	for _, d := range build.Diagnostics {
		if is(d.Target) && d.Message.Level != results.Warning {
			return d.Message.Code, true
		}
	}
	return "", slices.ContainsFunc(build.Failures, func(f results.Failure) bool { return is(f.Target) })
}

// LowestRelease searches n releases, oldest first, for the first that builds. Failing that it returns the last that
// it tried, or n if all fail alike. It gallops, because the very next release is the usual cure and the newest ones are
// often too new for the compiler.
func LowestRelease(n int, try func(int) (ReleaseOutcome, error)) (index int, found ReleaseOutcome, err error) {
	low, high := 0, n
	for stride := 1; low < high; stride *= 2 {
		next := min(low+stride-1, high-1)
		if high < n {
			next = (low + high) / 2
		}
		outcome, err := try(next)
		switch {
		case err != nil:
			return 0, FailsAlike, err
		case outcome == FailsAlike:
			low = next + 1
		default:
			high, found = next, outcome
		}
	}
	// One release may be broken in a way of its own, so a few after it get their chance.
	const furtherTries = 3
	for index = high; err == nil && found != Builds && index+1 < n && index < high+furtherTries; {
		index++
		found, err = try(index)
	}
	return index, found, err
}
