package cargo

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"cratequake/results"
	"cratequake/sandbox"
)

const doctestCompilerPath = workPath + "/.cargo/rustdoc"

// doctestCompiler stands in for rustdoc, since cargo cannot compile doctests without running them. The flag is unstable,
// and allowing it in cargo's own environment would change how dependencies build.
const doctestCompiler = "#!/bin/sh\nRUSTC_BOOTSTRAP=1 exec rustdoc -Zunstable-options --no-run \"$@\"\n"

// compileDoctests compiles those of the libraries that were built. It runs none.
func (c *compilation) compileDoctests(ctx context.Context, p pass, container sandbox.Command) error {
	var built []results.Unit
	for _, unit := range c.output.built {
		if unit.Variant == p.libraries {
			built = append(built, results.Unit{Target: unit.Target})
		}
	}
	var lines [][]string
	var wanted []results.Unit
	for _, part := range p.parts {
		suites := slices.DeleteFunc(part.suites(built), func(s suite) bool { return s.Variant != results.Documentation })
		before := len(wanted)
		for i, s := range suites {
			// With --doc, cargo ignores `doctest = false`.
			suites[i].ready = s.ready && s.wanted
			if suites[i].ready {
				wanted = append(wanted, s.Unit)
			}
		}
		if len(wanted) > before {
			lines = append(lines, append([]string{"env", "CARGO_BUILD_RUSTDOC=" + doctestCompilerPath}, part.testSelected(suites, "--doc", nil)...))
		}
	}
	if len(lines) == 0 {
		return nil
	}
	output, exit, err := c.runSuites(ctx, container, lines, c.log)
	if exit.Code != 0 && (exit.Limit != "" || statusFault(exit.Code) != nil) {
		c.exit = exit
	}
	tests := output.finish(exit.Code == 0)
	for _, suite := range wanted {
		if !slices.ContainsFunc(tests, func(test results.TestRun) bool { return test.Suite == suite }) {
			name := labelled(suite, p.label).FullName()
			c.leftOut = append(c.leftOut, results.Uncompared{Kind: "suite", Name: name, Why: "rustdoc stopped before its doctests"})
		}
	}
	for _, test := range tests {
		test.Unrun, test.Error = true, doctestError(test, p.seen)
		// Only a nightly, or a release with unstable flags allowed, asks a compile_fail test for its error's code.
		test.Passed = test.Passed || strings.Contains(test.Output, "Some expected error codes were not found")
		test.Suite = labelled(test.Suite, p.label)
		c.doctests = append(c.doctests, test)
	}
	return err
}

var (
	printedError = regexp.MustCompile(`(?m)^error(?:\[(E\d{4})\])?: (.+)$`)
	doctestPlace = regexp.MustCompile(`^(.+?) - .*\(line (\d+)\)$`)
)

// doctestError reads the first error of a doctest that did not compile. Rustdoc gives it only as text.
// The place is the doctest's own, since releases count the lines within one differently.
func doctestError(test results.TestRun, seen string) *results.Message {
	printed, place := printedError.FindStringSubmatch(test.Output), doctestPlace.FindStringSubmatch(test.Name)
	if test.Passed || printed == nil || place == nil {
		return nil
	}
	line, _ := strconv.Atoi(place[2])
	rendered, _, _ := strings.Cut(test.Output[strings.Index(test.Output, printed[0]):], "\nerror: aborting due to")
	return &results.Message{
		Level: results.Error, Code: printed[1], Message: printed[2], Rendered: cmp.Or(rendered, printed[0]), File: place[1], Line: line,
		Package: test.Suite.Package, Version: test.Suite.Version, Seen: seen,
	}
}
