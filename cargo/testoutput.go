package cargo

import (
	"cmp"
	"path"
	"regexp"
	"strings"

	"cratequake/internal/buildlog/logcap"
	"cratequake/results"
)

var (
	suiteStarts    = regexp.MustCompile(`^ +Running (?:.*\()?([^\s()]+)\)?$`)
	testsBegin     = regexp.MustCompile(`^running \d+ tests?$`)
	docTestsStart  = regexp.MustCompile(`^ +Doc-tests (\S+)$`)
	testLine       = regexp.MustCompile(`^test (.+?) \.\.\. ?(.*)$`)
	testManner     = regexp.MustCompile(` - (should panic|compile fail|compile)$`)
	capturedOutput = regexp.MustCompile(`^---- (.+) stdout ----$`)
	stackOverflow  = regexp.MustCompile(`^thread '(.+)'(?: \(\d+\))? has overflowed its stack`)
	suiteFailed    = regexp.MustCompile(`^error: (doc)?test failed, to rerun`)
	docTestName    = regexp.MustCompile(`^(.+?) - (?:(\S+) .*)?\(line \d+\)$`)
)

const longestTestOutput = 4 << 10

// testOutput reads what `cargo test` and libtest print, merged into one stream.
type testOutput struct {
	locked *Locked
	log    *logcap.Log
	// failuresNamed means that cargo says after each suite whether it failed.
	failuresNamed bool
	executables   map[string]results.Unit
	suites        []*suiteRun
	// Running out of room for what tests print costs only that text.
	forTests, forOutput budget
}

type suiteRun struct {
	unit  results.Unit
	tests []*results.TestRun
	named map[string]*results.TestRun
	// running is a test whose line has no outcome yet, and captured one whose output is being shown.
	running  string
	captured *results.TestRun
	listing  bool
	// began means that libtest runs the suite, and summed that it got to the end.
	began, summed bool
	failed        bool
	ignored       bool
	tail          *logcap.Log
}

func newTestOutput(locked *Locked, log *logcap.Log, failuresNamed bool) *testOutput {
	log.Advice = logAdvice
	return &testOutput{
		locked: locked, log: log, failuresNamed: failuresNamed, executables: map[string]results.Unit{},
		forTests: budgetFor(log), forOutput: budgetFor(log),
	}
}

func (o *testOutput) line(text string) {
	if e, ok := parseEvent(text); ok && (e.PackageID != "" || e.Reason == "build-finished") {
		if e.Reason == artifactEvent && e.Executable != "" && o.forTests.spend(len(text)) {
			owner, _ := o.locked.owner(e)
			o.executables[path.Base(e.Executable)] = e.unit(owner)
		} else if e.Message != nil && e.Message.level() == results.Error {
			o.log.Add(shortenPaths(e.Message.Rendered), false, true)
		}
		return
	}
	o.log.Add(text, false, strings.HasPrefix(text, "error") || strings.HasSuffix(text, "FAILED") || strings.Contains(text, " panicked at "))
	if o.forTests.exceeded {
		return
	}
	text = logcap.Shorten(text, longestTestOutput)
	if unit, starts := o.suiteStartedBy(text); starts {
		o.forTests.spend(4 * longestTestOutput)
		o.suites = append(o.suites, &suiteRun{unit: unit, named: map[string]*results.TestRun{}, tail: logcap.New(longestTestOutput)})
	} else if len(o.suites) > 0 {
		suite := o.suites[len(o.suites)-1]
		before := len(suite.tests)
		suite.line(text, &o.forOutput)
		for _, test := range suite.tests[before:] {
			o.forTests.spend(len(test.Name))
		}
	}
}

// suiteStartedBy knows only our own suites, so a test that runs cargo itself does not mislead it.
func (o *testOutput) suiteStartedBy(text string) (results.Unit, bool) {
	if match := suiteStarts.FindStringSubmatch(text); match != nil {
		unit, known := o.executables[path.Base(match[1])]
		return unit, known
	}
	if match := docTestsStart.FindStringSubmatch(text); match != nil {
		for _, m := range o.locked.metadata.Members {
			for _, info := range m.Targets {
				if target := m.target(info); target.Kind == kindLib && target.Name == strings.ReplaceAll(match[1], "-", "_") {
					return results.Unit{Target: target, Variant: results.Documentation}, true
				}
			}
		}
	}
	return results.Unit{}, false
}

