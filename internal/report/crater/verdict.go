package crater

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"cratequake/results"
)

// crateResult is one element of results.json.
type crateResult struct {
	Name    string  `json:"name"`
	URL     string  `json:"url"`
	Krate   krate   `json:"krate"`
	Verdict string  `json:"res"`
	Runs    [2]*run `json:"runs"`
}

// run is one toolchain's part in it.
type run struct {
	// Result is an outcome, and for a failure a colon and a reason.
	Result string `json:"res"`
	// Log is the relative address of the folder that holds log.txt.
	Log string `json:"log"`
}

// Crater's verdicts. The last eight are also the outcomes of a run.
const (
	regressed         = "regressed"
	fixed             = "fixed"
	spuriousRegressed = "spurious-regressed"
	spuriousFixed     = "spurious-fixed"
	unknown           = "unknown"
	skipped           = "skipped"
	errored           = "error"
	broken            = "broken"
	prepareFail       = "prepare-fail"
	buildFail         = "build-fail"
	testFail          = "test-fail"
	testSkipped       = "test-skipped"
	testPass          = "test-pass"
)

var verdicts = []string{
	regressed, fixed, spuriousRegressed, spuriousFixed, unknown, skipped, errored, broken, prepareFail,
	buildFail, testFail, testSkipped, testPass,
}

// spurious are the reasons that say nothing about the compiler.
var spurious = map[string]results.Reason{
	"oom": results.ReasonOOM, "timeout": results.ReasonTimeout, "no-space": results.ReasonDisk,
	"docker": results.ReasonSandbox, "network-access": results.ReasonSandbox,
	"compiler-diagnostic-change": results.ReasonTest,
}

var brokenBecause = map[string]results.Reason{
	"cargo-toml": results.ReasonManifest, "broken-deps": results.ReasonResolve, "yanked": results.ReasonResolve,
	"missing-deps": results.ReasonResolve, "invalid-cargo-lock": results.ReasonResolve,
}

func (r *run) outcome() string {
	outcome, _, _ := strings.Cut(r.String(), ":")
	return outcome
}

// reason splits a reason such as depends-on(a, b) into its name and its list.
func (r *run) reason() (name string, list []string) {
	_, reason, _ := strings.Cut(r.String(), ":")
	name, rest, _ := strings.Cut(reason, "(")
	return name, strings.FieldsFunc(rest, func(c rune) bool { return c == ',' || c == ' ' || c == ')' })
}

func (r *run) side() results.Side {
	switch r.outcome() {
	case testPass, testSkipped:
		return results.Side{Outcome: results.Pass}
	case buildFail, testFail:
		return results.Side{Outcome: results.Fail}
	}
	return results.Side{Outcome: results.NotRun}
}

func (r *run) String() string {
	if r == nil {
		return "no result"
	}
	return r.Result
}

// uncompared gives the verdict for a crate whose two runs say nothing about the toolchains.
func (c crateResult) uncompared() (verdict results.Verdict, reason results.Reason, found bool) {
	startReason, _ := c.Runs[0].reason()
	endReason, _ := c.Runs[1].reason()
	accident := cmp.Or(spurious[endReason], spurious[startReason])
	switch {
	case c.Verdict == skipped:
		return results.Skipped, "", true
	case c.Verdict == broken || c.Verdict == prepareFail && accident == "":
		return results.Broken, cmp.Or(brokenBecause[endReason], brokenBecause[startReason], results.ReasonSource), true
	case c.Verdict == errored:
		return results.Inconclusive, results.ReasonSandbox, true
	case accident != "" || !slices.Contains([]string{regressed, fixed, buildFail, testFail, testSkipped, testPass}, c.Verdict):
		return results.Inconclusive, accident, true
	}
	return "", "", false
}

// translate gives crater's verdict for one of our results, and each run's; that of a side that did not run is empty.
func translate(record results.Record, m mode) (verdict string, runs [2]string) {
	r := record.Result
	if verdict, runs, found := originalOf(r); found {
		return verdict, runs
	}
	runs = [2]string{runOf(record, m, results.StartSide), runOf(record, m, results.EndSide)}
	switch r.Verdict {
	case results.Regressed:
		return regressed, runs
	case results.Fixed:
		return fixed, runs
	case results.Skipped:
		return skipped, [2]string{}
	case results.Broken:
		because := map[results.Reason]string{results.ReasonManifest: "cargo-toml", results.ReasonResolve: "broken-deps"}
		both := broken + ":" + cmp.Or(because[r.Reason], unknown)
		return broken, [2]string{both, both}
	case results.Flaky, results.Inconclusive:
		switch {
		case r.Start.Outcome == results.Pass && r.End.Outcome == results.Fail:
			return spuriousRegressed, runs
		case r.Start.Outcome == results.Fail && r.End.Outcome == results.Pass:
			return spuriousFixed, runs
		case r.Verdict == results.Flaky:
			return spuriousRegressed, runs
		}
		return errored, [2]string{cmp.Or(runs[0], errored), cmp.Or(runs[1], errored)}
	}
	outcome, _, _ := strings.Cut(runs[1], ":")
	return cmp.Or(outcome, unknown), runs
}

