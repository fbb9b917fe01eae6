package cargo

import (
	"cmp"
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"

	"cratequake/internal/text/redact"
	"cratequake/results"
)

// event is one line of cargo's JSON output.
type event struct {
	Reason       string     `json:"reason"`
	PackageID    string     `json:"package_id"`
	ManifestPath string     `json:"manifest_path"`
	Target       targetInfo `json:"target"`
	Profile      struct {
		Test bool `json:"test"`
	} `json:"profile"`
	Filenames  []string    `json:"filenames"`
	Features   []string    `json:"features"`
	Fresh      bool        `json:"fresh"`
	Executable string      `json:"executable"`
	Message    *diagnostic `json:"message"`
}

type diagnostic struct {
	Level   string `json:"level"`
	Message string `json:"message"`
	Code    struct {
		Code string `json:"code"`
	} `json:"code"`
	Spans    []span       `json:"spans"`
	Children []diagnostic `json:"children"`
	Rendered string       `json:"rendered"`
}

type span struct {
	File          string  `json:"file_name"`
	Line          int     `json:"line_start"`
	Column        int     `json:"column_start"`
	EndLine       int     `json:"line_end"`
	EndColumn     int     `json:"column_end"`
	Primary       bool    `json:"is_primary"`
	Replacement   *string `json:"suggested_replacement"`
	Applicability string  `json:"suggestion_applicability"`
	Expansion     *struct {
		Span span `json:"span"`
		// Name reads like "count!" or "#[derive(Clone)]".
		Name       string `json:"macro_decl_name"`
		Definition *span  `json:"def_site_span"`
	} `json:"expansion"`
}

const (
	artifactEvent  = "compiler-artifact"
	messageEvent   = "compiler-message"
	scriptRunEvent = "build-script-executed"
	finishedEvent  = "build-finished"
)

// parseEvent fails for whatever else is on stdout, where macros and tests may print anything.
func parseEvent(line string) (e event, ok bool) {
	ok = strings.HasPrefix(line, "{") && !tooManyValues(line) && json.Unmarshal([]byte(line), &e) == nil && e.Reason != ""
	return e, ok
}

// owner is the event's package as a Target without a kind, and that package's folder.
func (l *Locked) owner(e event) (results.Target, string) {
	id := parsePackageID(e.PackageID)
	dir := id.dir
	if dir == "" && e.ManifestPath != "" {
		dir = path.Dir(e.ManifestPath)
	}
	isMember := slices.ContainsFunc(l.metadata.Members, func(m member) bool { return m.dir() == id.dir })
	return results.Target{Package: id.name, Version: id.version, Dependency: !isMember}, dir
}

func (e event) unit(owner results.Target) results.Unit {
	if e.Reason == scriptRunEvent {
		return results.Unit{Target: buildScriptOf(owner), Variant: results.ScriptRun}
	}
	target := e.Target.identify(owner)
	switch {
	case slices.ContainsFunc(e.Filenames, func(file string) bool { return path.Base(file) == "index.html" }):
		return results.Unit{Target: target, Variant: results.Documentation}
	case e.Profile.Test:
		return suiteOf(target)
	default:
		return results.Unit{Target: target}
	}
}

var closingSummary = regexp.MustCompile(`^(aborting due to|\d+ warnings? emitted|could not document|Compilation failed, aborting rustdoc)`)

// level is empty for notes and closing summaries, which do not count.
func (d diagnostic) level() results.Level {
	switch {
	case len(d.Spans) == 0 && closingSummary.MatchString(d.Message):
		return ""
	case strings.Contains(d.Level, "internal compiler error"):
		return results.ICE
	case d.Level == "error":
		return results.Error
	case d.Level == "warning":
		return results.Warning
	default:
		return ""
	}
}

// locator turns the paths in one package's messages into those that users know.
type locator struct {
	// workspace is what relative paths start from.
	workspace, subject, pkg string
}

func (l *Locked) locator(packageDir string) locator {
	return locator{workspace: l.metadata.Root, subject: path.Join(sourcePath, l.prepared.base), pkg: packageDir}
}

func (l locator) absolute(s span) string {
	// Names in angle brackets stand for macros and the command line.
	if path.IsAbs(s.File) || strings.HasPrefix(s.File, "<") {
		return path.Clean(s.File)
	}
	return path.Join(l.workspace, s.File)
}

func relativeTo(file, dir string) (string, bool) {
	return strings.CutPrefix(file, dir+"/")
}

