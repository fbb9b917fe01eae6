package triage

import (
	"slices"

	"cratequake/results"
)

// sameFault tells whether a result shows the regression that is being followed. Other compilers word it
// differently, so an error with the same code at the same place counts too.
func sameFault(followed, other results.Result) bool {
	if other.Verdict != results.Regressed {
		return false
	}
	if hasCause(other, followed.Cause.ID) {
		return true
	}
	focus, found := focusOf(followed)
	return found && slices.ContainsFunc(other.Added, func(m results.Message) bool {
		return m.Level == focus.Level && m.Code == focus.Code && m.Package == focus.Package && m.File == focus.File && m.Line == focus.Line
	})
}

func hasCause(result results.Result, id string) bool {
	return slices.ContainsFunc(result.Causes(), func(c results.Cause) bool { return c.ID == id })
}

// focusOf finds the message behind a regression's first cause, if that has a place.
func focusOf(result results.Result) (results.Message, bool) {
	for _, m := range result.Added {
		if m.Rendered == result.Cause.Rendered && m.File != "" {
			return m, true
		}
	}
	return results.Message{}, false
}

// describe says in a few words what a result was.
func describe(result results.Result) string {
	switch {
	case result.Detail != "":
		return string(result.Verdict) + ": " + result.Detail
	case result.Cause != nil:
		return string(result.Verdict) + ": " + result.Cause.Title
	default:
		return string(result.Verdict)
	}
}

// announce tells the user how the regression that is being followed was adjusted.
func announce(result results.Result, notice func(string)) {
	for _, adjustment := range result.Adjustments {
		notice("adjusted on both sides: " + adjustment.Detail)
	}
}
