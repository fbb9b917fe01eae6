package results

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
)

var (
	recordedHead  = regexp.MustCompile(`(?m)^(error|warning)(?:\[(E\d+)\])?: (.*)$`)
	recordedPlace = regexp.MustCompile(`--> (\S+):(\d+):(\d+)`)
	recordedLint  = regexp.MustCompile("`#\\[(?:warn|deny)\\((\\w+)\\)\\]`|#!\\[warn\\((\\w+)\\)\\]")
)

// recorded reads the messages of one file in testdata/messages.txtar, as if target had given them.
func recorded(name string, target Target) []Diagnostic {
	var text, lint string
	for _, file := range must(txtar.ParseFile("testdata/messages.txtar")).Files {
		if file.Name == name {
			text = string(file.Data)
		}
	}
	// Rustc names a lint only the first time.
	if match := recordedLint.FindStringSubmatch(text); match != nil {
		lint = cmp.Or(match[1:]...)
	}
	var all []Diagnostic
	for heads := recordedHead.FindAllStringIndex(text, -1); len(heads) > 0; heads = heads[:len(heads)-1] {
		rendered := text[heads[len(heads)-1][0]:]
		text = strings.TrimSuffix(text, rendered)
		head := recordedHead.FindStringSubmatch(rendered)
		d := said(target, Level(head[1]), cmp.Or(head[2], lint), 0, head[3])
		if place := recordedPlace.FindStringSubmatch(rendered); place != nil {
			d.Message.Line, d.Message.Column = must(strconv.Atoi(place[2])), must(strconv.Atoi(place[3]))
		}
		d.Message.Rendered = rendered
		all = append(all, d)
	}
	return all
}

// recordedResult is the result for a subject written as NAME, dep:NAME for the error in a dependency, or quiet:NAME for a start
// side without warnings. A closing @GOOD..BAD or @GOOD..BAD#COMMIT is its bisection.
func recordedResult(t *testing.T, subject string) Result {
	name, bisected, _ := strings.Cut(subject, "@")
	how, name, prefixed := strings.Cut(name, ":")
	if !prefixed {
		how, name = "", how
	}
	own := Target{Package: name, Version: "0.1.0", Kind: "lib", Name: "lib"}
	faulty := own
	faulty.Dependency = how == "dep"
	start := Build{Side: Side{Outcome: Pass}, Compiled: true, Built: []Unit{{Target: own}}}
	if how == "" {
		start.Diagnostics = recorded(name+".start", own)
	}
	end := Build{Side: Side{Outcome: Fail}, Diagnostics: recorded(name, faulty)}
	if len(end.Diagnostics) == 0 {
		t.Fatalf("no messages are recorded for %s", name)
	}
	result := Compare(start, end)
	result.Subject = subject
	if span, commit, _ := strings.Cut(bisected, "#"); span != "" {
		good, bad, _ := strings.Cut(span, "..")
		result.Cause.Bisection = &Bisection{LastGood: good, FirstBad: bad, Commit: commit}
	}
	return result
}

func changesOf(t *testing.T, subjects ...string) []Change {
	g := grouping{experiment: Experiment{Start: Toolchain{Name: "1.79.0"}, End: Toolchain{Name: "1.95.0"}}}
	for _, subject := range subjects {
		g.add(recordedResult(t, subject))
	}
	return g.changes()
}

