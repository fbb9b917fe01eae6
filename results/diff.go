package results

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// sighting is one message with every target that repeated it.
type sighting struct {
	Message
	targets []Target
}

func compareMessages(a, b Message) int {
	return cmp.Or(
		cmp.Compare(a.Package, b.Package), cmp.Compare(a.Version, b.Version), cmp.Compare(a.File, b.File),
		cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column), cmp.Compare(a.Level, b.Level),
		cmp.Compare(a.Code, b.Code), cmp.Compare(a.Message, b.Message),
	)
}

func compareDiagnostics(a, b Diagnostic) int {
	return cmp.Or(
		compareMessages(a.Message, b.Message), cmp.Compare(a.Message.Rendered, b.Message.Rendered),
		cmp.Compare(a.Target.Kind, b.Target.Kind), cmp.Compare(a.Target.Name, b.Target.Name),
	)
}

func (s *survey) sightings() []sighting {
	var all []sighting
	for _, d := range s.Diagnostics {
		if n := len(all); n > 0 && compareMessages(all[n-1].Message, d.Message) == 0 {
			all[n-1].targets = append(all[n-1].targets, d.Target)
			continue
		}
		all = append(all, sighting{d.Message, []Target{d.Target}})
	}
	return all
}

var errorCode = regexp.MustCompile(`^E\d{4}$`)

// IsLint tells whether a lint gave the message, so that an attribute could silence it.
func (m Message) IsLint() bool { return m.Code != "" && !errorCode.MatchString(m.Code) }

type place struct {
	pkg, file string
	line      int
}

func (m Message) place() place { return place{m.Package, m.File, m.Line} }

type matchKey struct {
	place
	level      Level
	code, text string
}

// matchers pair messages from the strictest likeness to the loosest, so that the order on a line does not mislead.
var matchers = []func(Message) (matchKey, bool){
	func(m Message) (matchKey, bool) { return matchKey{m.place(), m.Level, m.Code, m.Message}, true },
	func(m Message) (matchKey, bool) { return matchKey{m.place(), m.Level, m.Code, ""}, true },
	func(m Message) (matchKey, bool) { return matchKey{m.place(), m.Level, "", m.Message}, true },
	func(m Message) (matchKey, bool) { return matchKey{m.place(), m.Level, "", ""}, m.IsLint() },
}

// diff fills in the result's added, removed and reworded messages.
func (r *Result) diff(start, end *survey) {
	before, after := start.sightings(), end.sightings()
	for _, keyOf := range matchers {
		before, after = r.pair(before, after, keyOf)
	}
	r.Removed = append(r.Removed, missedBy(end, start, before)...)
	r.Added = append(r.Added, missedBy(start, end, after)...)
	warnings := forewarningsOf(start, end)
	for i, m := range r.Added {
		r.Added[i].WasWarning = warnings.foretold(m)
	}
	slices.SortFunc(r.Reworded, compareMessages)
}

// pair matches messages with equal keys, records those that differ in wording, and returns the rest.
func (r *Result) pair(before, after []sighting, keyOf func(Message) (matchKey, bool)) (onlyBefore, onlyAfter []sighting) {
	waiting := map[matchKey][]int{}
	for i, s := range before {
		if key, ok := keyOf(s.Message); ok {
			waiting[key] = append(waiting[key], i)
		}
	}
	paired := make([]bool, len(before))
	for _, s := range after {
		key, ok := keyOf(s.Message)
		if !ok || len(waiting[key]) == 0 {
			onlyAfter = append(onlyAfter, s)
			continue
		}
		i := waiting[key][0]
		waiting[key], paired[i] = waiting[key][1:], true
		if old := before[i].Message; old.Message != s.Message.Message || old.Code != s.Code {
			s.Previous = &old
			r.Reworded = append(r.Reworded, s.Message)
		}
	}
	for i, s := range before {
		if !paired[i] {
			onlyBefore = append(onlyBefore, s)
		}
	}
	return onlyBefore, onlyAfter
}

// missedBy keeps the messages of the speaking side that the silent side got far enough to give.
func missedBy(silent, speaking *survey, unmatched []sighting) []Message {
	var missed []Message
	for _, s := range unmatched {
		if slices.ContainsFunc(s.targets, func(t Target) bool { return silent.reached(t, s.Level, speaking) }) {
			missed = append(missed, s.Message)
		}
	}
	return missed
}

func (s *survey) reached(target Target, level Level, other *survey) bool {
	switch {
	case s.WarningsCut && level == Warning:
		return false
	case s.Compiled || level == ICE:
		return true
	case level == Error:
		return len(s.errors[target]) > 0 || s.builtMoreOf(target, other)
	case other.builtMoreOf(target, s):
		return false
	case len(s.errors[target]) == 0:
		return len(s.variants[target]) > 0
	}
	// Most lints run after the passes that give errors, so only the same errors show that both got equally far.
	return slices.EqualFunc(distinctErrors(s.errors[target]), distinctErrors(other.errors[target]), sameError)
}

func sameError(a, b Message) bool { return a.place() == b.place() && a.Code == b.Code }

func distinctErrors(sorted []Message) []Message {
	return slices.CompactFunc(slices.Clone(sorted), sameError)
}

type messageIndex map[place][]Message

func (s *survey) messagesByPlace() messageIndex {
	index := messageIndex{}
	for _, d := range s.Diagnostics {
		index[d.Message.place()] = append(index[d.Message.place()], d.Message)
	}
	return index
}

// foretold tells whether the error is known to have been a warning.
func (w forewarnings) foretold(m Message) bool {
	_, found := w.byPlace.foretelling(m)
	return found && !w.capped
}

// foretelling finds the warning that announced an error. An unrelated warning on the same line does not count.
func (index messageIndex) foretelling(m Message) (Message, bool) {
	if m.Level != Error || m.File == "" {
		return Message{}, false
	}
	here := index[m.place()]
	wasError := slices.ContainsFunc(here, func(old Message) bool { return old.Level != Warning })
	for _, old := range here {
		same := (old.Code == m.Code && m.Code != "") || old.Message == m.Message
		if old.Level == Warning && (same || !wasError && announcesError(old)) {
			return old, true
		}
	}
	return Message{}, false
}

// announcesError leaves out the warnings about a later edition, since a new compiler does not change a crate's edition.
func announcesError(warning Message) bool {
	for line := range strings.Lines(warning.Rendered) {
		if strings.Contains(line, "hard error") && !strings.Contains(line, "current edition") {
			return true
		}
	}
	return false
}
