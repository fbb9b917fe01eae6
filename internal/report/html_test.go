package report_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"cratequake/internal/report"
	"cratequake/results"
)

func (r run) fileURL() string {
	r.Helper()
	return (&url.URL{Scheme: "file", Path: r.write(report.HTML, r.TempDir())}).String()
}

func (r run) serve() string {
	r.Helper()
	dir := r.TempDir()
	r.write(report.HTML, filepath.Join(dir, "some", "prefix"))
	server := httptest.NewServer(http.FileServer(http.Dir(dir)))
	r.Cleanup(server.Close)
	return server.URL + "/some/prefix/"
}

func TestHTML(t *testing.T) {
	browser := openBrowser(t)
	for name, test := range map[string]func(tab){
		"from a folder":          func(b tab) { clickToALog(b, mixedRun(b.T).fileURL()) },
		"from a server":          func(b tab) { clickToALog(b, mixedRun(b.T).serve()) },
		"gaps":                   readTheGaps,
		"search":                 searchFromTheKeyboard,
		"messages":               messagesSideBySide,
		"links and hostile text": followEveryLink,
		"many messages":          unfoldManyMessages,
		"large run":              browseALargeRun,
		"imported run":           browseAnImportedRun,
		"rewritten report":       loseAFile,
		"lints":                  readALint,
		"shared failures":        readWhatFailsOnBothSides,
		"not compared":           listWhatWasNotCompared,
		"cures":                  readCures,
		"rollup":                 readARollup,
		"slowdowns":              readASlowdown,
		"sample and baseline":    readTheLimits,
		"search for causes":      searchForCauses,
		"errors in a log":        stepThroughErrors,
		"the way back":           goBack,
		"missing files":          loseSingleFiles,
		"hanging files":          waitForFiles,
		"phone":                  readOnAPhone,
		"contrast":               measureContrast,
	} {
		t.Run(name, func(t *testing.T) {
			b := tab{t, browser.ctx}
			b.do(chromedp.EmulateViewport(1280, 900))
			test(b)
		})
	}
}

func clickToALog(b tab, address string) {
	b.open(address)
	b.expect("3 subjects regressed so far", "7 of 12 subjects compared", "not finished", "out of memory (1)",
		"try#abc", "+patch=x=https://example.com/x.git=a/b", "rustc 1.79.0", remedy, "dead_code")
	b.click("time 0.3.34: E0282")
	b.expect("Affected subjects", timeError[:len(timeError)-1], "Confirmed by a clean build", remedy,
		"cratequake check 'octo/app#"+commit+"'", "Regression from 1.79.0 to try#abc")
	b.click("Copy as Markdown")
	b.expect("Copied")
	b.click("clock")
	b.expect("Timeline", "lib demo", "end: check", "cratequake check clock@2.0.0")
	b.click("End log")
	b.expect("Checking demo on end", "fetched clock", "error[E0282]")
	b.click("First error")
	b.await(`document.querySelector(".target")?.textContent.startsWith("error[E0282]") ?? false`)
	b.open(evaluate[string](b, "location.href"))
	b.expect("Checking demo on end")
	b.click("start: stable")
	b.expect("Checking demo on start")
}

func readTheGaps(b tab) {
	address := mixedRun(b.T).fileURL()
	b.open(address)
	b.expect("2 subjects were compared in part", "time 0.3.34 does not build on start", "raise --memory")
	b.click("adjusted")
	b.expect("2 subjects\n", "Adjusted: lints are capped at warn")
	b.open(address + "#/subject/" + url.PathEscape("octo/app#main"))
	b.expect("Parts that were not compared", "builds on neither side: no display", "Adjusted on both sides", "lints are capped at warn")
	b.click("Summary")
	b.expect("regressed so far")
	b.click("compared in part")
	b.expect("2 subjects\n", "Left out: member gui")
}

func searchFromTheKeyboard(b tab) {
	b.open(mixedRun(b.T).fileURL())
	b.expect("regressed")
	b.search("OCTO e0282")
	b.expect("“OCTO e0282”")
	b.expect("1 subject", "octo/app#main")
	b.press(kb.Enter)
	b.await(`document.activeElement.tagName === "A"`)
	b.press(kb.Enter)
	b.expect("Timeline", "octo/app#main")
	b.search("no-such-name")
	b.expect("No subject matches.")
	b.click("Warnings")
	b.expect("unused_imports")
	b.click("dead_code")
	b.expect("2 subjects", "octo/noisy", "gitlab.com/group/tool")
	b.open(evaluate[string](b, "location.href.split('#')[0]") + "#/subjects?lint=dead_code")
	b.expect("2 subjects\n", "octo/noisy")
	b.search("waiting")
	b.expect("No subject matches.")
	b.click("lint dead_code")
	b.expect("1 subject\n", "waiting")
}

