package crater

import (
	"regexp"
	"slices"
	"strings"

	"cratequake/results"
)

var (
	suiteStart = regexp.MustCompile(`^ +(?:Running (?:unittests )?(?:(\S+\.rs) )?\(?\S*/(?:deps|examples)/(\w+)-[0-9a-f]{16}\)?|Doc-tests (\S+))$`)
	testCount  = regexp.MustCompile(`^running \d+ tests?$`)
	testLine   = regexp.MustCompile(`^test (.+?)(?: - should panic| - compile fail| - compile)? \.\.\. (ok|FAILED)$`)
	testOutput = regexp.MustCompile(`^---- (.+) stdout ----$`)
	testRerun  = regexp.MustCompile(`^error: (?:doc)?test failed`)
)

// startsTests finds where the compiling ends. After it, what looks like a message is a test's output.
func startsTests(line results.Line) bool { return startsSuite(line.Text) || startsReport(line) }

func startsSuite(text string) bool {
	return (strings.HasPrefix(text, "     Running ") || strings.HasPrefix(text, "   Doc-tests ")) && suiteStart.MatchString(text)
}

func startsReport(line results.Line) bool {
	return !line.Stderr && strings.HasPrefix(line.Text, "running ") && testCount.MatchString(line.Text)
}

// parseTests pairs the suites that cargo announces on stderr, in order, with the reports on stdout.
func parseTests(lines []results.Line, packages *packageIndex) []results.TestRun {
	own, _ := packages.member("")
	var suites []results.Unit
	var reports [][]string
	var lastFailed bool
	for _, line := range lines {
		switch {
		case startsSuite(line.Text):
			match := suiteStart.FindStringSubmatch(line.Text)
			suites, lastFailed = append(suites, suiteOf(own, match[1], match[2], match[3])), false
		case testRerun.MatchString(line.Text):
			lastFailed = true
		case startsReport(line):
			reports = append(reports, nil)
		case len(reports) > 0 && !line.Stderr && !isCraterLine(line.Text):
			reports[len(reports)-1] = append(reports[len(reports)-1], line.Text)
		}
	}
	if len(suites) == 0 && len(reports) > 0 {
		suites = append(suites, results.Unit{Target: own, Variant: results.UnitTests})
	}
	tests := make([][]results.TestRun, len(suites))
	for i, report := range reports {
		// Doc tests come last, and can print several reports.
		i = min(i, len(suites)-1)
		tests[i] = append(tests[i], parseReport(report, suites[i])...)
	}
	for i, suite := range suites {
		// Crater's cargo stops at the first suite that fails. One that names no failed test has crashed.
		explained := slices.ContainsFunc(tests[i], func(t results.TestRun) bool { return !t.Passed })
		tests[i] = append(tests[i], results.TestRun{Suite: suite, Passed: i < len(suites)-1 || !lastFailed || explained})
	}
	return slices.Concat(tests...)
}

func suiteOf(own results.Target, source, binary, documented string) results.Unit {
	suite := results.Unit{Target: own}
	suite.Name = binary + documented
	switch {
	case documented != "":
		suite.Variant = results.Documentation
	case strings.HasPrefix(source, "tests/"):
		suite.Kind = "test"
	case strings.HasSuffix(source, "/main.rs") || strings.Contains(source, "/bin/"):
		suite.Kind, suite.Variant = "bin", results.UnitTests
	default:
		suite.Variant = results.UnitTests
	}
	return suite
}

func parseReport(lines []string, suite results.Unit) []results.TestRun {
	const longestOutput = 40
	var tests []results.TestRun
	outputs := map[string][]string{}
	var speaking string
	for _, line := range lines {
		if match := testOutput.FindStringSubmatch(line); match != nil {
			speaking = match[1]
		} else if line == "failures:" {
			speaking = ""
		} else if speaking != "" {
			if len(outputs[speaking]) < longestOutput {
				outputs[speaking] = append(outputs[speaking], line)
			}
		} else if match := testLine.FindStringSubmatch(line); match != nil {
			tests = append(tests, results.TestRun{Suite: suite, Name: match[1], Passed: match[2] == "ok"})
		}
	}
	for i, test := range tests {
		tests[i].Output = excerpt(strings.TrimSpace(strings.Join(outputs[test.Name], "\n")))
	}
	return tests
}
