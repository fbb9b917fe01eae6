package results

import (
	"cmp"
	"slices"
)

// fault is one thing that went wrong in a build: exactly one of message and failure is set.
type fault struct {
	target  Target
	message *Message
	failure *Failure
}

func (f fault) title() string {
	switch {
	case f.message != nil:
		return withCode(f.message.Code, firstLine(f.message.Message))
	case f.failure.Reason == ReasonBuildScript:
		return "build script: " + firstLine(f.failure.Title)
	}
	return "cargo: " + firstLine(f.failure.Title)
}

// lostDependencies returns the end side's faults in the dependencies that start built without any.
// It takes a fault as proof, since a dependency that is merely missing may never have been reached.
func lostDependencies(start, end *survey) []fault {
	if end.Compiled {
		return nil
	}
	lost := map[Target]bool{}
	for _, unit := range start.Built {
		if unit.Dependency && unit.Kind == "lib" && len(end.variants[unit.Target]) == 0 {
			lost[unit.owner()] = true
		}
	}
	for _, f := range start.faults() {
		delete(lost, f.target.owner())
	}
	return slices.DeleteFunc(end.faults(), func(f fault) bool { return !lost[f.target.owner()] })
}

func (s *survey) faults() []fault {
	var all []fault
	for _, d := range s.Diagnostics {
		if d.Message.Level != Warning {
			all = append(all, fault{target: d.Target, message: &d.Message})
		}
	}
	failures := slices.SortedFunc(slices.Values(s.Failures), func(a, b Failure) int {
		return cmp.Or(cmp.Compare(a.Target.Package, b.Target.Package), cmp.Compare(a.Title, b.Title))
	})
	for _, failure := range failures {
		all = append(all, fault{target: failure.Target, failure: &failure})
	}
	return all
}

func (s *survey) hasError(target Target, m Message) bool {
	return slices.ContainsFunc(s.errors[target], func(own Message) bool { return own.Level == m.Level && sameError(own, m) })
}

// faults picks those of the bad side that explain the loss, and leaves out what fails on both sides.
func (l loss) faults() []fault {
	lostTargets := map[Target]bool{}
	blocked := l.command
	for _, unit := range l.units {
		lostTargets[unit.Target] = true
		blocked = blocked || !slices.ContainsFunc(l.bad.errors[unit.Target], func(m Message) bool { return !l.good.hasError(unit.Target, m) })
	}
	return slices.DeleteFunc(l.bad.faults(), func(f fault) bool {
		switch {
		case f.message != nil && l.good.hasError(f.target, *f.message):
			// A library shares its messages with its unit tests, which may never have built.
			return true
		case l.command || lostTargets[f.target]:
			return false
		case f.message != nil && f.message.Level == ICE && l.crash:
			return false
		case f.failure != nil && f.failure.Reason == ReasonCargo:
			return !blocked
		case f.failure != nil:
			return !blocked || !l.good.built[Unit{f.target, ScriptRun}]
		default:
			return !blocked || !l.good.builtMoreOf(f.target, l.bad)
		}
	})
}

func (l loss) causes(verdict Verdict) []Cause {
	causes := faultCauses(append(l.faults(), l.doctests...), verdict, forewarningsOf(l.good, l.bad))
	if len(l.tests) > 0 {
		causes = append(causes, testCause(l.tests, verdict))
	}
	if len(causes) == 0 {
		causes = faultCauses(l.bad.faults(), verdict, forewarnings{})
	}
	if len(causes) == 0 {
		const title = "cargo failed without an error message"
		return []Cause{{ID: causeID(verdict, ReasonCargo, title), Reason: ReasonCargo, Title: title}}
	}
	return rank(causes)
}

// ownCauses explains a failure that is no difference between the sides.
func (s *survey) ownCauses() []Cause {
	causes := faultCauses(s.faults(), Failing, forewarnings{})
	failed := slices.DeleteFunc(slices.Clone(s.Tests), func(t TestRun) bool { return t.Passed })
	if len(failed) > 0 {
		causes = append(causes, testCause(failed, Failing))
	}
	causes = rank(causes)
	return causes[:min(len(causes), 1)]
}

