package crater

import (
	"cmp"
	"slices"
	"strings"

	"cratequake/internal/text/decode"
	"cratequake/results"
)

// judge gives our result for a crate. Crater saw the exit statuses and a log may be cut, so its verdict stands:
// the logs add the messages and the causes.
func judge(item listed, logs [2]*buildLog) results.Result {
	if verdict, reason, found := item.uncompared(); found {
		result := results.Unbuilt(verdict, reason, plain(item.detail()))
		result.Start, result.End = item.Runs[0].side(), item.Runs[1].side()
		return result
	}
	builds := buildsOf(item, logs)
	var result results.Result
	switch item.Verdict {
	case regressed, fixed:
		result = judgeDifference(item, builds)
	default:
		result = judgeSameness(item, builds)
		if !logs[0].whole() || !logs[1].whole() {
			result.Added, result.Removed = []results.Message{}, []results.Message{}
		}
	}
	result.Start, result.End = item.Runs[0].side(), item.Runs[1].side()
	// Rendered messages do not say which target they came from.
	result.Targets, result.Uncompared, result.Detail = nil, nil, plain(item.detail())
	result.Added, result.Removed = slices.DeleteFunc(result.Added, isStandIn), slices.DeleteFunc(result.Removed, isStandIn)
	result.Reworded = slices.DeleteFunc(result.Reworded, func(m results.Message) bool { return isStandIn(m) || isStandIn(*m.Previous) })
	if result.Cause != nil && result.Cause.Reason == results.ReasonCargo && result.Cause.Rendered == "" {
		result.Reason, result.Cause.Reason, result.Cause.Title = "", "", "crater gives no reason, and no log shows one"
	}
	return result
}

func buildsOf(item listed, logs [2]*buildLog) (builds [2]results.Build) {
	for i, r := range item.Runs {
		if logs[i] != nil {
			builds[i] = parseLog(logs[i].lines, item.ownPackage())
		}
		builds[i].Side = r.side()
		builds[i].Compiled = builds[i].Outcome == results.Pass || r.outcome() == testFail
	}
	for i := range builds {
		build, other := &builds[i], builds[1-i]
		// Against a cut or missing log every message would look new. Those that may have foretold an error still serve.
		keepWarnings := logs[0].whole() && logs[1].whole() || build.Compiled && !other.Compiled
		build.Diagnostics = slices.DeleteFunc(build.Diagnostics, func(d results.Diagnostic) bool {
			if d.Message.Level == results.Warning {
				return !keepWarnings
			}
			return build.Compiled
		})
		if build.Compiled {
			build.Failures = nil
		} else {
			build.Diagnostics = append(build.Diagnostics, standIns(item.Runs[i], *build, item.ownPackage())...)
		}
	}
	return builds
}

func judgeDifference(item listed, builds [2]results.Build) results.Result {
	verdict, good, bad := results.Regressed, 0, 1
	if item.Verdict == fixed {
		verdict, good, bad = results.Fixed, 1, 0
	}
	result := results.Compare(builds[0], builds[1])
	inTests := item.Runs[bad].outcome() == testFail
	if result.Verdict == verdict && (!inTests || result.Reason == results.ReasonTest) {
		return result
	}
	// The logs do not show the difference by themselves, so compare with a good side that has no fault at all.
	plainly := builds
	plainly[good] = results.Build{Side: results.Side{Outcome: results.Pass}, Compiled: true}
	plainly[bad].Outcome, plainly[bad].Compiled, plainly[bad].Tests = results.Fail, inTests, nil
	plainly[bad].Diagnostics = slices.DeleteFunc(slices.Clone(builds[bad].Diagnostics), func(d results.Diagnostic) bool {
		return slices.ContainsFunc(builds[good].Diagnostics, func(old results.Diagnostic) bool {
			return isSameMessage(old.Message, d.Message)
		})
	})
	if inTests {
		for _, test := range failedTests(builds[bad], item.ownPackage()) {
			plainly[bad].Tests = append(plainly[bad].Tests, test)
			test.Passed = true
			plainly[good].Tests = append(plainly[good].Tests, test)
		}
	}
	blamed := results.Compare(plainly[0], plainly[1])
	result.Verdict, result.Reason, result.Cause, result.OtherCauses = verdict, blamed.Reason, blamed.Cause, blamed.OtherCauses
	return result
}