func TestGroupingByChange(t *testing.T) {
	// Each case lists its groups. It is run with its subjects in that order and in the reverse.
	for name, groups := range map[string][]string{
		"new methods and a lint that became an error": {"pop-result pop-arguments", "multiple multiple-usize", "dyn-allowed dep:dyn-warned"},
		"without the start side's warnings":           {"quiet:pop-result quiet:pop-arguments", "quiet:multiple dep:multiple-usize"},
		"a dependency shows only the call":            {"dep:pop-result pop-later", "mismatch"},
		"two dependencies show only the call":         {"dep:pop-result dep:pop-result-2"},
		"a subject with two changes joins neither":    {"both pop-arguments", "both multiple-usize"},
		"generic wording":                             {"mismatch", "mismatch-2", "mismatch-3", "vec", "vec-2"},
		"an old method of the standard library":       {"push", "push-2"},
		"a telling type":                              {"box dep:box-2", "vec", "type-id dep:type-id-2", "address"},
		"the same code with another type":             {"dyn-allowed dyn-warned", "other-conflict"},
		"a crate and its dependents":                  {"mismatch dep:mismatch", "dep:mismatch-2"},
		"particular wording":                          {"fragment dep:fragment-2"},
		"a renamed method":                            {"renamed renamed-2 dep:renamed-in-trait two-renamed", "two-renamed"},
		"a name that everything has":                  {"no-new", "no-new-2"},
		"one fault that loses many names":             {"many-names"},
		"features":                                    {"feature dep:feature", "feature-2", "feature-removed"},
		"derives that went together":                  {"derives dep:derive"},
		"one lint":                                    {"cfg cfg-2"},
		"other first bad releases":                    {"box@1.79.0..1.80.1 box", "box-2@1.85.1..1.86.0"},
		"other first bad nightlies":                   {"box@nightly-2024-05-01..nightly-2024-05-02", "box-2@nightly-2024-05-08..nightly-2024-05-09"},
		"ranges that overlap":                         {"box@1.79.0..1.80.1 box-2@1.79.0..1.85.1"},
		"the same release proves nothing alone":       {"multiple@1.86.0..1.87.0", "dyn-allowed@1.86.0..1.87.0", "mismatch@1.86.0..1.87.0"},
		"the same release and wording":                {"mismatch@1.86.0..1.87.0 mismatch-2@1.86.0..1.87.0", "mismatch-3@1.86.0..1.87.0"},
		"the same wide range and wording":             {"mismatch@1.80.1..1.87.0", "mismatch-2@1.80.1..1.87.0"},
		"the same merge":                              {"mismatch@a..b#b multiple@a..b#b pop-result@a..b#b", "vec@b..c#c"},
	} {
		t.Run(name, func(t *testing.T) {
			var subjects, want []string
			for _, group := range groups {
				members := strings.Fields(group)
				want = append(want, strings.Join(slices.Sorted(slices.Values(members)), " "))
				subjects = append(subjects, slices.DeleteFunc(members, func(s string) bool { return slices.Contains(subjects, s) })...)
			}
			slices.Sort(want)
			for range 2 {
				var got []string
				ids := map[string]bool{}
				for _, change := range changesOf(t, subjects...) {
					got, ids[change.ID] = append(got, strings.Join(slices.Sorted(slices.Values(change.Subjects)), " ")), true
				}
				if slices.Sort(got); !slices.Equal(got, want) || len(ids) != len(got) {
					t.Errorf("got %q with %d ids, want %q", got, len(ids), want)
				}
				slices.Reverse(subjects)
			}
		})
	}
}

func TestTitlesKeepTheUsefulWord(t *testing.T) {
	for subject, want := range map[string]string{
		"renamed":            "E0599: no method named `tick` found for struct `_` in the current scope",
		"no-new":             "E0599: no function or associated item named `new` found for struct `_` in the current scope",
		"quiet:multiple":     "E0308: mismatched types, in a call of the standard library's `is_multiple_of`",
		"dep:multiple-usize": "multiple-usize 0.1.0: E0308: mismatched types, in a call of the standard library's `is_multiple_of`",
		"feature":            "E0635: unknown feature `stdsimd`",
		"feature-removed":    "E0557: feature has been removed, at `box_syntax`",
		"library":            "could not find native static library `quake`, perhaps an -L flag is missing?",
		"many-names":         "E0425: cannot find value `_` in this scope",
	} {
		if got := recordedResult(t, subject).Cause.Title; got != want {
			t.Errorf("the cause of %s is %q, want %q", subject, got, want)
		}
	}
	for subjects, want := range map[string]string{
		"dep:pop-result pop-arguments": "calls of `pop_if` now resolve to the standard library",
		"box box-2":                    "E0282: type annotations needed for `Box<_>`",
		"type-id type-id-2":            "E0512: cannot transmute between types of different sizes, or dependently-sized types, at `TypeId`",
		"derives":                      "cannot find derive macro `RustcEncodable` in this scope; likewise `RustcDecodable`",
		"dyn-warned": "E0119: conflicting implementations of trait `Tag` for type `(dyn Send + Unpin + 'static)` " +
			"(was the lint `order_dependent_trait_objects`)",
	} {
		if got := changesOf(t, strings.Fields(subjects)...)[0].Title; got != want {
			t.Errorf("the change of %s is %q, want %q", subjects, got, want)
		}
	}
}

func TestSplitCausesKeepTheirFormerIDs(t *testing.T) {
	generic := recordedResult(t, "mismatch").Cause
	// The first release gave this id to every such error in a subject's own code.
	if generic.ID != "148365e2677a" || generic.FormerIDs != nil {
		t.Errorf("got %s, formerly %s", generic.ID, generic.FormerIDs)
	}
	causes := recordedResult(t, "both").Causes()
	if len(causes) != 2 {
		t.Fatalf("got %+v", causes)
	}
	for _, cause := range causes {
		if cause.ID == generic.ID || !slices.Equal(cause.FormerIDs, []string{generic.ID}) {
			t.Errorf("got %s, formerly %s", cause.ID, cause.FormerIDs)
		}
	}
}

func TestAChangeKeepsItsIDAsItGrows(t *testing.T) {
	alone, grown := changesOf(t, "pop-result")[0], changesOf(t, "dep:pop-result-2", "pop-arguments", "pop-result")[0]
	if alone.ID != alone.Causes[0] || alone.LongID != grown.ID || len(grown.Causes) != 4 {
		t.Errorf("got %s (%s), and then %s with %s", alone.ID, alone.LongID, grown.ID, grown.Causes)
	}
}

