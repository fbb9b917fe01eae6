package report

import (
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"io"
	"strconv"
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
	tests, failures, errors, skipped int
	seconds                          float64
}

// writeJUnit makes each subject a test case. The counts come before the cases, so those wait in a file.
func writeJUnit(ctx context.Context, w io.Writer, run *digest.Run) (err error) {
	cases, err := fileio.Nameless("")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cases.Close()) }()
	counts, err := writeJUnitCases(ctx, cases, run)
	if err != nil {
		return err
	}
	if _, err := cases.Seek(0, io.SeekStart); err != nil {
		return err
	}
	head, err := junitHead(run, counts)
	if err != nil {
		return err
	}
	_, err = io.Copy(w, io.MultiReader(strings.NewReader(head), cases, strings.NewReader("\n  </testsuite>\n</testsuites>\n")))
	return err
}

func junitHead(run *digest.Run, counts junitCounts) (string, error) {
	attribute := func(name, value string) xml.Attr { return xml.Attr{Name: xml.Name{Local: name}, Value: value} }
	element := func(name string, attributes ...xml.Attr) xml.StartElement {
		return xml.StartElement{Name: xml.Name{Local: name}, Attr: attributes}
	}
	totals := []xml.Attr{
		attribute("name", run.Name), attribute("tests", strconv.Itoa(counts.tests)),
		attribute("failures", strconv.Itoa(counts.failures)), attribute("errors", strconv.Itoa(counts.errors)),
		attribute("time", seconds(counts.seconds)),
	}
	answer := run.Answer()
	properties := struct {
		List []junitProperty `xml:"property"`
	}{[]junitProperty{
		{"start", run.Start.Name}, {"end", run.End.Name}, {"mode", run.Mode}, {"answer", answer.Headline + ". " + answer.Coverage},
	}}
	for _, caveat := range answer.Caveats {
		properties.List = append(properties.List, junitProperty{"caveat", caveat})
	}
	var head strings.Builder
	encoder := xml.NewEncoder(&head)
	encoder.Indent("", "  ")
	err := errors.Join(
		encoder.EncodeToken(element("testsuites", totals...)),
		encoder.EncodeToken(element("testsuite", append(totals, attribute("skipped", strconv.Itoa(counts.skipped)))...)),
		encoder.EncodeElement(properties, element("properties")),
	)
	return xml.Header + head.String() + "\n", err
}

func writeJUnitCases(ctx context.Context, w io.Writer, run *digest.Run) (junitCounts, error) {
	var counts junitCounts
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
			counts.failures++
		case results.Inconclusive, results.Broken:
			c.Error = &junitOutcome{why, string(r.Reason), r.Detail}
			counts.errors++
		case results.Fixed, results.Changed:
			c.Output = why
		case results.Unchanged, results.Passed:
		default:
			c.Skipped = &junitOutcome{Message: why}
			counts.skipped++
		}
		counts.tests++
		counts.seconds += r.Start.Seconds + r.End.Seconds
		if err := encoder.Encode(c); err != nil {
			return counts, err
		}
	}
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
