package results

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Cause is the root of a difference, named so that subjects that share it get the same ID.
type Cause struct {
	ID     string `json:"id"`
	Title  string `json:"title"`
	Reason Reason `json:"reason"`
	// Package and Version say where the fault lies.
	Package string `json:"package"`
	Version string `json:"version"`
	Code    string `json:"code"`
	// Rendered is the message as rustc shows it, or the output around the failure.
	Rendered   string `json:"rendered,omitempty"`
	WasWarning bool   `json:"was_warning,omitempty"`
	// Seen is as in Message.
	Seen string `json:"seen,omitempty"`
	// Remedy is a command after which a subject was seen to build.
	Remedy string `json:"remedy"`
	// Advice says what the search for a remedy found.
	Advice      string       `json:"advice,omitempty"`
	Suggestions []Suggestion `json:"suggestions,omitempty"`
	// Item is the method, type, macro, feature or library that the error is about. ItemInStd means that it is the standard library's.
	Item      string `json:"item,omitempty"`
	ItemInStd bool   `json:"item_in_std,omitempty"`
	// WarnedBy is the lint that announced the error on the other side.
	WarnedBy string `json:"warned_by,omitempty"`
	// FormerIDs are the ids that earlier releases gave to the same errors. Together they accept the cause.
	FormerIDs []string `json:"former_ids,omitempty"`
	// Bisection and Reduction are known once those commands have followed the cause.
	Bisection *Bisection `json:"bisection,omitempty"`
	Reduction *Reduction `json:"reduction,omitempty"`
}

// causeID must give the same id in every release, because users keep ids in their files of accepted causes.
// Where a cause is split or blamed on another package, it keeps its old id in FormerIDs.
func causeID(verdict Verdict, reason Reason, parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(append([]string{string(verdict), string(reason)}, parts...), "\x00")))
	return hex.EncodeToString(sum[:6])
}

var (
	quotedNames  = regexp.MustCompile("`[^`]*`(?:(?:, | and |, and | or |, or )`[^`]*`)*")
	filePath     = regexp.MustCompile(`(^|[\s"'(=` + "`" + `])(?:/[\w.+@-]+){2,}/?`)
	hexadecimal  = regexp.MustCompile(`\b(?:0x[0-9a-f]+|[0-9a-f]{12,})\b`)
	number       = regexp.MustCompile(`\b\d+\b`)
	sourceLine   = regexp.MustCompile(`(\.\w+):\d+(?::\d+)?`)
	definitionID = regexp.MustCompile(`DefId\([^)]*\)+|\b[a-z_0-9]+\[[0-9a-f]{4}\](?:::[\w{}#]+)*`)
	crashSite    = regexp.MustCompile(`(?:compiler|library|src/(?:librust\w+|tools))/[\w./-]+\.rs:\d+`)
)

func firstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	const longest = 200
	if runes := []rune(line); len(runes) > longest {
		return string(runes[:longest]) + "…"
	}
	return line
}

// maskNames hides what belongs to one subject in a compiler message.
func maskNames(message string) string {
	line, _, _ := strings.Cut(message, "\n")
	return firstLine(number.ReplaceAllString(maskPlaces(quotedNames.ReplaceAllStringFunc(line, maskName)), "N"))
}

// languageWords stay, because they are the compiler's and tell two errors apart.
var languageWords = strings.Fields(`! ? & * ; as async await break cfg const continue crate dyn else enum extern fn for if impl let loop
	match mod move mut pub ref repr return self Self static struct super trait type union unsafe use where while`)

func maskName(quoted string) string {
	if slices.Contains(languageWords, strings.Trim(quoted, "`")) {
		return quoted
	}
	return "`_`"
}

// maskPlaces keeps names, because in a build script's error the name, such as a library's, is the cause.
func maskPlaces(text string) string {
	text = filePath.ReplaceAllStringFunc(text, func(path string) string {
		return path[:strings.Index(path, "/")] + "…" + path[strings.LastIndex(strings.TrimSuffix(path, "/"), "/"):]
	})
	return sourceLine.ReplaceAllString(hexadecimal.ReplaceAllString(text, "N"), "$1")
}

func withCode(code, text string) string {
	if code == "" {
		return text
	}
	return code + ": " + text
}

func messageCause(m Message, dependency bool, verdict Verdict) Cause {
	cause := Cause{
		Reason: ReasonCompiler, Package: m.Package, Version: m.Version, Code: m.Code,
		Rendered: m.Rendered, WasWarning: m.WasWarning, Seen: m.Seen,
	}
	masked := maskNames(m.Message)
	switch {
	case dependency:
		// A published release is known by its version, and compilers reword errors; a folder's name says little.
		if m.External && m.Code != "" {
			masked = ""
		}
		cause.Reason = ReasonDependency
		cause.Title = fmt.Sprintf("%s %s: %s", m.Package, m.Version, withCode(m.Code, firstLine(m.Message)))
		if m.isLinkers() {
			cause.Title = fmt.Sprintf("%s %s: %s", m.Package, m.Version, linkerComplaint(m))
		}
		cause.ID = causeID(verdict, cause.Reason, m.Package, m.Version, m.Code, masked)
		return cause
	case m.isLinkers():
		cause.Reason, masked = ReasonLinker, linkerComplaint(m)
	case m.IsLint():
		cause.Reason = ReasonLint
	}
	cause.Title, cause.Suggestions = withCode(m.Code, masked), m.Suggestions
	cause.ID = causeID(verdict, cause.Reason, m.Code, masked)
	return cause
}

