package check

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"cratequake/cargo"
	"cratequake/internal/buildlog/cargotext"
	"cratequake/internal/fault"
	"cratequake/results"
)

// symptom is one way in which a start side fails. Its remedy is tried once for each name.
type symptom struct {
	name string
	// target, text and suite say more, where the remedy needs it.
	target results.Target
	text   string
	suite  results.Unit
}

// proposal is a remedy made concrete. With no adjustments, there is nothing to try.
type proposal struct {
	adjustments []results.Adjustment
	// locked, if set, takes the place of the trial's dependencies.
	locked *cargo.Locked
	// helped, if set, must find the start side's second build better than its first, or the proposal is undone.
	helped func(without, with results.Build) bool
}

// remedies is the table of adjustments, in the order in which they are tried: what changes least comes first.
var remedies = []struct {
	symptoms func(*Trial, comparison) []symptom
	remedy   func(*Trial, context.Context, symptom) (proposal, error)
}{
	{(*Trial).refusedAsUnstable, (*Trial).allowAllUnstable},
	{(*Trial).unresolvedDevDependencies, (*Trial).dropDevDependency},
	{(*Trial).featureGates, (*Trial).allowFeatureGates},
	{(*Trial).deniedLints, (*Trial).capLints},
	{(*Trial).unlinkedLibraries, (*Trial).skipBuildScript},
	{(*Trial).missingFiles, (*Trial).installPackage},
	{(*Trial).librariesWithoutPackage, (*Trial).skipBuildScript},
	{(*Trial).rivalMembers, (*Trial).buildApart},
	{(*Trial).deadDependencies, (*Trial).updateDependency},
	{(*Trial).outdatedLockfile, (*Trial).updateEverything},
	{(*Trial).clashingFeatures, (*Trial).featuresApart},
	{(*Trial).endedSuites, (*Trial).skipTest},
}

// propose returns the first remedy that has not been tried and has something to offer.
func (t *Trial) propose(ctx context.Context, c comparison, tried map[string]bool) (proposal, error) {
	for i, row := range remedies {
		for _, s := range row.symptoms(t, c) {
			key := fmt.Sprint(i, " ", s.name)
			if tried[key] {
				continue
			}
			tried[key] = true
			if p, err := row.remedy(t, ctx, s); err != nil || len(p.adjustments) > 0 {
				return p, err
			}
		}
	}
	return proposal{}, nil
}

func propose(kind results.AdjustmentKind, name, format string, args ...any) proposal {
	return proposal{adjustments: []results.Adjustment{{Kind: kind, Name: name, Detail: fmt.Sprintf(format, args...)}}}
}

// bothFail is false where the end side builds as it is: that the subject was fixed is then the answer.
func (c comparison) bothFail() bool {
	return c.start.Build.Outcome == results.Fail && c.end.Build.Outcome == results.Fail
}

func errorsOf(report cargo.Report) []results.Diagnostic {
	return slices.DeleteFunc(slices.Clone(report.Build.Diagnostics), func(d results.Diagnostic) bool { return d.Message.Level == results.Warning })
}

// failureTexts lists what the start side said of failures that have no place in the code.
func (c comparison) failureTexts() (texts []symptom) {
	if c.rejection != nil {
		texts = append(texts, symptom{text: c.rejection.Detail})
	}
	for _, failure := range c.start.Build.Failures {
		texts = append(texts, symptom{target: failure.Target, text: failure.Title + "\n" + failure.Text})
	}
	for _, d := range errorsOf(c.start) {
		if d.Message.File == "" {
			texts = append(texts, symptom{target: d.Target, text: d.Message.Rendered})
		}
	}
	return texts
}

var (
	needsNightlyTools = regexp.MustCompile(
		"requires a nightly version of Cargo|requires `-Z|only accepted on the nightly|unstable and only available on the nightly")
	scriptNeedsNightly = regexp.MustCompile(`(?i)\b(requires?|needs?|use)\b.{0,40}\bnightly\b`)
)

// refusedAsUnstable finds an unstable feature of cargo, a -Z flag, or a build script that insists on a nightly.
func (t *Trial) refusedAsUnstable(c comparison) (found []symptom) {
	for _, s := range c.failureTexts() {
		if needsNightlyTools.MatchString(s.text) {
			found = append(found, symptom{name: "tools"})
		} else if s.target.Kind == results.BuildScript && scriptNeedsNightly.MatchString(s.text) {
			found = append(found, symptom{name: "script"})
		}
	}
	return found
}

