package triage

import (
	"fmt"
	"slices"

	"cratequake/internal/check"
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
	return found && slices.ContainsFunc(other.Added, func(m results.Message) bool { return check.SamePlace(m, focus) })
}

// leadWith puts the wanted cause first, and tells whether the result has it. Nil stands for whichever is first.
// Ids can differ between two pairs of toolchains, as when only one start side warns, so a former id counts too.
func leadWith(result results.Result, wanted *results.Cause) (results.Result, bool) {
	if wanted == nil {
		return result, true
	}
	causes := result.Causes()
	at := slices.IndexFunc(causes, func(c results.Cause) bool { return c.ID == wanted.ID })
	if at < 0 {
		at = slices.IndexFunc(causes, func(c results.Cause) bool {
			return slices.Contains(c.FormerIDs, wanted.ID) || slices.Contains(wanted.FormerIDs, c.ID)
		})
	}
	if at < 0 {
		return result, false
	}
	result.Cause, result.Reason = new(causes[at]), causes[at].Reason
	result.OtherCauses = slices.Delete(causes, at, at+1)
	return result, true
}

func lacksCause(wanted *results.Cause) error {
	return fmt.Errorf("the subject regresses, but no longer with %q; if its source has changed, run the experiment again", wanted.Title)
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
