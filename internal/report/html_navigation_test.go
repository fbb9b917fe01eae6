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

	"github.com/chromedp/chromedp/kb"

	"cratequake/internal/report"
)

func searchForCauses(b tab) {
	address := rollupRun(b.T).fileURL()
	b.open(address)
	find := func(words string, texts ...string) {
		b.Helper()
		evaluate[string](b, fmt.Sprintf("location.hash = %q", "#/subjects?q="+url.QueryEscape(words)))
		b.expect(append(texts, "“"+words+"”")...)
	}
	find("fa64beb9baec", "Changes, causes and lints", "3 subjects\n", "clock")
	b.clickOn("#search")
	b.press(kb.Enter)
	b.await(`document.activeElement.hash === "#/cause/fa64beb9baec"`)
	find("E0282: type annotations needed for Box<_>", "Changes, causes and lints", "octo/app")
	find("unexpected cfg condition name: …", "2 subjects\n", "strict")
	find("name: `_`", "2 subjects\n", "strict")
	find("E0119", "1 subject\n", "twice", "Also: E0119")

	b.open(address + "#/causes")
	b.expect("by change")
	change := evaluate[string](b, `document.querySelector("tbody a").hash.split("/").pop()`)
	find(change, "type annotations needed for Box<_> 4 subjects")

	// Regressions in the time crate come before it in every other order.
	find("time", "clock", "hopeless")
	if got := b.texts(".subject-list td:first-child"); got[0] != "time" {
		b.Errorf("found %q", got)
	}
	b.click("broken")
	b.expect("No subject matches.", "The filters hide 7 matching subjects.")
	b.click("Search all subjects")
	b.expect("7 subjects\n")
}

func stepThroughErrors(b tab) {
	b.open(rollupRun(b.T).fileURL() + "#/log/long-log")
	b.expect("2 error lines")
	for _, step := range []struct{ button, line string }{
		{"First error", "500"}, {"First error", "500"}, {"Next error", "1200"}, {"Next error", "500"},
	} {
		evaluate[bool](b, "!scrollTo(0, 0)")
		b.click(step.button)
		b.await(fmt.Sprintf(`document.querySelector(".target").textContent.endsWith("line %s") && %s && %s`,
			step.line, inView(".target"), inView(".jumps")))
	}
}

func goBack(b tab) {
	const focused = "document.activeElement.textContent"
	b.open(largeRun(b.T, 400).fileURL() + "#/subjects")
	b.expect("The first 100 subjects")
	b.click("unchanged")
	b.await(`document.querySelector("[data-chip=unchanged][aria-current]") === document.activeElement`)
	b.click("Show more")
	b.expect("The first 200 subjects")
	name := b.texts("tbody a")[150]
	top := fmt.Sprintf(`[...document.querySelectorAll("tbody a")].find((a) => a.textContent === %q)`, name)
	place := evaluate[float64](b, fmt.Sprintf(`(%s.scrollIntoView({block: "center"}), scrollY)`, top))
	b.click(name)
	b.expect("Reproduce")
	evaluate[bool](b, "!history.back()")
	b.expect("The first 200 subjects")
	b.await(fmt.Sprintf("scrollY === %v && %s === %q", place, focused, name))
	b.click("Show more")
	b.expect("The first 300 subjects")
}

func loseSingleFiles(b tab) {
	r := rollupRun(b.T)
	for _, c := range []struct {
		kind, view string
		want       []string
	}{
		{"logs", "subject/clock", []string{"did not load", "error[E0282]", "Targets", "Reproduce"}},
		{"causelist", "subjects?q=clock", []string{"did not load", "1 subject\n"}},
		{"rows", "subjects", []string{"Some subjects are missing from this list"}},
		{"directory", "warnings", []string{"did not load", "Go to the summary"}},
		{"summary", "", []string{"did not load", "7 subjects regressed in a sample", "type annotations needed"}},
		{"app", "", nil},
	} {
		dir := b.TempDir()
		entry := r.write(report.HTML, dir)
		files, err := filepath.Glob(filepath.Join(dir, "*", c.kind+"-*"))
		r.check(err)
		r.check(os.Remove(files[0]))
		b.open("file://" + entry + "#/" + c.view)
		if c.want == nil {
			b.await(`document.body.innerText.includes("7 subjects regressed") && document.body.innerText.includes("has not loaded")`)
			continue
		}
		b.expect(c.want...)
		if c.kind == "rows" && len(b.texts("tbody tr")) == 0 {
			b.Error("the other files' subjects are missing too")
		}
	}
}

func waitForFiles(b tab) {
	dir := b.TempDir()
	rollupRun(b.T).write(report.HTML, dir)
	gates := map[string]chan struct{}{"summary": make(chan struct{}), "logs": make(chan struct{})}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		kind, _, _ := strings.Cut(filepath.Base(r.URL.Path), "-")
		if gate := gates[kind]; gate != nil {
			select {
			case <-gate:
			case <-r.Context().Done():
			}
		}
		http.FileServer(http.Dir(dir)).ServeHTTP(w, r)
	}))
	b.Cleanup(func() { server.CloseClientConnections(); server.Close() })

	// Navigate would wait for the file that hangs.
	b.open(server.URL + "/cratequake-data/")
	evaluate[bool](b, `Boolean(document.body.appendChild(Object.assign(document.createElement("iframe"), {src: "/#/subject/clock"})))`)
	const framed = `(frames[0].document.body?.innerText ?? "")`
	shows := func(texts ...string) {
		b.Helper()
		for _, text := range texts {
			b.await(fmt.Sprintf("%s.includes(%q)", framed, text))
		}
	}
	shows("7 subjects regressed in a sample", "is taking long to load")
	close(gates["summary"])
	shows("error[E0282]", "Reproduce")
	if got := evaluate[string](b, framed); slices.Contains(strings.Fields(got), "Timeline") {
		b.Errorf("the logs did not hang:\n%s", got)
	}
	close(gates["logs"])
	shows("Timeline")
	b.await("!" + framed + `.includes("taking long")`)
}