// isSameMessage allows for other words, since compilers reword their messages.
func isSameMessage(a, b results.Message) bool {
	samePlace := a.Line > 0 && a.Package == b.Package && a.File == b.File && a.Line == b.Line && a.Column == b.Column
	return !isStandIn(b) && (a.Rendered == b.Rendered || samePlace && a.Level == b.Level && a.Code != "" && a.Code == b.Code)
}

// failedTests falls back on a whole suite when the log names none.
func failedTests(build results.Build, own results.Target) []results.TestRun {
	if failed := slices.DeleteFunc(slices.Clone(build.Tests), func(t results.TestRun) bool { return t.Passed }); len(failed) > 0 {
		return failed
	}
	own.Kind, own.Name = "test", "suite"
	return []results.TestRun{{Suite: results.Unit{Target: own}}}
}

// judgeSameness leaves out what could make a difference of its own: crater found none.
func judgeSameness(item listed, builds [2]results.Build) results.Result {
	seen := results.Compare(builds[0], builds[1])
	if item.Verdict == buildFail {
		result := results.Compare(builds[1], builds[1])
		result.Verdict = results.Failing
		result.Added, result.Removed, result.Reworded = seen.Added, seen.Removed, seen.Reworded
		return result
	}
	for i := range builds {
		builds[i] = results.Build{Side: results.Side{Outcome: results.Pass}, Compiled: true, Diagnostics: builds[i].Diagnostics}
		builds[i].Diagnostics = slices.DeleteFunc(builds[i].Diagnostics, func(d results.Diagnostic) bool { return d.Message.Level != results.Warning })
	}
	result := results.Compare(builds[0], builds[1])
	if result.Tests = seen.Tests; item.Verdict == testFail {
		result.Reason = results.ReasonTest
	}
	return result
}

// ownPackage is the best guess at the package for what a log does not tie to one.
func (l listed) ownPackage() results.Target {
	return packageTarget(cmp.Or(l.subject.Name, l.Krate.Local, l.subject.String()), l.subject.Version, false)
}

const notInLog = "no log shows the message"

func isStandIn(m results.Message) bool { return m.Message == notInLog && m.Rendered == "" }

// standIns are messages for what crater's reason names and the log, cut or missing, does not show.
func standIns(r *run, build results.Build, own results.Target) []results.Diagnostic {
	shown := func(matches func(results.Diagnostic) bool) bool {
		return slices.ContainsFunc(build.Diagnostics, func(d results.Diagnostic) bool { return d.Message.Level != results.Warning && matches(d) })
	}
	var found []results.Diagnostic
	add := func(target results.Target, level results.Level, code string) {
		found = append(found, results.Diagnostic{Target: target, Message: results.Message{
			Level: level, Code: code, Message: notInLog, Package: target.Package, Version: target.Version, External: target.Dependency,
		}})
	}
	reason, list := r.reason()
	if reason == "ice" && !shown(func(d results.Diagnostic) bool { return d.Message.Level == results.ICE }) {
		add(own, results.ICE, "")
	}
	for _, item := range list {
		switch item = plain(item); reason {
		case "compiler-error":
			if !shown(func(d results.Diagnostic) bool {
				return d.Message.Code == item || d.Message.Code == "" && !errorCode.MatchString(item)
			}) {
				add(own, results.Error, item)
			}
		case "depends-on":
			dependency, released := dependencyNamed(item)
			failed := func(t results.Target) bool { return t.Package == dependency.Package || !released }
			if !shown(func(d results.Diagnostic) bool { return failed(d.Target) }) &&
				!slices.ContainsFunc(build.Failures, func(f results.Failure) bool { return failed(f.Target) }) {
				add(dependency, results.Error, "")
			}
		}
	}
	return found
}

// dependencyNamed reads one of crater's ids. Only that of a released crate holds the package's name.
func dependencyNamed(id string) (dependency results.Target, released bool) {
	kind, rest, _ := strings.Cut(id, "/")
	name, version, _ := strings.Cut(rest, "/")
	if kind == "gh" {
		repo, sha, _ := strings.Cut(version, "/")
		name, version = name+"/"+repo, sha
	}
	return packageTarget(plain(decode.Percent(name)), version, true), kind == "reg"
}
