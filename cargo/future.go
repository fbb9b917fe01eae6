package cargo

import (
	"encoding/json"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"cratequake/results"
)

// futureReport is the file behind cargo's notice that a future Rust will reject a package. The JSON messages
// have nothing of it. Cargo writes it only after a command that passed.
const futureReport = "target/.future-incompat-report.json"

var (
	colours     = regexp.MustCompile("\x1b\\[[0-9;]*m")
	quoteMarks  = regexp.MustCompile(`(?m)^> ?`)
	packageSpec = regexp.MustCompile(`^([\w-]+)[@:](\S+)$`)
)

// readFutureReport adds one warning for each package in the report of a finished container, whose folder is work.
func (o *compileOutput) readFutureReport(work string) {
	root, err := os.OpenRoot(work)
	if err != nil {
		return
	}
	defer func() { _ = root.Close() }()
	// Opening a pipe that the subject put there would never return.
	if info, err := root.Lstat(futureReport); err != nil || !info.Mode().IsRegular() {
		return
	}
	var file struct {
		Reports []struct {
			PerPackage map[string]string `json:"per_package"`
		} `json:"reports"`
	}
	content, err := readAtMost(root, futureReport, 16<<20)
	if err != nil || json.Unmarshal(content, &file) != nil {
		return
	}
	for _, report := range file.Reports {
		for _, spec := range slices.Sorted(maps.Keys(report.PerPackage)) {
			if match := packageSpec.FindStringSubmatch(spec); match != nil {
				o.addFutureNotice(match[1], match[2], colours.ReplaceAllString(report.PerPackage[spec], ""))
			}
		}
	}
}

func (o *compileOutput) addFutureNotice(name, version, text string) {
	isMember := slices.ContainsFunc(o.locked.metadata.Members, func(m member) bool { return m.Name == name && m.Version == version })
	// A package of the subject's own has usually given the warning itself.
	saysIt := func(d results.Diagnostic) bool {
		m := d.Message
		return m.Package == name && m.Version == version && (m.Code == results.FutureIncompatible || strings.Contains(text, m.Message))
	}
	if slices.ContainsFunc(o.diagnostics, saysIt) {
		return
	}
	const says = "contains code that a future version of Rust will reject"
	_, lints, _ := strings.Cut(text, "\n")
	message := results.Message{
		Level: results.Warning, Code: results.FutureIncompatible, Message: says, Package: name, Version: version, External: !isMember,
		Rendered: clip("warning: "+name+" "+version+" "+says+"\n"+quoteMarks.ReplaceAllString(lints, "  "), longestRendered), Seen: o.seen,
	}
	if o.forWarnings.spend(sizeOf(message)) {
		// With no kind of target, it counts as missing only from a side that passed.
		target := results.Target{Package: name, Version: version, Dependency: !isMember}
		o.diagnostics = append(o.diagnostics, results.Diagnostic{Message: message, Target: target})
	}
}
