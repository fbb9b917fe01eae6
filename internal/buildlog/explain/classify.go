package explain

import (
	"encoding/json"
	"regexp"
	"strings"
	"unicode"
)

// rank is how much a line says about why a build failed.
type rank int

const (
	noise   rank = iota
	wrapper      // something else failed
	vague        // a panic that names at least the step that failed
	hint         // the last words before a failure
	weak         // it calls itself an error, as harmless lines do too
	strong       // a known kind of cause
)

// event is a judged line.
type event struct {
	rank   rank
	title  string
	offset int // of the line that states it, from the current one
	traits trait
	// stops is set where a tool gave up, which shows that the error before mattered.
	stops bool
	// fragile is set for a cause that one more step of the build shows to have been harmless.
	fragile bool
	// work is a step of the build; a frame of a traceback or of quoted source is not even a line of it.
	work, frame bool
	rustc       bool
	panic       bool
}

// A cause is stated near the start of its line.
const longestJudged = 2000

var (
	diagnostic  = regexp.MustCompile(`^\S+:\d+(:\d+)?: (?i:(fatal )?error)\b|^\S+\.go:\d+:\d+: |^\S+:\d+: \*\*\* `)
	exception   = regexp.MustCompile(`^(Uncaught )?([\w.]+\.)?([A-Z]\w*(Error|Exception)|Exception|gaierror)(: |$)`)
	missingTool = regexp.MustCompile(`^(\S*(make|sh|env)(\[\d+\])?|\S+: (line )?\d+): .*(No such file or directory|Permission denied)$`)
	oldPanic    = regexp.MustCompile(`', \S+:\d+(:\d+)?$`)
	pkgConfig   = regexp.MustCompile(`Package \S+ was not found in the pkg-config search path|No package \S+ found`)
	// Such a message names a step and no reason.
	bareFailure = regexp.MustCompile(`(?i)^(\w+: )?(\S+ ){0,3}failed[.!]?$|^(failed|unable) to (build|compile|make|run|execute)( \S+){0,3}$|^explicit panic$`)
	exitStatus  = regexp.MustCompile(`\.success\(\)|ExitStatus\(|exit (status|code): `)
	// Python code raises and catches these in the ordinary course of things.
	controlFlow = setOf("KeyError IndexError AttributeError TypeError ValueError StopIteration")
)

func classify(w *window) event {
	l := w.at(0)
	text := l.text
	switch {
	case len(text) < shortestPhrase || isQuotedSource(text):
		return event{frame: true}
	case strings.HasPrefix(text, `{"reason":`):
		return cargoMessage(text)
	case strings.HasPrefix(text, "CMake Error"):
		return cmakeError(w)
	case strings.HasPrefix(text, "thread '") && strings.Contains(text, " panicked at "):
		return rustPanic(w)
	case strings.HasPrefix(text, "error[E"), strings.HasPrefix(text, "error: ") && strings.HasPrefix(w.at(1).text, "--> "):
		return event{rank: strong, title: text, rustc: true}
	case strings.HasPrefix(text, "Traceback (most recent call last)"), strings.HasPrefix(text, `File "`),
		strings.HasPrefix(w.at(-1).text, `File "`) && l.indent > w.at(-1).indent, strings.HasPrefix(text, "raise "):
		return event{frame: true}
	case strings.HasPrefix(text, "conftest."): // Configure's probes fail by design.
		return event{}
	case strings.HasPrefix(text, "configure: error: in `"): // The reason is on the next line.
		return event{}
	case strings.HasPrefix(text, "process didn't exit successfully") && strings.Contains(text, "(signal: "):
		return killed(text)
	}
	e := judge(text)
	if w.endsTraceback() && e.rank != wrapper {
		e = event{rank: strong, title: text}
	}
	if e.rank == strong && strings.HasPrefix(w.at(2).text, "During handling of the above") {
		if name, _, _ := strings.Cut(text, ":"); controlFlow[name] {
			e.rank = weak
		}
	}
	if e.rank >= weak {
		e = withReason(w, e)
	}
	if l.relayed && e.rank < strong && !e.work {
		return event{traits: e.traits &^ (negative | concrete)}
	}
	return e
}

// killed keeps the signal and drops the long command line before it.
func killed(text string) event {
	e := event{rank: strong, title: "a process was killed " + text[strings.LastIndex(text, "(signal: "):]}
	if strings.Contains(e.title, "SIGABRT") {
		e.rank = vague // A process says why before it aborts.
	}
	return e
}