// unmasked is the title with the names of the one subject that the cause came from.
func (c Cause) unmasked() string {
	_, message, found := strings.Cut(firstLine(c.Rendered), ": ")
	if found && strings.Contains(c.Title, "`_`") && (c.Reason == ReasonCompiler || c.Reason == ReasonLint) {
		return withCode(c.Code, message)
	}
	return c.Title
}

// renamed gives a cause an id that tells more apart than its present one.
func (c Cause) renamed(id string) Cause {
	c.ID, c.FormerIDs = id, []string{c.ID}
	return c
}

// withItem names what the error is about. In the subject's own code, each item is a cause of its own.
func (c Cause) withItem(about item, m Message, verdict Verdict) Cause {
	c.Item, c.ItemInStd = about.name, about.inStd
	switch {
	case about.name == "":
		return c
	case c.Reason == ReasonDependency:
		c.Title = about.appendTo(c.Title)
		return c
	}
	c.Title = withCode(c.Code, about.title(m.Message))
	return c.renamed(causeID(verdict, c.Reason, c.Code, "item", about.name))
}

// inMacro blames the dependency whose macro wrote the faulty code, since only that one can mend it.
func (c Cause) inMacro(m Message, verdict Verdict) Cause {
	c.Reason, c.Package, c.Version, c.Suggestions = ReasonDependency, m.Macro.Package, m.Macro.Version, nil
	c.Title = fmt.Sprintf("%s %s: %s, in its macro `%s`", c.Package, c.Version, withCode(m.Code, firstLine(m.Message)), m.Macro.Name)
	return c.renamed(causeID(verdict, c.Reason, c.Package, c.Version, "macro", cmp.Or(m.Code, maskNames(m.Message))))
}

func (m Message) isLinkers() bool {
	return strings.HasPrefix(m.Message, "linking with") || strings.HasPrefix(m.Message, "linker `")
}

var linkerError = regexp.MustCompile(`(?:undefined (?:reference|symbol)|cannot find|unable to find|multiple definition|duplicate symbol|(?:ld|lld|mold)(?:\.\w+)?: (?:fatal )?error).*`)

// linkerComplaint looks past "linking with cc failed", which all linker errors share.
func linkerComplaint(m Message) string {
	if complaint := linkerError.FindString(m.Rendered); complaint != "" {
		return "linking failed: " + firstLine(maskPlaces(complaint))
	}
	return firstLine(m.Message)
}

func crashCause(m Message, verdict Verdict) Cause {
	site := cmp.Or(crashSite.FindString(m.Message), crashSite.FindString(m.Rendered))
	text := m.Message
	if site != "" {
		if _, after, found := strings.Cut(text, site); found {
			text = strings.TrimLeft(after, ":0123456789 \n")
		}
	}
	title := "compiler crash: " + maskNames(definitionID.ReplaceAllString(text, "_"))
	if site != "" {
		title += " (" + site + ")"
	}
	return Cause{
		ID: causeID(verdict, ReasonICE, title), Title: title, Reason: ReasonICE,
		Package: m.Package, Version: m.Version, Rendered: m.Rendered, Seen: m.Seen,
	}
}

// manifestError finds what a newer cargo says before its chain of causes, which then only tells what it was doing.
var manifestError = regexp.MustCompile(`^error: (.*)\n *--> .*Cargo\.toml:`)

func failureCause(f Failure, verdict Verdict) Cause {
	cause := Cause{Reason: f.Reason, Package: f.Target.Package, Version: f.Target.Version, Rendered: f.Text, Seen: f.Seen}
	text := firstLine(maskPlaces(f.Title))
	key := number.ReplaceAllString(text, "N")
	cause.Title, cause.ID = "cargo: "+text, causeID(verdict, f.Reason, key)
	if f.Reason == ReasonBuildScript {
		cause.Title = "build script: " + text
	}
	if f.Target.Dependency {
		cause.Reason = ReasonDependency
		if f.Inferred {
			cause.FormerIDs = []string{cause.ID}
		}
		if match := manifestError.FindStringSubmatch(f.Text); match != nil && f.Reason == ReasonCargo {
			cause.Title = "cargo: " + firstLine(match[1])
		}
		cause.Title = fmt.Sprintf("%s %s: %s", cause.Package, cause.Version, cause.Title)
		cause.ID = causeID(verdict, cause.Reason, cause.Package, cause.Version, key)
	}
	return cause
}

// testCause gives a subject's tests one cause of their own: equal assertion texts in two crates prove no kinship.
func testCause(tests []TestRun, verdict Verdict) Cause {
	first := slices.MinFunc(tests, func(a, b TestRun) int {
		return cmp.Or(cmp.Compare(a.Suite.Package, b.Suite.Package), cmp.Compare(a.Label(), b.Label()))
	})
	title := fmt.Sprintf("%s: test %s fails", first.Suite.Package, first.Label())
	if first.Name == "" {
		title = fmt.Sprintf("%s: %s fails or does not finish", first.Suite.Package, first.Label())
	}
	return Cause{
		ID: causeID(verdict, ReasonTest, first.Suite.Package, first.Label()), Title: title, Reason: ReasonTest,
		Package: first.Suite.Package, Version: first.Suite.Version, Rendered: first.Output,
	}
}