func (t *Trial) allowAllUnstable(_ context.Context, s symptom) (proposal, error) {
	if slices.Contains(namesOf(t.recipe.Adjustments, results.AllowFeatureGates), "") {
		return proposal{}, nil
	}
	p := propose(results.AllowFeatureGates, "", "allowed unstable features in cargo and in all crates (RUSTC_BOOTSTRAP=1)")
	if s.name == "script" {
		p.helped = buildsMore
	}
	return p, nil
}

// featureGates names all crates that have one. Only they are allowed any, since the build scripts of many others
// would turn on unstable code if they found it allowed, and that code breaks from one release to the next.
func (t *Trial) featureGates(c comparison) []symptom {
	var crates []string
	for _, d := range errorsOf(c.start) {
		if d.Message.Code == "E0554" {
			crates = append(crates, strings.ReplaceAll(cmp.Or(d.Target.Name, "build_script_build"), "-", "_"))
		}
	}
	slices.Sort(crates)
	if len(crates) == 0 {
		return nil
	}
	return []symptom{{name: strings.Join(slices.Compact(crates), ",")}}
}

func (t *Trial) allowFeatureGates(_ context.Context, s symptom) (p proposal, _ error) {
	for crate := range strings.SplitSeq(s.name, ",") {
		if !slices.Contains(namesOf(t.recipe.Adjustments, results.AllowFeatureGates), crate) {
			p.adjustments = append(p.adjustments, propose(results.AllowFeatureGates, crate, "allowed feature gates in %s", crate).adjustments...)
		}
	}
	return p, nil
}

func (t *Trial) unresolvedDevDependencies(c comparison) (found []symptom) {
	if c.rejection != nil {
		for _, name := range t.project.DevDependenciesIn(c.rejection.Detail) {
			found = append(found, symptom{name: name})
		}
	}
	return found
}

func (t *Trial) dropDevDependency(_ context.Context, s symptom) (proposal, error) {
	const detail = "left out the dev-dependency %s, which cannot be resolved, and with it the targets that need it"
	return propose(results.DropDevDependency, s.name, detail, s.name), nil
}

// deniedLints does not ask for lints alone: a library's messages include those of its unit tests, which may fail for
// reasons of their own. A cap that builds nothing more is undone.
func (t *Trial) deniedLints(c comparison) []symptom {
	if c.bothFail() && slices.ContainsFunc(errorsOf(c.start), func(d results.Diagnostic) bool { return d.Message.IsLint() }) {
		return t.unlessMade(results.CapLints)
	}
	return nil
}

func (t *Trial) capLints(context.Context, symptom) (proposal, error) {
	p := propose(results.CapLints, "", "capped lints at warn, as cargo does for a dependency")
	p.helped = buildsMore
	return p, nil
}

// missingFiles lists the files of the system that a build script or the linker did not find.
func (t *Trial) missingFiles(c comparison) (found []symptom) {
	for _, s := range c.failureTexts() {
		for _, file := range cargotext.MissingFiles(s.text) {
			if c.bothFail() {
				found = append(found, symptom{name: file, target: s.target})
			}
		}
	}
	return found
}

func (t *Trial) unlinkedLibraries(c comparison) []symptom {
	if t.checker.setup.Settings.Thorough {
		return nil
	}
	return t.librariesWithoutPackage(c)
}

// librariesWithoutPackage is the last resort of a thorough build, whose passes that link then fail on both sides.
func (t *Trial) librariesWithoutPackage(c comparison) (found []symptom) {
	if mode := t.checker.setup.Settings.Mode; mode == cargo.Build || mode == cargo.Test {
		return nil
	}
	for _, s := range t.missingFiles(c) {
		if links := c.start.Links[s.target.Package]; links != "" && s.target.Kind == results.BuildScript {
			found = append(found, symptom{name: links, target: s.target, text: s.name})
		}
	}
	return found
}

// skipBuildScript does not help where the script also generates code.
func (t *Trial) skipBuildScript(_ context.Context, s symptom) (proposal, error) {
	p := propose(results.SkipBuildScript, s.name, "skipped the build script of %s, which cannot find %s, as nothing is linked",
		s.target.Package, s.text)
	p.helped = buildsMore
	return p, nil
}

