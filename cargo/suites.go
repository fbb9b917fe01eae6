package cargo

import (
	"slices"
	"strings"

	"cratequake/results"
)

func suiteOf(target results.Target) results.Unit {
	if target.Kind == kindLib || target.Kind == kindBin {
		return results.Unit{Target: target, Variant: results.UnitTests}
	}
	return results.Unit{Target: target}
}

// selector is the flag that picks a suite, and with it its namesakes in the other members.
func selector(suite results.Unit) string {
	switch {
	case suite.Variant == results.Documentation:
		return "--doc"
	case suite.Kind == kindLib:
		return "--lib"
	default:
		return "--" + suite.Kind + "=" + suite.Name
	}
}

// suite is one that a member declares.
type suite struct {
	results.Unit
	// wanted means that a plain `cargo test` runs it, and ready that what it needs was built.
	wanted, ready bool
}

func (c commands) suites(built []results.Unit) []suite {
	var suites []suite
	for _, m := range c.members() {
		for _, info := range m.Targets {
			target := m.target(info)
			if target.Kind == results.BuildScript {
				continue
			}
			suites = append(suites, suite{suiteOf(target), enabled(info.Test), slices.Contains(built, suiteOf(target))})
			if target.Kind == kindLib {
				docs := results.Unit{Target: target, Variant: results.Documentation}
				suites = append(suites, suite{docs, enabled(info.Doctest), slices.Contains(built, results.Unit{Target: target})})
			}
		}
	}
	return suites
}

func (c commands) test(selection []string, filters []string) []string {
	args := c.cargo("test", slices.Concat(c.scope(), selection, c.features(), []string{"--no-fail-fast"})...)
	if len(filters) == 0 {
		return args
	}
	return slices.Concat(args, []string{"--"}, filters)
}

// testSelected runs the suites that a selector picks. The members that are selected decide the features, and so
// which tests exist: it leaves out only those whose suite did not build, since cargo would then run none.
func (c commands) testSelected(suites []suite, picked string, filters []string) []string {
	selection := []string{picked}
	for _, s := range suites {
		if selector(s.Unit) == picked && !s.ready && c.only == nil && len(c.scope()) > 0 {
			selection = append(selection, "--exclude", s.Package)
		}
	}
	if skipped := c.adjusted.skipTests(picked); filters == nil && skipped != nil {
		filters = append([]string{"--exact"}, skipped...)
	}
	return c.test(selection, filters)
}

// tests runs all tests or, where some target did not build or some test is skipped, each suite that built.
func (c commands) tests(build results.Build) [][]string {
	if build.Compiled && len(c.adjusted.names(results.SkipTest)) == 0 {
		return [][]string{c.test(nil, nil)}
	}
	var lines [][]string
	suites, done := c.suites(build.Built), map[string]bool{}
	for _, s := range suites {
		if picked := selector(s.Unit); s.wanted && s.ready && !done[picked] {
			done[picked], lines = true, append(lines, c.testSelected(suites, picked, nil))
		}
	}
	return lines
}

// onlyTests runs the given tests and as few others as it can.
func (c commands) onlyTests(build results.Build, tests []results.TestRun) [][]string {
	var order []string
	names := map[string][]string{}
	for _, test := range tests {
		if c.only != nil && test.Suite.Package != c.only.Name {
			continue
		}
		picked := selector(test.Suite)
		if names[picked] == nil {
			order = append(order, picked)
		}
		names[picked] = append(names[picked], test.Name)
	}
	var lines [][]string
	for _, picked := range order {
		lines = append(lines, c.testSelected(c.suites(build.Built), picked, testFilters(picked, names[picked])))
	}
	return lines
}

// testFilters is nil where the whole suite has to run.
func testFilters(picked string, names []string) []string {
	// More names would not fit on a command line.
	const mostNames = 200
	odd := func(name string) bool { return name == "" || strings.HasPrefix(name, "-") }
	switch {
	case len(names) > mostNames || slices.ContainsFunc(names, odd):
		return nil
	case picked == "--doc":
		return docTestFilters(names)
	default:
		return append([]string{"--exact"}, names...)
	}
}