func messagesSideBySide(b tab) {
	b.open(mixedRun(b.T).fileURL() + "#/subject/octo/noisy")
	b.expect("Reworded", "unused import", "never used")
	left := func(text string) float64 {
		return evaluate[float64](b, fmt.Sprintf(
			`[...document.querySelectorAll(".message")].find((m) => m.textContent.includes(%q)).getBoundingClientRect().left`, text))
	}
	if left("unused import") >= left("never used") || left("old words") >= left("new words") {
		b.Error("the start side's messages are not left of the end side's")
	}
}

func unfoldManyMessages(b tab) {
	end := failing(library, diagnostic(results.Error, "E0308", "mismatched types", 999))
	start, tests := passing(), results.Unit{Target: results.Target{Package: "demo", Kind: "test", Name: "it"}}
	start.Built, end.Built = append(start.Built, tests), []results.Unit{tests}
	for line := range 400 {
		end.Diagnostics = append(end.Diagnostics, results.Diagnostic{Message: diagnostic(results.Warning, "noise", "odd", line+1), Target: tests.Target})
	}
	b.open(newRun(b.T, experiment(), compared("noisy", "1.0.0", start, end)).fileURL() + "#/subject/noisy")
	b.expect("Show more (295 left)", "error: mismatched types", "leaves out 101 more")
	b.click("Show more")
	b.expect("Show more (245 left)")
}

func followEveryLink(b tab) {
	e := experiment()
	e.Start, e.PullRequest = results.Toolchain{Name: hostile, Version: hostile}, hostile
	b.do(chromedp.EmulateViewport(360, 740))
	b.open(newRun(b.T, e, mixedRecords()...).fileURL())
	b.expect("regressed")
	var titles, outside []string
	for _, v := range b.crawl() {
		if strings.HasPrefix(v.Title, "Not found") || strings.HasPrefix(v.Title, "Error") || v.Injected || v.TooWide ||
			strings.Contains(v.Text, "hunter2") || strings.Contains(v.Text, "undefined") || strings.Contains(v.Text, "[object") {
			b.Errorf("%+v", v)
		}
		if strings.HasPrefix(v.Title, "Log of "+hostileSubject) {
			mustContain(b, v.Text, `</script><img src=x onerror="window.hacked=1">`)
		}
		titles, outside = append(titles, v.Title), append(outside, v.Outside...)
	}
	for _, record := range mixedRecords() {
		if want := record.Result.Subject + " · trial · cratequake"; !slices.Contains(titles, want) {
			b.Errorf("no link leads to %q", want)
		}
	}
	mustContain(b, strings.Join(titles, "\n"), "Log of "+hostileSubject)
	mustContain(b, strings.Join(outside, "\n"), "https://github.com/octo/noisy/blob/"+commit+"/src/lib.rs#L3")
	for _, address := range outside {
		if u, err := url.Parse(address); err != nil || u.Scheme != "https" {
			b.Errorf("a link leads to %q", address)
		}
	}
	if evaluate[bool](b, `(() => { try { document.createElement("p").innerHTML = "<b>"; return true } catch { return false } })()`) {
		b.Error("the page's policy lets strings be parsed as HTML")
	}
}

func browseALargeRun(b tab) {
	const subjects = 10_000
	address := largeRun(b.T, subjects).fileURL()
	b.open(address + "#/subjects")
	b.expect("The first 100 subjects")
	b.click("Show more")
	b.expect("The first 200 subjects")
	last := largeRunSubject(subjects - 1)
	b.search(last)
	b.expect("1 subject\n", last)
	b.click(last)
	b.expect("To stay small", "cratequake log trial "+last)
	b.open(address + "#/log/" + largeRunSubject(subjects-regressionEvery))
	b.expect("Checking dependency")
	b.click("First error")
	b.expect("error[E0282]")
}

func browseAnImportedRun(b tab) {
	e := experiment()
	e.Imported = true
	address := newRun(b.T, e, mixedRecords()...).fileURL()
	b.open(address)
	b.expect("imported from crater")
	b.open(address + "#/subject/clock")
	b.expect("no times were recorded")
}

func loseAFile(b tab) {
	dir := b.TempDir()
	b.open("file://" + mixedRun(b.T).write(report.HTML, dir))
	b.expect("regressed")
	if err := os.RemoveAll(dir); err != nil {
		b.Fatal(err)
	}
	b.click("Subjects")
	b.expect("reload the page")
}