// isQuotedSource tells the lines that compilers draw under a diagnostic.
func isQuotedSource(text string) bool {
	rest := strings.TrimLeft(text[digits(text):], " ")
	return strings.HasPrefix(rest, "|") || strings.Trim(text, "^~") == "" || strings.HasPrefix(text, "--> ")
}

// endsTraceback tells Python's exception line, which is the first to stand left of the frames above it.
func (w *window) endsTraceback() bool {
	indent := w.at(0).indent
	for back := -1; back >= -3 && w.at(back).indent > indent; back-- {
		if strings.HasPrefix(w.at(back).text, `File "`) {
			return true
		}
	}
	return false
}

// judge ranks one line by itself.
func judge(text string) event {
	text = strings.TrimPrefix(text[:min(len(text), longestJudged)], "= note: ") // How rustc quotes the linker.
	if isWork(text) && !endsBadly(text) {
		if status, ok := strings.CutPrefix(strings.TrimLeft(text, "+"), " exit "); ok && status != "0" {
			return event{rank: wrapper, title: text, stops: true}
		}
		e := event{work: !strings.HasPrefix(text, "+ echo ")}
		if text[0] == '+' || text[0] == '-' {
			e.traits = traitsOf(text) & (recovered | succeeded)
		}
		return e
	}
	t := traitsOf(text)
	e := event{title: text, traits: t}
	switch {
	case looksLocated(text) && (t.has(marked) || strings.Contains(text, ".go:")) && diagnostic.MatchString(text):
		e.rank, e.traits = strong, 0
	case t.has(harmless | recovered | succeeded), strings.HasPrefix(text, "cargo:") && !strings.HasPrefix(text, "cargo::error="):
		e.traits &^= negative | concrete
	case t.has(decisive) && !t.has(echoes):
		e.rank = strong
	case t.has(symptom), t.has(concrete) && strings.Contains(text, ": ") && missingTool.MatchString(text):
		e.rank, e.fragile = strong, true
		if t.has(negative) && strings.Contains(text, "ackage ") && pkgConfig.MatchString(text) {
			e.title = pkgConfig.FindString(text)
		}
	case t.has(echoes):
		e.rank = wrapper
	case t.has(announces):
		e.rank = wrapper
	case t.has(relays) && t.has(marked) && t.has(concrete) && strings.Contains(text, "failed: "):
		e.rank, e.stops = weak, true
	case t.has(relays), t.has(marked) && strings.HasSuffix(strings.TrimRight(text, ".!"), "failed") && bareFailure.MatchString(text):
		e.rank, e.stops = wrapper, true
	case t.has(marked) && strings.Contains(text, "E") && exception.MatchString(text):
		e.rank = strong
	case t.has(marked) && isToolError(text):
		e.rank, e.fragile = strong, true
	case t.has(marked):
		e.rank, e.fragile = weak, true
	}
	return e
}

// isToolError tells "TOOL: error: …", which compilers print about their own arguments.
func isToolError(text string) bool {
	tool, _, ok := strings.Cut(text, ": error: ")
	return ok && !strings.Contains(tool, " ")
}

// endsBadly tells a step's line that also holds its failure. Probes and traced commands may say anything.
func endsBadly(text string) bool {
	if text[0] == '+' || text[0] == '-' || strings.HasPrefix(text, "checking ") {
		return strings.Contains(text, "... configure: error:")
	}
	_, after, failed := strings.Cut(strings.TrimSuffix(text, "."), " failed")
	return failed && (after == "" || after[0] == ' ' || after[0] == ':') ||
		strings.Contains(text, "error: ") || strings.HasSuffix(text, " on device")
}

// looksLocated spares most lines a regexp: it wants a digit after the first colon, or after a drive's.
func looksLocated(text string) bool {
	_, rest, _ := strings.Cut(text[min(len(text), 2):], ":")
	return digits(rest) > 0
}

// withReason completes an error whose reason follows it: the end of a "Caused by:" chain, or the line after a colon.
func withReason(w *window, e event) event {
	reason := ""
	for i := 1; w.at(i).text == "" && w.at(i+1).text == "Caused by:"; {
		if next := w.at(i + 2).text; reason != "" && strings.Contains(next, "(os error ") {
			reason += ": " + next // It does not say of what.
		} else {
			reason = next
		}
		for i += 2; w.at(i).text != ""; i++ {
			if n := digits(w.at(i).text); n > 0 && strings.HasPrefix(w.at(i).text[n:], ": ") { // anyhow numbers them.
				reason = w.at(i).text[n+2:]
			}
		}
	}
	switch {
	case reason != "":
		e.rank, e.fragile, e.title = strong, false, withoutSubject(e.title)+": "+reason
	case strings.HasSuffix(e.title, ":"):
		e.title += " " + w.at(1).text
	}
	return e
}

