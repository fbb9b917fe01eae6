package triage

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"cratequake/images"
	"cratequake/internal/check"
	"cratequake/internal/check/pin"
	"cratequake/internal/fault"
	"cratequake/internal/github"
	"cratequake/internal/toolchain"
	"cratequake/internal/triage/bisect"
	"cratequake/results"
)

// Bisection follows one subject's regression through the toolchains between two.
type Bisection struct {
	Machine *check.Machine
	// Settings give the mode and the limits. Their sides are filled in for each probe.
	Settings check.Settings
	Image    images.Image
	Tuning   check.Tuning
	Job      check.Job
	// Cause, if set, is followed in place of the subject's first.
	Cause *results.Cause

	// Followed is the regression between the outermost toolchains, once a search has begun.
	Followed results.Result
}

// errMissing wraps the reason why a toolchain cannot be tried.
var errMissing = errors.New("skipped")

func (b *Bisection) pin(ctx context.Context, name string) (pin.Side, error) {
	spec, err := toolchain.Parse(name)
	if err != nil {
		return pin.Side{}, err
	}
	side, err := b.Machine.PinSide(ctx, spec, b.Settings.Mode, pin.TargetsOf(b.Job.Subject))
	if fault.IsInput(err) || fault.IsTransient(err) {
		return side, fmt.Errorf("%s %w: %w", name, errMissing, err)
	}
	return side, err
}

// compare builds the revision, lockfile and adjustments of the first comparison, so that only the toolchain varies.
func (b *Bisection) compare(ctx context.Context, start, end pin.Side, review check.Review) (results.Record, error) {
	settings := b.Settings
	settings.Start, settings.End = start, end
	checker, err := b.Machine.NewChecker(ctx, check.Setup{Settings: settings, Image: b.Image, Tuning: b.Tuning})
	if fault.IsInput(err) {
		return results.Record{}, fmt.Errorf("%s %w: %w", end.Toolchain.Name, errMissing, err)
	} else if err != nil {
		return results.Record{}, err
	}
	return checker.Check(ctx, b.Job, review)
}

// establish finds the regression to follow. It is confirmed first, since a search after a flaky one ends anywhere.
func (b *Bisection) establish(ctx context.Context, good, bad pin.Side) (bool, error) {
	record, err := b.compare(ctx, good, bad, func(ctx context.Context, trial check.Rebuilder, result results.Result) (results.Result, error) {
		if errors, _ := differences(result); result.Verdict != results.Regressed || len(errors) > 0 {
			return result, nil
		}
		return Confirmation(Plan{})(ctx, trial, result)
	})
	b.Followed = record.Result
	if err != nil || record.Result.Verdict != results.Regressed {
		return false, err
	}
	b.Settings.Start, b.Job = good, b.Job.Following(record)
	if project := record.Result.DecidingProject(); project.Manifest != "" {
		b.Followed = project.Result
		b.Machine.Notice("using the project " + project.Manifest)
	}
	var found bool
	b.Followed, found = leadWith(b.Followed, b.Cause)
	if !found {
		return false, lacksCause(b.Cause)
	}
	announce(b.Followed, b.Machine.Notice)
	b.Machine.Notice("bisecting the cause: " + b.Followed.Cause.Title)
	return true, nil
}

func (b *Bisection) nothingToFollow(good, bad pin.Side) error {
	return fmt.Errorf("there is no regression from %s to %s (%s); choose a toolchain that builds the subject and a later one that does not",
		good.Toolchain.Name, bad.Toolchain.Name, describe(b.Followed))
}

func (b *Bisection) probe(ctx context.Context, name string) (bisect.Outcome, error) {
	var record results.Record
	var built []results.Unit
	side, err := b.pin(ctx, name)
	if err == nil {
		record, err = b.compare(ctx, b.Settings.Start, side, func(_ context.Context, trial check.Rebuilder, r results.Result) (results.Result, error) {
			built = trial.Report(results.EndSide).Build.Built
			return r, nil
		})
	}
	switch result := record.Result; {
	case errors.Is(err, errMissing):
		b.Machine.Notice(err.Error())
		return bisect.Skip, nil
	case err != nil:
		return bisect.Skip, err
	case sameFault(b.Followed, result):
		b.Machine.Notice(name + " is bad")
		return bisect.Bad, nil
	case result.Verdict.Compared() && result.Verdict != results.Regressed, result.Verdict == results.Failing && b.builtFollowed(built):
		b.Machine.Notice(name + " is good")
		return bisect.Good, nil
	default:
		b.Machine.Notice(name + " skipped: it fails differently (" + describe(result) + ")")
		return bisect.Skip, nil
	}
}

