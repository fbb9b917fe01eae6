package cargo

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"cratequake/internal/buildlog/cargotext"
	"cratequake/internal/buildlog/logcap"
	"cratequake/results"
)

var (
	fixFailed = regexp.MustCompile("^warning: failed to automatically apply fixes suggested by rustc(?: to crate `([^`]+)`)?")
	// compilerThread tells the compiler's panics from those of the programs that a build runs.
	compilerThread = regexp.MustCompile(`^thread '(?:rustc|main|<unnamed>|coordinator|opt .*|lto .*)'`)
	// plainICE is a crash that was not reported as JSON.
	plainICE = regexp.MustCompile(`^(?:error|note): internal compiler error`)
)

// These bound what a build that prints forged failures for ever can make us keep.
const (
	mostReports    = 200
	mostPanicLines = 30
)

// stderrReader finds what cargo reports on stderr only: failed build scripts, crashes and its own refusals.
type stderrReader struct {
	locked *Locked
	log    *logcap.Log

	failures        []results.Failure
	crashes         []results.Diagnostic
	failedFixes     []results.Diagnostic
	complaints      complaints
	notCompiled     int
	failedLibraries map[string]bool

	// script is the failed build script whose indented output is being read.
	script       *results.Target
	scriptOutput *logcap.Log
	// panicked holds a panic's lines until it proves to be the compiler's. certain means that it has.
	panicked []string
	certain  bool
	// lastFailed is the package of the latest "could not compile".
	lastFailed string
	fromError  *logcap.Log
	packages   func() []Package
}

func newStderrReader(locked *Locked, log *logcap.Log) *stderrReader {
	return &stderrReader{
		locked: locked, log: log, failedLibraries: map[string]bool{},
		packages: sync.OnceValue(func() []Package { return Packages(locked.Lockfile) }),
	}
}

func (r *stderrReader) line(text string) {
	isError := strings.HasPrefix(text, "error")
	r.log.Add(text, true, isError)
	if r.fromError == nil && (isError || strings.HasPrefix(text, "thread 'main'")) {
		r.fromError = logcap.New(longestRendered)
	}
	if r.fromError != nil {
		r.fromError.Add(text, true, isError)
		// A build script's tools say such things for reasons of their own, and confirmation catches the rest.
		if r.script == nil || strings.HasPrefix(text, "  process didn't exit") || strings.Contains(text, noSpace) {
			r.complaints.note(text)
		}
	}
	if r.script != nil {
		if text == "" || text == "Caused by:" || strings.HasPrefix(text, "  ") || strings.HasPrefix(text, "--- std") || strings.HasPrefix(text, "note: ") {
			r.scriptOutput.Add(text, true, false)
			return
		}
		r.finishScript()
	}
	if len(r.failures)+len(r.crashes)+len(r.failedFixes) < mostReports {
		r.report(logcap.Shorten(text, longestRendered))
	}
}

func (r *stderrReader) report(text string) {
	if failed, ok := cargotext.FailedScript(text); ok {
		isMember := slices.ContainsFunc(r.locked.metadata.Members, func(m member) bool { return m.Name == failed.Package && m.dir() == failed.Source })
		script := buildScriptOf(results.Target{Package: failed.Package, Version: failed.Version, Dependency: !isMember})
		r.script, r.scriptOutput = &script, logcap.New(2<<20)
		r.scriptOutput.Add(text, true, true)
	} else if name, ok := cargotext.NotCompiled(text); ok {
		r.lastFailed = name
		r.notCompiled++
		if strings.HasPrefix(text, "error: could not compile `"+name+"` (lib)") && !r.targetNamed(name).Dependency {
			r.failedLibraries[name] = true
		}
		r.finishCrash()
	} else if message, ok := cargotext.SignalMessage(text); ok && r.lastFailed != "" {
		r.addCrash(message, text)
	} else if match := fixFailed.FindStringSubmatch(text); match != nil {
		r.addFailedFix(match[1], text)
	} else if cargotext.IsPanic(text) && compilerThread.MatchString(text) && !r.certain {
		r.panicked = []string{text}
	} else if cargotext.IsCrashNotice(text) || plainICE.MatchString(text) {
		r.panicked, r.certain = append(r.panicked[:min(len(r.panicked), mostPanicLines)], text), true
	} else if len(r.panicked) > 0 && len(r.panicked) < mostPanicLines {
		r.panicked = append(r.panicked, text)
	}
}

func (r *stderrReader) flush() {
	if r.script != nil {
		r.finishScript()
	}
	r.finishCrash()
}

func (r *stderrReader) finishScript() {
	title, text := cargotext.ScriptError(r.scriptOutput.String())
	failure := results.Failure{Reason: results.ReasonBuildScript, Target: *r.script, Title: clip(title, longestMessage), Text: clip(text, longestRendered)}
	r.failures, r.script = append(r.failures, failure), nil
}

func (r *stderrReader) finishCrash() {
	if r.certain {
		r.addCrash(cargotext.CrashMessage(r.panicked), strings.Join(r.panicked, "\n"))
	}
	r.panicked, r.certain = nil, false
}

// targetNamed guesses from a name alone, which is all that stderr gives.
func (r *stderrReader) targetNamed(name string) results.Target {
	for _, m := range r.locked.metadata.Members {
		if m.Name == name {
			return results.Target{Package: name, Version: m.Version}
		}
	}
	for _, locked := range r.packages() {
		if locked.Name == name {
			return results.Target{Package: name, Version: locked.Version, Dependency: true}
		}
	}
	return results.Target{Package: name, Dependency: true}
}

func (r *stderrReader) addCrash(message, rendered string) {
	target := r.targetNamed(r.lastFailed)
	if slices.ContainsFunc(r.crashes, func(d results.Diagnostic) bool { return d.Target == target }) {
		return
	}
	r.crashes = append(r.crashes, results.Diagnostic{Target: target, Message: results.Message{
		Level: results.ICE, Message: clip(message, longestMessage), Rendered: clip(rendered, longestRendered),
		Package: target.Package, Version: target.Version, External: target.Dependency,
	}})
}

// addFailedFix records that rustc's suggestions broke the code, which `cargo fix` only warns of.
func (r *stderrReader) addFailedFix(crate, text string) {
	target := results.Target{Package: crate}
	for _, m := range r.locked.metadata.Members {
		for _, info := range m.Targets {
			if strings.ReplaceAll(info.Name, "-", "_") == crate {
				target = m.target(info)
			}
		}
	}
	r.failedFixes = append(r.failedFixes, results.Diagnostic{Target: target, Message: results.Message{
		Level: results.Warning, Message: "failed to apply the fixes that rustc suggested", Rendered: text + "\n",
		Package: target.Package, Version: target.Version,
	}})
}

// refusal is all that cargo said from its first error on.
func (r *stderrReader) refusal() string {
	if r.fromError == nil {
		return ""
	}
	return strings.TrimSpace(shortenPaths(r.fromError.String()))
}