func (s *suiteRun) line(text string, forOutput *budget) {
	s.tail.Add(text, false, false)
	if match := capturedOutput.FindStringSubmatch(text); match != nil {
		s.captured = s.record(match[1], false)
		return
	}
	switch {
	case text == "failures:":
		s.captured, s.listing = nil, true
	case s.captured != nil:
		if len(s.captured.Output) < longestTestOutput && forOutput.spend(len(text)) {
			s.captured.Output += text + "\n"
		}
	case testsBegin.MatchString(text):
		s.began = true
	case strings.HasPrefix(text, "test result: "):
		s.summed, s.listing = true, false
		// A test's own output can swallow the end of its line. The list of failures has had its say by now.
		if s.running != "" && s.named[s.running] == nil {
			s.record(s.running, true)
		}
		s.running = ""
	case s.listing && strings.HasPrefix(text, "    "):
		s.record(strings.TrimSpace(text), false)
	case suiteFailed.MatchString(text):
		s.failed = true
	default:
		s.progress(text)
	}
}

func (s *suiteRun) progress(text string) {
	if match := stackOverflow.FindStringSubmatch(text); match != nil && match[1] != "main" {
		s.running = match[1]
	}
	match := testLine.FindStringSubmatch(text)
	if match == nil {
		return
	}
	if s.running != "" && s.named[s.running] == nil {
		s.record(s.running, true)
	}
	// Doc tests come in several batches, each with a summary.
	s.running, s.summed = "", false
	switch name, outcome := testManner.ReplaceAllString(match[1], ""), match[2]; {
	case outcome == "ok":
		s.record(name, true)
	case strings.HasPrefix(outcome, "FAILED"):
		s.record(name, false)
	case strings.HasPrefix(outcome, "ignored"):
		s.ignored = true
	case !strings.HasPrefix(outcome, "bench:"):
		s.running = name
	}
}

// record lets a failure outrank a pass.
func (s *suiteRun) record(name string, passed bool) *results.TestRun {
	name = clip(name, longestMessage)
	test := s.named[name]
	if test == nil {
		test = &results.TestRun{Suite: s.unit, Name: name, Passed: passed}
		s.named[name], s.tests = test, append(s.tests, test)
	}
	test.Passed = test.Passed && passed
	return test
}

func (o *testOutput) finish(allPassed bool) []results.TestRun {
	var tests []results.TestRun
	if o.forTests.exceeded && len(o.suites) > 0 {
		o.log.Add("cratequake: there are more tests than can be compared; raise --max-log-size", true, true)
		// Its outcome was not read, which is no failure.
		o.suites[len(o.suites)-1].running = ""
	}
	for _, suite := range o.suites {
		// A test that ends its process never gets an outcome, so the exit status stands for it.
		if suite.running != "" {
			test := suite.record(suite.running, allPassed)
			test.Cut = !suite.summed
			if !allPassed {
				test.Output = suite.tail.String()
			}
		}
		anyFailed := false
		for _, test := range suite.tests {
			test.Passed = test.Passed || allPassed
			test.Output = clip(strings.TrimSpace(test.Output), longestTestOutput)
			anyFailed = anyFailed || !test.Passed
			tests = append(tests, *test)
		}
		// A suite stands for itself too, since a crash, or a harness of its own, names no test.
		whole := results.TestRun{Suite: suite.unit, Passed: allPassed || !suite.failed || (suite.summed && anyFailed)}
		whole.Cut = suite.began && !suite.summed && !o.forTests.exceeded
		if !whole.Passed {
			whole.Output = clip(suite.tail.String(), longestTestOutput)
		}
		if allPassed || suite.summed || o.failuresNamed {
			tests = append(tests, whole)
		}
	}
	return tests
}

// docTestFilters picks one word of each name, because rustdoc splits its filters at spaces.
func docTestFilters(names []string) []string {
	var filters []string
	for _, name := range names {
		match := docTestName.FindStringSubmatch(name)
		if match == nil {
			return nil
		}
		filters = append(filters, cmp.Or(match[2], match[1]))
	}
	return filters
}
