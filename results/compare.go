package results

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Compare decides the verdict for two builds of the same source and lockfile.
// A start side that was NotRun gives Passed, or Failing if the end side built nothing. The caller names the subject and revision.
func Compare(startBuild, endBuild Build) Result {
	start, end := surveyOf(startBuild), surveyOf(endBuild)
	result := Unbuilt(Unchanged, "", "")
	result.Start, result.End = start.Side, end.Side
	result.Start.FailureID, result.End.FailureID = start.failureID(), end.failureID()
	result.Targets = targetOutcomes(start, end)
	if start.Limit != "" || end.Limit != "" {
		result.judgeLimit(start, end)
		return result
	}
	for _, d := range end.Diagnostics {
		if d.Message.Code == FutureIncompatible {
			result.FutureIncompatible = append(result.FutureIncompatible, Notice{Package: d.Target.Package, Version: d.Target.Version})
		}
	}
	if start.Outcome == NotRun {
		result.Verdict, result.Uncompared = Passed, uncompared(start, end, nil)
		if end.Outcome == Fail && !end.builtAnyTarget() {
			result.judgeFailing(start, end)
		}
		return result
	}
	result.diff(start, end)
	broke, mended := lost(start, end), lost(end, start)
	result.Added, result.Removed = append(result.Added, broke.doctestErrors()...), append(result.Removed, mended.doctestErrors()...)
	result.Tests = testChanges(start, end, broke, mended)
	result.Uncompared = uncompared(start, end, slices.Concat(broke.units, mended.units))
	// This has no mirror image: a subject that builds on neither side is not fixed because one more dependency builds.
	dependencies := faultCauses(lostDependencies(start, end), Regressed, forewarningsOf(start, end))

	switch {
	case broke.any():
		result.Verdict = Regressed
		result.blame(distinct(append(broke.causes(Regressed), dependencies...)))
	case len(dependencies) > 0:
		result.Verdict = Regressed
		result.blame(rank(dependencies))
	case mended.any():
		result.Verdict = Fixed
		result.blame(mended.causes(Fixed))
	case !start.builtAnyTarget() && !end.builtAnyTarget():
		result.judgeFailing(start, end)
	case len(result.Added)+len(result.Removed) > 0:
		result.Verdict = Changed
		result.blame(changeCauses(result.Added, result.Removed))
		result.Reason = ""
		if own := end.ownCauses(); len(own) > 0 {
			result.Reason = own[0].Reason
		}
	default:
		result.blame(end.ownCauses())
	}
	return result
}

func (r *Result) blame(causes []Cause) {
	if len(causes) > 0 {
		r.Reason, r.Cause = causes[0].Reason, &causes[0]
	}
	if len(causes) > 1 {
		r.OtherCauses = causes[1:]
	}
}

// judgeFailing blames the start side's failure, since mending that is what lets a comparison begin.
// The end side's is the other cause, if it is of another kind.
func (r *Result) judgeFailing(start, end *survey) {
	r.Verdict = Failing
	onStart, onEnd := start.ownCauses(), end.ownCauses()
	if len(onStart) == 0 {
		r.blame(onEnd)
		return
	}
	r.blame(onStart)
	r.Detail = "start fails: " + r.Cause.unmasked()
	if len(onEnd) > 0 && (onEnd[0].Reason != r.Reason || onEnd[0].Package != r.Cause.Package || onEnd[0].Code != r.Cause.Code) {
		r.OtherCauses = onEnd
		r.Detail += "; end fails: " + onEnd[0].unmasked()
	}
}

// judgeLimit lists no messages, because those of a starved build mean nothing.
func (r *Result) judgeLimit(start, end *survey) {
	limit, where := end.Limit, "the end side"
	switch {
	case start.Limit != "" && end.Limit != "":
		limit, where = slices.MinFunc([]Reason{start.Limit, end.Limit}, compareReasons), "both sides"
	case start.Limit != "":
		limit, where = start.Limit, "the start side"
	}
	r.Verdict, r.Reason = Inconclusive, limit
	r.Detail = fmt.Sprintf("%s hit the %s limit, also when it was doubled; raise it with %s", where, limitNames[limit], limitFlags[limit])
	if start.Limit == "" && start.Outcome == Pass && !start.Doubled {
		r.Verdict = Regressed
		title := "the build exceeds the " + limitNames[limit] + " limit"
		r.Cause = &Cause{ID: causeID(Regressed, limit), Reason: limit, Title: title}
	}
}

var limitFlags = map[Reason]string{ReasonOOM: "--memory", ReasonTimeout: "--timeout", ReasonDisk: "--disk", ReasonSandbox: "--max-processes"}

var limitNames = map[Reason]string{ReasonOOM: "memory", ReasonTimeout: "time", ReasonDisk: "disk", ReasonSandbox: "process"}

