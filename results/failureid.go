package results

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
)

// failureID covers what failed, and also what was built, since a further loss need not come with an error of its own.
func (s *survey) failureID() string {
	if s.Outcome != Fail || s.Limit != "" {
		return ""
	}
	var facts []string
	for _, f := range s.faults() {
		facts = append(facts, fmt.Sprintln("fault", f.target, f.identity()))
	}
	for _, test := range s.Tests {
		if !test.Passed {
			facts = append(facts, fmt.Sprintln("test", test.Suite, test.Name, test.Cut))
		}
	}
	if len(facts) == 0 {
		return ""
	}
	for unit := range s.built {
		if unit.decidesVerdict() {
			facts = append(facts, fmt.Sprintln("built", unit))
		}
	}
	slices.Sort(facts)
	sum := sha256.Sum256([]byte(strings.Join(slices.Compact(facts), "")))
	return fmt.Sprintf("%x", sum[:12])
}

// identity outlasts a rewording of an error that has a code and a place. Without a place, only the whole text tells two apart.
func (f fault) identity() string {
	switch m := f.message; {
	case m == nil:
		return hexadecimal.ReplaceAllString(f.failure.Title, "")
	case m.File == "":
		return hexadecimal.ReplaceAllString(cmp.Or(m.Rendered, m.Message), "")
	default:
		return fmt.Sprintln(m.Level, cmp.Or(m.Code, m.Message), m.File, m.Line)
	}
}
