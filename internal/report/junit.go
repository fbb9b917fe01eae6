package report

import (
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"io"
	"math"
	"strings"

	"cratequake/internal/files/fileio"
	"cratequake/internal/report/digest"
	"cratequake/results"
)

type junitCase struct {
	XMLName xml.Name      `xml:"testcase"`
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Time    string        `xml:"time,attr"`
	Failure *junitOutcome `xml:"failure"`
	Error   *junitOutcome `xml:"error"`
	Skipped *junitOutcome `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitOutcome struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr,omitempty"`
	Text    string `xml:",chardata"`
}

type junitProperty struct {
	Name  string `xml:"name,attr"`
	Value string `xml:"value,attr"`
}

type junitCounts struct {
	Name     string `xml:"name,attr"`
	Tests    int    `xml:"tests,attr"`
	Failures int    `xml:"failures,attr"`
	Errors   int    `xml:"errors,attr"`
	Time     string `xml:"time,attr"`
}

type junitSuite struct {
	junitCounts
	Skipped    int             `xml:"skipped,attr"`
	Properties []junitProperty `xml:"properties>property"`
}

// writeJUnit makes each subject a test case. The counts come before the cases, so those wait in a file.
func writeJUnit(ctx context.Context, w io.Writer, run *digest.Run) (err error) {
	cases, err := fileio.Nameless("")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cases.Close()) }()
	suite, err := writeJUnitCases(ctx, cases, run)
	if err != nil {
		return err
	}
	answer := run.Answer()
	suite.Properties = []junitProperty{
		{"start", run.Start.Name}, {"end", run.End.Name}, {"mode", run.Mode}, {"answer", answer.Headline + ". " + answer.Coverage},
	}
	for _, caveat := range answer.Caveats {
		suite.Properties = append(suite.Properties, junitProperty{"caveat", caveat})
	}
	type testsuites struct {
		junitCounts
		Suite junitSuite `xml:"testsuite"`
	}
	frame, err := xml.MarshalIndent(testsuites{suite.junitCounts, suite}, "", "  ")
	if err != nil {
		return err
	}
	const end = "\n  </testsuite>\n</testsuites>"
	head := xml.Header + strings.TrimSuffix(string(frame), end) + "\n"
	_, err = io.Copy(w, io.MultiReader(strings.NewReader(head), io.NewSectionReader(cases, 0, math.MaxInt64), strings.NewReader(end+"\n")))
	return err
}

func writeJUnitCases(ctx context.Context, w io.Writer, run *digest.Run) (junitSuite, error) {
	counts, took := junitSuite{}, 0.0
	encoder := xml.NewEncoder(w)
	encoder.Indent("    ", "  ")
	for r, err := range run.Subjects(ctx) {
		if err != nil {
			return counts, err
		}
		c := junitCase{Name: r.Subject, Class: run.Name, Time: seconds(r.Start.Seconds + r.End.Seconds)}
		why := string(r.Verdict) + ": " + cmp.Or(r.Note(), digest.Meaning(r.Verdict))
		switch r.Verdict {
		case results.Regressed:
			c.Failure = &junitOutcome{why, string(r.Reason), describeRegression(run, r)}
			counts.Failures++
		case results.Inconclusive, results.Broken:
			c.Error = &junitOutcome{why, string(r.Reason), r.Detail}
			counts.Errors++
		case results.Fixed, results.Changed:
			c.Output = why
		case results.Unchanged, results.Passed:
		default:
			c.Skipped = &junitOutcome{Message: why}
			counts.Skipped++
		}
		counts.Tests++
		took += r.Start.Seconds + r.End.Seconds
		if err := encoder.Encode(c); err != nil {
			return counts, err
		}
	}
	counts.Name, counts.Time = run.Name, seconds(took)
	return counts, nil
}

func describeRegression(run *digest.Run, r digest.Result) string {
	var parts []string
	for _, cause := range r.Causes() {
		parts = append(parts, strings.TrimRight(cmp.Or(cause.Rendered, cause.Title), "\n"))
		if cause.Remedy != "" {
			parts = append(parts, "It builds again after: "+cause.Remedy)
		}
	}
	if r.Tests != nil && len(r.Tests.NewlyFailing) > 0 {
		parts = append(parts, "Tests that newly fail: "+strings.Join(r.Tests.NewlyFailing, ", "))
	}
	return digest.Clip(strings.Join(parts, "\n\n"), 64<<10) + "\n\nTo reproduce: " + run.Reproduce(digest.SourceOf(r))
}