// withoutSubject drops the subject from cargo's first line, so that subjects with one cause get one title.
func withoutSubject(title string) string {
	title, _, _ = strings.Cut(title, " as a dependency of package ")
	return title
}

// cmakeError takes the message from the indented paragraph below the heading.
func cmakeError(w *window) event {
	head := w.at(0)
	e := event{rank: strong, title: head.text, stops: true}
	if !strings.HasSuffix(head.text, ":") {
		return e
	}
	var message []string
	for i := 1; i <= lookAhead && (w.at(i).text == "" || w.at(i).indent > head.indent); i++ {
		text := w.at(i).text
		if text != "" {
			message = append(message, text)
		}
		if strings.HasPrefix(text, "error: ") || text == "" && message != nil && !leadsOn(message[len(message)-1], w.at(i+1), head) {
			break
		}
	}
	if message != nil {
		e.title = "CMake Error: " + strings.Join(message, " ")
	}
	for back := -1; back >= -excerptBefore && strings.HasSuffix(e.title, "A required package was not found"); back-- {
		if which, ok := strings.CutPrefix(w.at(back).text, "--   "); ok { // Only pkg-config's status line names it.
			e.title += ": " + which
		}
	}
	if t := traitsOf(e.title); t.has(relays) && !t.has(decisive|symptom|concrete) {
		e.rank = vague
	}
	return e
}

// leadsOn tells a sentence that goes on after a blank line, as CMake's do around a path.
func leadsOn(text string, next, head line) bool {
	const paragraphIndent = 2
	unfinished := next.indent > head.indent+paragraphIndent || next.text != "" && unicode.IsLower(rune(next.text[0]))
	return strings.HasSuffix(text, ":") || bareFailure.MatchString(text) || unfinished && !strings.HasSuffix(text, ".")
}

// rustPanic reads the message, which follows the location since Rust 1.73 and stood in quotes before it until then.
func rustPanic(w *window) event {
	e := event{rank: strong, title: w.at(0).text, panic: true, stops: true}
	var message []string
	if _, quoted, old := strings.Cut(e.title, " panicked at '"); old {
		message = append(message, quoted)
	}
	for i := 1; i <= lookAhead && (message == nil || !oldPanic.MatchString(message[len(message)-1])); i++ {
		text := w.at(i).text
		if strings.HasPrefix(text, "note: ") || text == "stack backtrace:" || text != "" && w.at(i).indent < w.at(0).indent {
			break
		}
		if text == "" {
			continue
		}
		if message == nil {
			e.offset = i
		}
		if inner := judge(text); message != nil && inner.rank == strong && judge(message[0]).rank < strong {
			e.title, e.offset = oldPanic.ReplaceAllString(inner.title, ""), i
			return e
		}
		message = append(message, text)
	}
	if message == nil {
		e.rank = vague
		return e
	}
	e.title = message[0]
	if len(message) > 1 && (e.title == "" || strings.HasSuffix(e.title, ":")) {
		e.title = strings.TrimSpace(e.title + " " + message[1])
	}
	e.title = oldPanic.ReplaceAllString(e.title, "")
	switch inner := judge(e.title); {
	case e.title == "":
		e.rank, e.title = vague, w.at(0).text
	case inner.rank == strong:
		e.title = inner.title
	case inner.rank == wrapper && !inner.traits.has(concrete), bareFailure.MatchString(e.title),
		exitStatus.MatchString(strings.Join(message, " ")):
		e.rank = vague
	case strings.HasPrefix(e.title, "assertion"):
		e.rank = weak
	}
	return e
}

// cargoMessage reads a line of `cargo --message-format json`.
func cargoMessage(text string) event {
	var m struct {
		Message struct{ Level, Rendered string }
	}
	if !strings.Contains(text, `"level":"error`) || json.Unmarshal([]byte(text), &m) != nil || !strings.HasPrefix(m.Message.Level, "error") {
		return event{}
	}
	var first event
	for raw := range strings.Lines(m.Message.Rendered) {
		text := strings.TrimSpace(plain([]byte(raw)))
		e := judge(text)
		switch {
		case first.rank == noise && e.rank == wrapper:
			first = e
		case first.rank == noise:
			return event{rank: strong, title: text, rustc: true}
		case e.rank == strong:
			return e
		}
	}
	return first
}