func (t *Trial) installPackage(ctx context.Context, s symptom) (proposal, error) {
	name, err := t.checker.PackageFor(ctx, t.image, s.name)
	packages := namesOf(t.recipe.Adjustments, results.InstallPackage)
	if err == nil && name != "" && !slices.Contains(packages, name) {
		_, err = t.checker.WithPackages(ctx, t.checker.Image(), append(packages, name))
		if err == nil {
			return propose(results.InstallPackage, name, "added the package %s to the image, for %s", name, s.name), nil
		}
	}
	// What was compared stands, whatever becomes of the search for a package.
	switch {
	case errors.Is(err, ErrHostImage):
		t.advice = cmp.Or(t.advice, fmt.Sprintf("install the package %s, which has %s", name, s.name))
	case err != nil:
		t.advice, t.unfinished = fmt.Sprintf("no package could be added for %s: %v", s.name, err), true
	}
	return proposal{}, ctx.Err()
}

// rivalMembers suspects a member that does not build beside the others, since they may turn on features that exclude its own.
func (t *Trial) rivalMembers(c comparison) []symptom {
	if c.start.MayBuildApart {
		return t.unlessMade(results.BuildApart)
	}
	return nil
}

func (t *Trial) buildApart(context.Context, symptom) (proposal, error) {
	p := propose(results.BuildApart, "", "built each member by itself, since they do not build together")
	p.helped = func(without, with results.Build) bool {
		return slices.ContainsFunc(ownUnits(with), func(u results.Unit) bool { return !slices.Contains(without.Built, u) })
	}
	return p, nil
}

// clashingFeatures lists the members that neither side builds with all their features at once.
func (t *Trial) clashingFeatures(c comparison) (found []symptom) {
	for _, name := range c.start.FeaturesClash {
		if slices.Contains(c.end.FeaturesClash, name) {
			found = append(found, symptom{name: name})
		}
	}
	return found
}

func (t *Trial) featuresApart(_ context.Context, s symptom) (proposal, error) {
	return propose(results.FeaturesApart, s.name, "built the features of %s one by one, since they do not build together", s.name), nil
}

// unlessMade gives a symptom whose remedy, if it was undone, is tried again after any other adjustment.
func (t *Trial) unlessMade(kind results.AdjustmentKind) []symptom {
	if t.has(kind) {
		return nil
	}
	return []symptom{{name: strconv.Itoa(len(t.recipe.Adjustments))}}
}

// deadDependencies lists those that fail on both sides, and not for want of a file of the system.
func (t *Trial) deadDependencies(c comparison) (found []symptom) {
	missing := t.missingFiles(c)
	for _, locked := range cargo.Packages(t.lockfile) {
		code, failsOnStart := failureIn(c.start.Build, locked)
		_, failsOnEnd := failureIn(c.end.Build, locked)
		excused := slices.ContainsFunc(missing, func(s symptom) bool { return s.target.Package == locked.Name })
		if failsOnStart && failsOnEnd && locked.Source != "" && !excused {
			target := results.Target{Package: locked.Name, Version: locked.Version}
			found = append(found, symptom{name: locked.Name + "@" + locked.Version, target: target, text: code})
		}
	}
	return found
}

// updateDependency looks for the lowest release that both sides build. One that only the start side builds would
// give the subject a regression that it never had.
func (t *Trial) updateDependency(ctx context.Context, s symptom) (proposal, error) {
	packages := cargo.Packages(t.lockfile)
	locked := packages[slices.IndexFunc(packages, func(p cargo.Package) bool { return p.Name == s.target.Package && p.Version == s.target.Version })]
	newer, _, err := t.NewerReleases(ctx, locked)
	if fault.IsTransient(err) {
		return proposal{}, err
	}
	fetched := map[int]*cargo.Locked{}
	index, outcome, err := LowestRelease(len(newer), func(i int) (outcome ReleaseOutcome, err error) {
		move := cargo.Move{Package: locked, To: newer[i]}
		fetched[i], err = t.tryMove(ctx, adjusting, move)
		if fetched[i] == nil {
			return FailsOtherwise, err
		}
		for _, side := range []string{results.StartSide, results.EndSide} {
			report, err := t.Build(ctx, side, Rebuild{Purpose: adjusting, Locked: fetched[i]})
			outcome = OutcomeOf(report.Build, move, s.text)
			if err != nil || outcome != Builds && side == results.StartSide {
				return outcome, err
			} else if outcome != Builds {
				return FailsAlike, nil
			}
		}
		return Builds, nil
	})
	if err != nil || outcome != Builds {
		return proposal{}, err
	}
	p := propose(results.UpdateDependency, locked.Name, "updated %s from %s, which neither side builds, to %s", locked.Name, locked.Version, newer[index])
	p.locked = fetched[index]
	return p, nil
}