// loss is what works on the good side and not on the bad one.
type loss struct {
	good, bad *survey
	units     []Unit
	tests     []TestRun
	// doctests no longer compile.
	doctests []fault
	// command is set when the exit status alone shows the loss. A macro can forge messages, but not that.
	command bool
	crash   bool
}

func lost(good, bad *survey) loss {
	l := loss{good: good, bad: bad, crash: bad.crashed && !good.crashed, command: good.Compiled && !bad.Compiled}
	if !bad.Compiled {
		for _, unit := range good.Built {
			if unit.decidesVerdict() && !bad.built[unit] {
				l.units = append(l.units, unit)
			}
		}
	}
	if bad.StoppedEarly && !l.command && len(l.faults()) == 0 {
		l.units = nil
	}
	passed := testOutcomes(good)
	explained := false
	for _, test := range bad.Tests {
		passedBefore, ranBefore := passed[testKey{test.Suite, test.Name}]
		// Rustdoc makes up the names of doc tests, and another release may make up others.
		renamed := !ranBefore && strings.HasPrefix(string(test.Suite.Variant), string(Documentation)) && good.Outcome == Pass
		if explained = explained || !test.Passed; !test.Passed && (passedBefore || renamed) {
			l.addTest(test)
		}
	}
	// A test that only one side runs is no difference. A failure that no test owns up to is.
	l.command = l.command || (good.Outcome == Pass && bad.Outcome == Fail && !explained)
	return l
}

// addTest takes a doctest that does not compile for the compiler's error that it is.
func (l *loss) addTest(test TestRun) {
	if test.Error == nil {
		l.tests = append(l.tests, test)
		return
	}
	repeats := func(f fault) bool { return compareMessages(*f.message, *test.Error) == 0 }
	if !slices.ContainsFunc(l.doctests, repeats) {
		l.doctests = append(l.doctests, fault{target: test.Suite.Target, message: test.Error})
	}
}

func (l loss) doctestErrors() (errors []Message) {
	for _, f := range l.doctests {
		errors = append(errors, *f.message)
	}
	return errors
}

func (l loss) any() bool {
	return l.command || l.crash || len(l.units)+len(l.tests)+len(l.doctests) > 0
}

type testKey struct {
	suite Unit
	name  string
}

func testOutcomes(s *survey) map[testKey]bool {
	passed := make(map[testKey]bool, len(s.Tests))
	for _, test := range s.Tests {
		// A test can be reported twice, and then one failure is enough.
		key := testKey{test.Suite, test.Name}
		earlier, repeated := passed[key]
		passed[key] = test.Passed && (earlier || !repeated)
	}
	return passed
}

func testChanges(start, end *survey, broke, mended loss) *TestChanges {
	ran := func(test TestRun) bool { return !test.Unrun }
	if !slices.ContainsFunc(slices.Concat(start.Tests, end.Tests), ran) && len(broke.tests)+len(mended.tests) == 0 {
		return nil
	}
	changes := &TestChanges{NewlyFailing: testLabels(broke.tests), NewlyPassing: testLabels(mended.tests)}
	onStart := testOutcomes(start)
	for _, test := range end.Tests {
		if _, ran := onStart[testKey{test.Suite, test.Name}]; ran && test.Name != "" && !test.Unrun {
			changes.Compared++
		}
	}
	return changes
}

func testLabels(tests []TestRun) []string {
	labels := []string{}
	for _, test := range tests {
		labels = append(labels, test.Label())
	}
	slices.Sort(labels)
	return slices.Compact(labels)
}

// memberUnits lists the members' units that either side was asked for, built or found an error in, in no order.
func memberUnits(start, end *survey) []Unit {
	units := map[Unit]bool{}
	for _, side := range []*survey{start, end} {
		maps.Copy(units, side.built)
		for _, unit := range side.Declared {
			units[unit] = true
		}
		for target := range side.errors {
			if len(start.variants[target])+len(end.variants[target]) == 0 {
				units[Unit{Target: target}] = true
			}
		}
	}
	return slices.DeleteFunc(slices.Collect(maps.Keys(units)), func(u Unit) bool { return !u.decidesVerdict() })
}

func targetOutcomes(start, end *survey) []TargetOutcome {
	var outcomes []TargetOutcome
	for _, unit := range memberUnits(start, end) {
		outcomes = append(outcomes, TargetOutcome{unit.Package, unit.Label(), start.outcomeOf(unit), end.outcomeOf(unit)})
	}
	slices.SortFunc(outcomes, func(a, b TargetOutcome) int {
		return cmp.Or(cmp.Compare(a.Package, b.Package), cmp.Compare(a.Target, b.Target))
	})
	return outcomes
}

func (s *survey) outcomeOf(unit Unit) Outcome {
	switch {
	case s.built[unit]:
		return Pass
	case len(s.errors[unit.Target]) > 0:
		return Fail
	default:
		return NotRun
	}
}