func TestDownloadsOutrankCounts(t *testing.T) {
	var g grouping
	for _, subject := range []string{"box", "box-2", "dep:box", "fragment", "fragment-2"} {
		result := recordedResult(t, subject)
		result.Downloads = map[string]int64{"fragment": 10, "fragment-2": 500, "box": 300}[subject]
		g.add(result)
	}
	if first := g.changes()[0]; first.Downloads != 510 || !slices.Equal(first.Subjects, []string{"fragment-2", "fragment"}) {
		t.Errorf("got %+v", first.Group)
	}
}

func TestAnEverydayNameTellsInAPatch(t *testing.T) {
	g := grouping{experiment: Experiment{Start: Toolchain{Name: "stable"}, End: Toolchain{Name: "stable+patch=mylib=./"}}}
	for _, subject := range []string{"no-new", "no-new-2", "dep:no-new-2"} {
		g.add(recordedResult(t, subject))
	}
	if changes := g.changes(); len(changes) != 1 || !strings.Contains(changes[0].Title, "`new`") {
		t.Errorf("got %+v", changes)
	}
}

func TestAMissingTraitItemGoesWithItsFormerName(t *testing.T) {
	own := Target{Package: "demo", Version: "0.1.0", Kind: "lib", Name: "demo"}
	lacks := func(line int, names string) Diagnostic {
		return said(own, Error, missingItems, line, "not all trait items implemented, missing: "+names)
	}
	stray := said(own, Error, strayMethod, 3, "method `tick` is not a member of trait `Clock`")
	for want, errors := range map[string][]Diagnostic{
		"tick tick":         {lacks(2, "`advance`"), stray},
		"advance tick":      {lacks(2, "`advance`, `reset`"), stray, stray},
		"reset tick tick":   {lacks(1, "`reset`"), lacks(2, "`advance`"), stray},
		"tick tick another": {lacks(2, "`advance`"), stray, lacks(9, "`another`")},
	} {
		start := Build{Side: Side{Outcome: Pass}, Compiled: true, Built: []Unit{{Target: own}}}
		var items []string
		for _, cause := range Compare(start, Build{Side: Side{Outcome: Fail}, Diagnostics: errors}).Causes() {
			items = append(items, cause.Item)
		}
		if got := strings.Join(items, " "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestMissingDerivesAndTheirConsequencesAreOneChange(t *testing.T) {
	var errors []Diagnostic
	for _, e := range []struct {
		line             int
		code, text, more string
	}{
		{1, "", "cannot find derive macro `RustcDecodable` in this scope", ""},
		{5, "E0277", "the trait bound `Own: Decodable` is not satisfied", ""},
		{7, "", "cannot find derive macro `RustcEncodable` in this scope", ""},
		{7, "", "cannot find derive macro `RustcDecodable` in this scope", ""},
		{9, "E0599", "the method `encode` exists for struct `Vec<Own>`, but its trait bounds were not satisfied", "doesn't satisfy `Own: Encodable`"},
		{11, "E0631", "the trait bound `Own: Send` is not satisfied", ""},
		{13, "", "cannot find derive macro `Unrelated` in this scope", ""},
	} {
		d := said(library, Error, e.code, e.line, e.text)
		d.Message.Rendered = "error: " + e.text + "\n" + e.more
		errors = append(errors, d)
	}
	var g grouping
	g.add(Compare(building(Pass, []Target{library}), building(Fail, nil, errors...)))
	changes := g.changes()
	isIt := func(c Change) bool {
		return len(c.Causes) == 4 && strings.Contains(c.Title, "cannot find derive macro `Rustc")
	}
	if len(changes) != 3 || !slices.ContainsFunc(changes, isIt) {
		t.Errorf("got %+v", changes)
	}
}

func TestNoticesAboutTheFutureAreGroupedByWhatTheyQuote(t *testing.T) {
	var g grouping
	for i, n := range []struct{ name, quoted string }{
		{"numbers", "  warning: macro `vec` is private\n"},
		{"words", "  warning: macro `format` is private\n"},
		{"queries", "  warning: this function depends on never type fallback being `()`\n  warning: macro `vec` is private\n"},
		{"silent", ""}, {"silent", ""}, {"mute", ""},
	} {
		d := said(Target{Package: n.name, Version: "1.0.0", Dependency: true}, Warning, FutureIncompatible, 0, "will be rejected")
		d.Message.Rendered = "warning: " + n.name + " 1.0.0 will be rejected\n" + n.quoted
		result := Compare(building(Pass, []Target{library}), building(Pass, []Target{library}, d))
		result.Subject = n.name + strconv.Itoa(i)
		g.add(result)
	}
	var got []string
	for _, change := range g.changes() {
		got = append(got, strings.Join(slices.Sorted(slices.Values(change.Subjects)), " "))
	}
	slices.Sort(got)
	if want := []string{"mute5", "numbers0 words1", "queries2", "silent3 silent4"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
