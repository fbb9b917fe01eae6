package report_test

import (
	"encoding/csv"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"cratequake/internal/report"
	"cratequake/results"
)

func TestCSV(t *testing.T) {
	rows, err := csv.NewReader(strings.NewReader(mixedRun(t).text(report.CSV))).ReadAll()
	if err != nil || len(rows) != 13 {
		t.Fatalf("%d rows, %v", len(rows), err)
	}
	mustContain(t, strings.Join(rows[3], ","), "waiting,,pending,,not-run,not-run")
	mustContain(t, strings.Join(rows[4], ","), "octo/app#main,"+commit+",regressed,dependency,pass,fail,4.000,2.000,1,0,0,true,", remedy)
	if detail := rows[10][slices.Index(rows[0], "detail")]; !strings.HasPrefix(detail, "'=cmd|' /c calc'!A1;'=1+1") {
		t.Errorf("a formula is left in %q", detail)
	}
}

func TestJUnit(t *testing.T) {
	type outcome struct {
		Text string `xml:",chardata"`
	}
	var suites struct {
		Suite struct {
			Tests    int `xml:"tests,attr"`
			Failures int `xml:"failures,attr"`
			Errors   int `xml:"errors,attr"`
			Skipped  int `xml:"skipped,attr"`
			Cases    []struct {
				Name    string   `xml:"name,attr"`
				Failure *outcome `xml:"failure"`
				Error   *outcome `xml:"error"`
				Skipped *outcome `xml:"skipped"`
			} `xml:"testcase"`
		} `xml:"testsuite"`
	}
	r := mixedRun(t)
	r.check(xml.Unmarshal([]byte(r.text(report.JUnit)), &suites))
	got := map[string][]string{}
	for _, c := range suites.Suite.Cases {
		for kind, present := range map[string]*outcome{"failure": c.Failure, "error": c.Error, "skipped": c.Skipped} {
			if present != nil {
				got[kind] = append(got[kind], c.Name)
			}
		}
	}
	want := map[string][]string{
		"failure": {"clock", "octo/app#main", hostileSubject}, "error": {"octo/gone", "huge"}, "skipped": {"waiting", "hopeless", "left-out"},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatal(diff)
	}
	if s := suites.Suite; s.Tests != 12 || len(s.Cases) != 12 || s.Failures != 3 || s.Errors != 2 || s.Skipped != 3 {
		t.Errorf("the counts are wrong: %+v", s)
	}
	mustContain(t, suites.Suite.Cases[3].Failure.Text, timeError, remedy, "cratequake check")
}

func TestSARIF(t *testing.T) {
	type artifact struct{ URI, URIBaseID string }
	var log struct {
		Version string
		Runs    [1]struct {
			Tool struct {
				Driver struct{ Rules []struct{ ID string } }
			}
			Invocations        [1]struct{ ExecutionSuccessful bool }
			OriginalURIBaseIDs map[string]artifact
			Results            []struct {
				RuleID, Level string
				Message       struct{ Text string }
				Locations     [1]struct {
					PhysicalLocation struct {
						ArtifactLocation artifact
						Region           struct{ StartLine int }
					}
				}
			}
		}
	}
	refused := results.Build{Side: results.Side{Outcome: results.Fail}, Failures: []results.Failure{{Reason: results.ReasonCargo, Title: "no"}}}
	r := newRun(t, experiment(), append(mixedRecords(), compared("/srv/ws[manifest-path=a/Cargo.toml]", "", passing(), refused))...)
	r.check(json.Unmarshal([]byte(r.text(report.SARIF)), &log))
	run := log.Runs[0]
	if log.Version != "2.1.0" || run.Invocations[0].ExecutionSuccessful {
		t.Errorf("a partial run gave %+v", log)
	}
	var found []string
	for _, result := range run.Results {
		at := result.Locations[0].PhysicalLocation
		address := run.OriginalURIBaseIDs[at.ArtifactLocation.URIBaseID].URI + at.ArtifactLocation.URI
		if _, err := url.Parse(address); err != nil || strings.ContainsAny(address, " <#") {
			t.Errorf("%q is no URI: %v", address, err)
		}
		if !slices.Contains(run.Tool.Driver.Rules, struct{ ID string }{result.RuleID}) || strings.Contains(result.Message.Text, "](") {
			t.Errorf("no rule, or a link, in %+v", result)
		}
		found = append(found, fmt.Sprintf("%s %s %s:%d", result.Level, result.RuleID, address, at.Region.StartLine))
	}
	mustContain(t, strings.Join(found, "\n"),
		"error E0282 https://github.com/octo/app/blob/"+commit+"/Cargo.toml:1",
		"warning dead_code https://gitlab.com/group/tool/-/blob/"+commit+"/src/lib.rs:3",
		"error cargo file:///srv/ws/a/Cargo.toml:1")
	if len(found) != 7 {
		t.Errorf("got %d results: %q", len(found), found)
	}
}

func TestStages(t *testing.T) {
	record := compared("clock", "2.0.0", passing(), failingInTime())
	lines := strings.Split(newRun(t, experiment(), record).text(report.Stages), "\n")
	want := `{"experiment":"trial","subject":"clock","side":"start","stage":"check","number":2,"started":"2026-05-20T12:00:01Z",` +
		`"ended":"2026-05-20T12:00:05Z","seconds":4,"complete":true,"level":"info","message":"","stdout":"","stderr":"    Checking demo on start\n"}`
	if len(lines) != 4 || lines[1] != want {
		t.Fatalf("got %q", lines)
	}
	mustContain(t, lines[2], `"level":"error"`, `"stdout":"error[E0282]`)

	imported := experiment()
	imported.Imported = true
	mustContain(t, newRun(t, imported, record).text(report.Stages), `"started":null,"ended":null,"seconds":null`)
}