var macroPanic = regexp.MustCompile(`^(proc[- ]macro( derive)?|custom (attribute|derive)) panicked`)

// outdatedLockfile finds what no single update is known to mend: a dependency that is still dead, or a macro that
// panics, as those with an old parser do on what a newer compiler hands them.
func (t *Trial) outdatedLockfile(c comparison) []symptom {
	panics := slices.ContainsFunc(errorsOf(c.start), func(d results.Diagnostic) bool { return macroPanic.MatchString(d.Message.Message) })
	if c.bothFail() && (panics || len(t.deadDependencies(c)) > 0) {
		return []symptom{{}}
	}
	return nil
}

func (t *Trial) updateEverything(ctx context.Context, _ symptom) (proposal, error) {
	updated, err := t.tryMove(ctx, adjusting, cargo.Move{})
	if updated == nil || bytes.Equal(updated.Lockfile, t.lockfile) {
		return proposal{}, err
	}
	p := propose(results.UpdateDependency, "", "updated all dependencies, as `cargo update` does, since neither side builds the locked ones")
	p.locked = updated
	p.helped = func(without, with results.Build) bool { return len(ownUnits(with)) > len(ownUnits(without)) }
	return p, nil
}

// tryMove gives nil and no error for a move that cargo refuses.
func (t *Trial) tryMove(ctx context.Context, purpose string, move cargo.Move) (*cargo.Locked, error) {
	locked, err := t.Move(ctx, purpose, t.lockfile, move)
	if errors.As(err, new(*cargo.Rejection)) && !fault.IsTransient(err) {
		return nil, nil
	}
	return locked, err
}

// endedSuites lists the suites whose process ended before their last test did. A symptom's text is the test to blame, if known.
func (t *Trial) endedSuites(c comparison) (found []symptom) {
	isCut := func(test results.TestRun) bool { return test.Cut }
	if !c.bothFail() && !slices.ContainsFunc(c.end.Build.Tests, isCut) {
		return nil
	}
	for _, test := range c.start.Build.Tests {
		blamed := slices.ContainsFunc(found, func(s symptom) bool { return s.suite == test.Suite })
		if test.Cut && !blamed {
			found = append(found, symptom{name: fmt.Sprint(test.Suite, test.Name), suite: test.Suite, text: test.Name})
		}
	}
	return found
}

// skipTest may first run the suite one test at a time, since only then does its output say which test was running.
func (t *Trial) skipTest(ctx context.Context, s symptom) (proposal, error) {
	if s.text == "" {
		report, err := t.Build(ctx, results.StartSide, Rebuild{Purpose: adjusting, OnlyTests: []results.TestRun{{Suite: s.suite}}, serialTests: true})
		at := slices.IndexFunc(report.Build.Tests, func(test results.TestRun) bool { return test.Cut && test.Name != "" && test.Suite == s.suite })
		if err != nil || at < 0 || report.Build.Limit != "" {
			return proposal{}, err
		}
		s.text = report.Build.Tests[at].Name
	}
	p := propose(results.SkipTest, s.text, "skipped the test %s, which aborts all of %s", s.text, s.suite.Label())
	p.adjustments[0].Suite = &s.suite
	return p, nil
}

// buildsMore tells whether the second build made a unit that the first did not. A skipped script also counts as run.
func buildsMore(without, with results.Build) bool {
	return slices.ContainsFunc(with.Built, func(u results.Unit) bool { return u.Kind != results.BuildScript && !slices.Contains(without.Built, u) })
}

func ownUnits(build results.Build) []results.Unit {
	return slices.DeleteFunc(slices.Clone(build.Built), func(u results.Unit) bool { return u.Dependency || u.Kind == results.BuildScript })
}