// builtFollowed tells whether the regression is a dependency's, and that dependency was built. A subject that start cannot
// build shows a good toolchain only so.
func (b *Bisection) builtFollowed(built []results.Unit) bool {
	// A macro's fault does not show where the macro is built.
	if focus, _ := focusOf(b.Followed); focus.Macro != nil {
		return false
	}
	cause := b.Followed.Cause
	return slices.ContainsFunc(built, func(u results.Unit) bool {
		return u.Dependency && u.Kind == "lib" && u.Package == cause.Package && u.Version == cause.Version
	})
}

// Between searches the releases, nightlies and CI builds from one toolchain to another.
func (b *Bisection) Between(ctx context.Context, start, end string) (bisect.Answer, error) {
	good, err := b.pin(ctx, start)
	if err != nil {
		return bisect.Answer{}, err
	}
	bad, err := b.pin(ctx, end)
	if err != nil {
		return bisect.Answer{}, err
	}
	return b.between(ctx, good, bad)
}

// BetweenSides is Between for the sides that the settings have pinned already.
func (b *Bisection) BetweenSides(ctx context.Context) (bisect.Answer, error) {
	var sides []pin.Side
	for _, side := range []pin.Side{b.Settings.Start, b.Settings.End} {
		side, err := b.Machine.ReopenSide(ctx, side)
		if err != nil {
			return bisect.Answer{}, err
		}
		// The answer is stored, and a name such as beta moves on.
		if !filepath.IsAbs(side.Toolchain.Pinned) {
			side.Toolchain.Name = side.Describe().Pinned
		}
		sides = append(sides, side)
	}
	return b.between(ctx, sides[0], sides[1])
}

func (b *Bisection) between(ctx context.Context, good, bad pin.Side) (bisect.Answer, error) {
	if found, err := b.establish(ctx, good, bad); err != nil {
		return bisect.Answer{}, err
	} else if !found {
		return bisect.Answer{}, b.nothingToFollow(good, bad)
	}
	return bisect.History(ctx, good.Toolchain, bad.Toolchain, bisect.NewSources(b.Machine.Toolchains, github.NewClient()), b.probe)
}

// Among searches the given toolchains, oldest first. Those at either end that are missing, and the oldest ones
// that cannot build the subject at all, are skipped like any other.
func (b *Bisection) Among(ctx context.Context, names []string) (bisect.Answer, error) {
	var skipped []string
	take := func(index func() int) (pin.Side, error) {
		for len(names) >= 2 {
			side, err := b.pin(ctx, names[index()])
			if !errors.Is(err, errMissing) {
				return side, err
			}
			b.Machine.Notice(err.Error())
			skipped = append(skipped, names[index()])
			names = slices.Delete(slices.Clone(names), index(), index()+1)
		}
		return pin.Side{}, fault.Input("fewer than two of the toolchains can be used; install them, or name others with --among")
	}
	bad, err := take(func() int { return len(names) - 1 })
	for err == nil {
		var good pin.Side
		var found bool
		if good, err = take(func() int { return 0 }); err != nil {
			break
		}
		if found, err = b.establish(ctx, good, bad); found {
			answer, err := bisect.Among(ctx, names, b.probe)
			answer.Skipped = append(answer.Skipped, skipped...)
			return answer, err
		}
		if err == nil && (b.Followed.Start.Outcome != results.Fail || b.Followed.End.Outcome != results.Fail || len(names) == 2) {
			err = b.nothingToFollow(good, bad)
		}
		skipped, names = append(skipped, names[0]), names[1:]
	}
	return bisect.Answer{}, err
}