func faultCauses(faults []fault, verdict Verdict, warnings forewarnings) []Cause {
	crashed := map[Target]bool{}
	for _, f := range faults {
		crashed[f.target] = crashed[f.target] || (f.message != nil && f.message.Level == ICE)
	}
	type release struct{ name, version string }
	blamed := map[release]bool{}
	var causes []Cause
	for _, f := range faults {
		dependency := release{f.target.Package, f.target.Version}
		switch {
		case f.message != nil && f.message.Level == ICE:
			causes = append(causes, crashCause(*f.message, verdict))
		case crashed[f.target]:
			// Errors beside a crash are its debris.
		case f.target.Dependency && blamed[dependency]:
			// A dependency is one cause, however many errors it has.
		case f.failure != nil:
			blamed[dependency] = f.target.Dependency
			causes = append(causes, failureCause(*f.failure, verdict))
		default:
			blamed[dependency] = f.target.Dependency
			causes = append(causes, errorCause(*f.message, f.target.Dependency, verdict, warnings))
		}
	}
	return causes
}

func errorCause(m Message, dependency bool, verdict Verdict, warnings forewarnings) Cause {
	m.WasWarning = warnings.foretold(m)
	about, lint := warnings.about(m)
	cause := messageCause(m, dependency, verdict)
	// A macro is not to blame for a call that was passed to it.
	if m.Macro != nil && !slices.Contains(snippetOf(m.Rendered).calls, about.name) {
		cause = cause.inMacro(m, verdict)
	}
	cause.WarnedBy = lint
	return cause.withItem(about, m, verdict)
}

func changeCauses(added, removed []Message) []Cause {
	var causes []Cause
	for _, m := range added {
		if m.Code == FutureIncompatible {
			causes = append(causes, messageCause(m, true, Changed))
			continue
		}
		causes = append(causes, messageCause(m, false, Changed).withItem(itemOf(m.Code, m.Message, m.Rendered), m, Changed))
	}
	for _, m := range removed {
		cause := messageCause(m, m.Code == FutureIncompatible, Changed)
		cause.ID, cause.Title = causeID(Changed, cause.Reason, "gone", cause.ID), "gone: "+cause.Title
		cause.Suggestions = nil
		causes = append(causes, cause)
	}
	return foldItems(distinct(causes))
}

var reasonOrder = []Reason{
	ReasonOOM, ReasonTimeout, ReasonDisk, ReasonSandbox, ReasonICE, ReasonDependency, ReasonBuildScript,
	ReasonLinker, ReasonCompiler, ReasonLint, ReasonTest, ReasonCargo,
}

func compareReasons(a, b Reason) int {
	return slices.Index(reasonOrder, a) - slices.Index(reasonOrder, b)
}

func rank(causes []Cause) []Cause {
	slices.SortStableFunc(causes, func(a, b Cause) int { return compareReasons(a.Reason, b.Reason) })
	return foldItems(distinct(causes))
}

// distinct keeps the first of each cause, with the former ids of all.
func distinct(causes []Cause) []Cause {
	var kept []Cause
	places := map[string]int{}
	for _, c := range causes {
		if i, repeated := places[c.ID]; repeated {
			kept[i].addFormerIDs(c)
			continue
		}
		places[c.ID], kept = len(kept), append(kept, c)
	}
	return kept
}

func (c *Cause) addFormerIDs(other Cause) {
	c.FormerIDs = slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.FormerIDs, other.FormerIDs))))
}

// foldItems undoes the split by item where a subject lacks many names in the same way. One fault, such as an import
// that no longer resolves, is then behind them all.
func foldItems(causes []Cause) []Cause {
	const mostItems = 5
	splitFrom := func(c Cause) string {
		if c.Item == "" || c.ItemInStd || c.Reason == ReasonDependency || len(c.FormerIDs) != 1 {
			return ""
		}
		return c.FormerIDs[0]
	}
	items := map[string]int{}
	for _, c := range causes {
		items[splitFrom(c)]++
	}
	for i, c := range causes {
		if former := splitFrom(c); former != "" && items[former] > mostItems {
			causes[i].ID, causes[i].FormerIDs, causes[i].Title = former, nil, maskNames(c.Title)
		}
	}
	return distinct(causes)
}