// external tells whether the package lies outside the subject.
func (l locator) external() bool { return !within(l.pkg, l.subject) }

// own gives a span's file relative to the subject's root or, for an external package, to the package's.
func (l locator) own(s span) (string, bool) {
	if l.external() {
		if l.pkg == "" {
			return downloadedFile(l.absolute(s))
		}
		return relativeTo(l.absolute(s), l.pkg)
	}
	return relativeTo(l.absolute(s), l.subject)
}

// renderedPlace matches the start of a line in which rustc names a file by a relative path.
var renderedPlace = regexp.MustCompile(`(?m)^( *(?:-->|:::) )([^/<])`)

// fromSubject makes the paths in a rendered message start from the subject's root, where the workspace lies below that.
func (l locator) fromSubject(rendered string) string {
	folder, below := relativeTo(l.workspace, l.subject)
	if !below {
		return rendered
	}
	return renderedPlace.ReplaceAllString(rendered, "${1}"+strings.ReplaceAll(folder, "$", "$$")+"/${2}")
}

var downloaded = regexp.MustCompile(`^(?:` + homePath + `/(?:registry/src|git/checkouts)/[^/]+|` + vendorPath + `)/[^/]+/(.+)`)

// downloadedFile serves cargos too old to say where a package is.
func downloadedFile(file string) (string, bool) {
	if match := downloaded.FindStringSubmatch(file); match != nil {
		return match[1], true
	}
	return "", false
}

// candidates lists the places that a message points at, the most telling first: each primary span with the
// macro calls that led to it, then the other spans, then those of its notes.
func (d diagnostic) candidates() []span {
	var primary, others []span
	for _, s := range d.Spans {
		chain := []span{s}
		for s.Expansion != nil {
			s = s.Expansion.Span
			chain = append(chain, s)
		}
		if chain[0].Primary {
			primary = append(primary, chain...)
		} else {
			others = append(others, chain...)
		}
	}
	if len(primary) > 0 && d.Level != "warning" {
		for _, child := range d.Children {
			others = append(others, child.candidates()...)
		}
	}
	return append(primary, others...)
}

var (
	generatedFile = regexp.MustCompile(`^` + targetPath + `/.*?/out/(.+)`)
	standardFile  = regexp.MustCompile(`^(?:/rustc/[0-9a-f]+|` + rustPath + `/lib/rustlib/src/rust)/(.+)`)
)

// place finds the user's own file. Failing that it gives no line, since lines elsewhere move between releases.
func (l locator) place(d diagnostic) (file string, line, column int) {
	candidates := d.candidates()
	for _, inPackage := range []bool{true, false} {
		for _, s := range candidates {
			if file, ok := l.own(s); ok && (!inPackage || within(l.absolute(s), l.pkg)) {
				return file, s.Line, s.Column
			}
		}
	}
	if len(candidates) == 0 {
		return "", 0, 0
	}
	file = standardFile.ReplaceAllString(l.absolute(candidates[0]), "$1")
	return shortenPaths(generatedFile.ReplaceAllString(file, "$$OUT_DIR/$1")), 0, 0
}

func (l locator) suggestions(d diagnostic) []results.Suggestion {
	var found []results.Suggestion
	for _, child := range d.Children {
		for _, s := range child.Spans {
			if file, ok := l.own(s); ok && !l.external() && s.Replacement != nil && s.Applicability == "MachineApplicable" {
				found = append(found, results.Suggestion{
					Help: child.Message, File: file, Line: s.Line, Column: s.Column,
					EndLine: s.EndLine, EndColumn: s.EndColumn, Replacement: redact.Secrets(*s.Replacement),
				})
			}
		}
	}
	return found
}

// clip bounds text that is stored with a result, keeping both ends.
func clip(text string, size int) string {
	text = redact.Secrets(shortenPaths(text))
	if len(text) <= size {
		return strings.Clone(text)
	}
	return strings.ToValidUTF8(text[:size/2]+"\n[…]\n"+text[len(text)-size/2:], "")
}

const (
	longestMessage  = 4 << 10
	longestRendered = 16 << 10
)

func (l locator) message(d diagnostic, owner results.Target) results.Message {
	m := results.Message{
		Level: d.level(), Code: d.Code.Code, Message: clip(d.Message, longestMessage),
		Package: owner.Package, Version: owner.Version, External: l.external(),
		Rendered: clip(l.fromSubject(cmp.Or(d.Rendered, d.Message)), longestRendered), Suggestions: l.suggestions(d),
	}
	m.File, m.Line, m.Column = l.place(d)
	return m
}
