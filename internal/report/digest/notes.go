package digest

import (
	"slices"
	"strings"

	"cratequake/results"
)

// Note is one line on why a subject got its verdict, or nothing.
func (r Result) Note() string {
	switch {
	case r.Cause == nil || r.Verdict == results.Flaky && r.Detail != "":
		return Clip(cleanLine(OneLine(r.Detail)), 300)
	case r.Verdict == results.Unchanged:
		return "fails in part on both sides: " + r.Cause.Title
	}
	return r.Cause.Title
}

// OneLine sums up a detail. Of the source that cargo quotes in a manifest's error, it keeps only the place.
func OneLine(detail string) string {
	words, quote, found := strings.Cut(detail, "--> ")
	if !found || !strings.HasSuffix(strings.TrimRight(words, " "), "\n") {
		return strings.ReplaceAll(detail, "\n", " ")
	}
	place, _, _ := strings.Cut(quote, "\n")
	return strings.ReplaceAll(strings.TrimSpace(words), "\n", "; ") + ", at " + place
}

// RepeatsCause tells whether a result's detail says no more than the message of its cause.
func RepeatsCause(r results.Result) bool {
	rest, found := strings.CutPrefix(r.Detail, "start fails: ")
	return found && r.Cause != nil && r.Cause.Rendered != "" && !strings.Contains(rest, "; ")
}

// SharedFailure says what fails on both sides of a subject that was compared all the same. It is empty for any other.
func SharedFailure(r results.Result) string {
	if !r.Verdict.Compared() || r.Start.Outcome != results.Fail || r.End.Outcome != results.Fail {
		return ""
	}
	var names []string
	for _, target := range r.Targets {
		if target.Start != results.Pass && target.End != results.Pass {
			names = append(names, "`"+target.Target+"`")
		}
	}
	names = slices.Compact(names)
	which := "The "
	if r.Verdict != results.Regressed && r.Verdict != results.Fixed {
		which = "Only the "
	}
	const rest = " The verdict is about the other targets."
	switch {
	case len(names) == 1:
		return which + "target " + names[0] + " does not build, on either side." + rest
	case len(names) > 1:
		return which + "targets " + Some(names, 3) + " do not build, on either side." + rest
	case r.Tests != nil && len(r.Tests.NewlyFailing)+len(r.Tests.NewlyPassing) == 0:
		return "Tests fail on both sides, and no test changed its outcome."
	case r.Tests != nil:
		return "Tests fail on each side. The verdict is about those whose outcome changed."
	}
	return "Something fails on each side. The verdict is about the difference between them."
}
