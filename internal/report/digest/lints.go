package digest

import (
	"cmp"
	"slices"

	"cratequake/results"
)

// Lint counts the messages of one lint that came and went, both its warnings and the errors where it is denied.
type Lint struct {
	Name     string `json:"name"`
	Added    int    `json:"added"`
	Removed  int    `json:"removed"`
	Subjects int    `json:"subjects"`
	// Breaks counts those of the subjects that regressed because the lint is denied.
	Breaks int `json:"breaks,omitempty"`
	// Example is an added message if there is one, and else a removed one.
	Example LintExample `json:"example,omitzero"`
}

// LintExample is one message of a lint.
type LintExample struct {
	Subject  string `json:"subject"`
	Rendered string `json:"rendered"`
	Place    Place  `json:"place,omitzero"`
}

// LintName is the name under which a message is counted. It is empty for an error that no lint gives.
func LintName(m results.Message) string {
	if m.Level != results.Warning && !m.IsLint() {
		return ""
	}
	return cmp.Or(Clip(m.Code, 200), "(no lint name)")
}

// Lints counts a subject's lints, and gives no examples. The messages of a subject that was not compared prove nothing.
func (r Result) Lints() []Lint {
	if !r.Verdict.Compared() {
		return nil
	}
	var lints []Lint
	for i, m := range slices.Concat(r.Added, r.Removed) {
		name := LintName(m)
		if name == "" {
			continue
		}
		at := slices.IndexFunc(lints, func(l Lint) bool { return l.Name == name })
		if at < 0 {
			at, lints = len(lints), append(lints, Lint{Name: name, Subjects: 1})
		}
		if i >= len(r.Added) {
			lints[at].Removed++
			continue
		}
		lints[at].Added++
		if m.Level == results.Error && r.regressedBy(m.Code) {
			lints[at].Breaks = 1
		}
	}
	return lints
}

func (r Result) regressedBy(code string) bool {
	return r.Verdict == results.Regressed && slices.ContainsFunc(r.Causes(), func(c results.Cause) bool { return c.Code == code })
}

// plus adds one subject's count of the lint.
func (sum Lint) plus(own Lint, result Result) Lint {
	if sum.Subjects == 0 || sum.Added == 0 && own.Added > 0 {
		messages := slices.Concat(result.Added, result.Removed)
		m := messages[slices.IndexFunc(messages, func(m results.Message) bool { return LintName(m) == own.Name })]
		sum.Example = LintExample{result.Subject, Clip(cmp.Or(m.Rendered, m.Message), 4<<10), SourceOf(result).Place(m)}
	}
	return Lint{own.Name, sum.Added + own.Added, sum.Removed + own.Removed, sum.Subjects + 1, sum.Breaks + own.Breaks, sum.Example}
}