func runOf(record results.Record, m mode, side string) string {
	r := record.Result
	outcome, messages := r.End.Outcome, r.Added
	if side == results.StartSide {
		outcome, messages = r.Start.Outcome, r.Removed
	}
	switch {
	case outcome == results.Pass && m.ours == "build":
		return testSkipped
	case outcome == results.Pass:
		return testPass
	case outcome != results.Fail:
		return ""
	}
	var causes []results.Cause
	var reason results.Reason
	if blames(r, side) {
		causes, reason = r.Causes(), r.Reason
	}
	// A subject that fails in two ways has the start side's cause and then the end side's.
	if r.Verdict == results.Failing && len(r.OtherCauses) > 0 {
		own := *r.Cause
		if side == results.EndSide {
			own = r.OtherCauses[0]
		}
		causes, reason = []results.Cause{own}, own.Reason
	}
	// The causes of a change are its warnings.
	if r.Verdict == results.Changed {
		causes = nil
	}
	if m.ours == "test" && failedOnlyInTests(r, side, reason) {
		return testFail + ":" + reasonOf(reason, nil, nil)
	}
	return buildFail + ":" + reasonOf(reason, causes, messages)
}

// blames tells whether a result's reason and causes hold for a side that failed.
func blames(r results.Result, side string) bool {
	switch {
	case r.Verdict == results.Regressed || r.Verdict == results.Fixed:
		return (side == results.StartSide) == (r.Verdict == results.Fixed)
	case side == results.EndSide || r.End.Outcome != results.Fail:
		return true
	}
	// They hold for both sides where the end side has no error of its own.
	return !slices.ContainsFunc(r.Added, func(m results.Message) bool { return m.Level != results.Warning })
}

// failedOnlyInTests tells whether a side that failed had built everything.
func failedOnlyInTests(r results.Result, side string, reason results.Reason) bool {
	if reason == results.ReasonTest {
		return true
	}
	return len(r.Targets) > 0 && !slices.ContainsFunc(r.Targets, func(t results.TargetOutcome) bool {
		return side == results.StartSide && t.Start != results.Pass || side == results.EndSide && t.End != results.Pass
	}) && (reason == "" || reason == results.ReasonOOM || reason == results.ReasonTimeout)
}

// reasonOf follows crater's order: a crash, then dependencies, then the codes of the crate's own errors.
func reasonOf(reason results.Reason, causes []results.Cause, messages []results.Message) string {
	switch reason {
	case results.ReasonOOM, results.ReasonTimeout, results.ReasonICE:
		return string(reason)
	case results.ReasonDisk:
		return "no-space"
	case results.ReasonSandbox:
		return "docker"
	}
	var dependencies, codes []string
	for _, cause := range causes {
		if cause.Reason == results.ReasonDependency {
			dependencies = append(dependencies, krate{Registry: &registryCrate{cause.Package, cause.Version}}.spelled().id)
		} else if cause.Code != "" {
			codes = append(codes, cause.Code)
		}
	}
	for _, m := range messages {
		if m.Level == results.Error && m.Code != "" && !m.External {
			codes = append(codes, m.Code)
		}
	}
	list := func(items []string) string {
		slices.Sort(items)
		return "(" + strings.Join(slices.Compact(items), ", ") + ")"
	}
	switch {
	case len(dependencies) > 0:
		return "depends-on" + list(dependencies)
	case len(codes) > 0:
		return "compiler-error" + list(codes)
	}
	return unknown
}

// detail keeps crater's own words in an imported result.
func (c crateResult) detail() string {
	return fmt.Sprintf("crater: %s (start %s; end %s)", c.Verdict, c.Runs[0], c.Runs[1])
}

var importedDetail = regexp.MustCompile(`^crater: ([a-z-]+) \(start (.*); end (.*)\)$`)

// originalOf reads them back, so that exporting an imported run loses nothing.
func originalOf(r results.Result) (verdict string, runs [2]string, found bool) {
	match := importedDetail.FindStringSubmatch(r.Detail)
	if match == nil || !slices.Contains(verdicts, match[1]) {
		return "", runs, false
	}
	for i, result := range match[2:] {
		if result != (*run)(nil).String() {
			runs[i] = result
		}
	}
	return match[1], runs, true
}
