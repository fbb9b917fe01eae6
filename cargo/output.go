package cargo

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"cratequake/internal/buildlog/cargotext"
	"cratequake/internal/buildlog/logcap"
	"cratequake/results"
)

// compileOutput follows a compile command's two streams.
type compileOutput struct {
	locked *Locked
	log    *logcap.Log
	stderr *stderrReader
	// patchFolders has those of the patches that cargo reached.
	patchFolders map[string]bool
	// libraries has the package in each folder whose library was compiled.
	libraries map[string]results.Target
	// scriptFolders has the folder of each package whose build script was compiled.
	scriptFolders map[results.Target]string
	// documenting is what the present command's documentation counts as.
	documenting results.Variant
	// label and seen are those of the present pass. firstSeen holds, for each message, that of the first pass to give it.
	label, seen     string
	firstSeen       map[messageKey]string
	failedLibraries map[library]bool
	// features holds, for each member, those that any of its units was compiled with.
	features map[string]map[string]bool
	// lacksOptional means that the dependencies of some features could not be had.
	lacksOptional bool
	// stdError is the first error in a crate of the standard library.
	stdError string
	// ranOwnCode and ranDependencyCode are as in results.Side.
	ranOwnCode, ranDependencyCode bool

	built       []results.Unit
	isBuilt     map[results.Unit]bool
	diagnostics []results.Diagnostic
	compiled    int
	// Each has its own, so that a flood of warnings cannot push out what decides the verdict.
	forUnits, forErrors, forWarnings budget
}

type library struct {
	name    string
	variant results.Variant
}

func newCompileOutput(locked *Locked, log *logcap.Log) *compileOutput {
	log.Advice = logAdvice
	return &compileOutput{
		forUnits: budgetFor(log), forErrors: budgetFor(log), forWarnings: budgetFor(log),
		locked: locked, log: log, patchFolders: map[string]bool{}, isBuilt: map[results.Unit]bool{}, firstSeen: map[messageKey]string{},
		stderr: newStderrReader(locked, log), documenting: results.Documentation, libraries: map[string]results.Target{},
		scriptFolders: map[results.Target]string{}, failedLibraries: map[library]bool{}, features: map[string]map[string]bool{},
	}
}

// beginPass ends the pass before it.
func (o *compileOutput) beginPass(p pass) {
	o.stderr.flush()
	for name := range o.stderr.failedLibraries {
		o.failedLibraries[library{name, results.Variant(o.label)}] = true
	}
	clear(o.stderr.failedLibraries)
	o.label, o.seen, o.stderr.seen, o.documenting = p.label, p.seen, p.seen, results.Documentation
}

func (o *compileOutput) noteFeatures(dir string, features []string) {
	for _, m := range o.locked.metadata.Members {
		if m.dir() != dir {
			continue
		}
		if o.features[m.Name] == nil {
			o.features[m.Name] = map[string]bool{}
		}
		for _, feature := range features {
			if _, declared := m.Features[feature]; declared {
				o.features[m.Name][feature] = true
			}
		}
	}
}

func (o *compileOutput) stdout(line string) {
	e, ok := parseEvent(line)
	if !ok {
		o.log.Add(line, false, false)
		return
	}
	owner, dir := o.locked.owner(e)
	if within(dir, patchesPath) && (o.patchFolders[dir] || o.forUnits.spend(len(dir))) {
		o.patchFolders[dir] = true
	}
	if e.Reason == artifactEvent && !e.Fresh {
		o.compiled++
	}
	// Cargo reports neither the call of a macro nor the run of a script that failed, so compiling one counts.
	if e.Reason == artifactEvent && e.Target.runsInBuild() {
		external := o.locked.locator(dir).external()
		o.ranOwnCode, o.ranDependencyCode = o.ranOwnCode || !external, o.ranDependencyCode || external
	}
	switch {
	case e.Reason == artifactEvent || e.Reason == scriptRunEvent:
		unit := e.unit(owner)
		if unit.Variant == results.Documentation {
			unit.Variant = o.documenting
		}
		unit = labelled(unit, o.label)
		if e.Reason == artifactEvent {
			o.noteFeatures(dir, e.Features)
		}
		if !o.isBuilt[unit] && o.forUnits.spend(len(e.PackageID)+len(e.Target.Name)) {
			o.isBuilt[unit], o.built = true, append(o.built, unit)
			if unit.Kind == kindLib {
				o.libraries[dir] = owner
			}
			if e.Reason == artifactEvent && unit.Kind == results.BuildScript {
				o.scriptFolders[results.Target{Package: owner.Package, Version: owner.Version}] = dir
			}
		}
	case e.Reason == messageEvent && e.Message != nil:
		o.message(e, e.Target.identify(owner), o.locked.locator(dir))
	}
}

// messageKey is the same for a message that several passes give.
type messageKey struct {
	target       results.Target
	file, text   string
	line, column int
}

func (o *compileOutput) message(e event, target results.Target, paths locator) {
	d := *e.Message
	level := d.level()
	isError := level == results.Error || level == results.ICE
	o.log.Add(shortenPaths(d.Rendered), false, isError)
	// An error with a place quotes the source, which may say anything.
	if isError && len(d.Spans) == 0 {
		o.stderr.complaints.note(d.Rendered)
	}
	if isError && within(paths.pkg, rustPath) {
		o.stdError = cmp.Or(o.stdError, clip(d.Message, longestMessage))
	}
	// Cargo silences the warnings of downloaded packages. A patch's would all look new.
	if level == "" || (!isError && target.Dependency && !within(paths.pkg, sourcePath)) {
		return
	}
	message, room := paths.message(d, target), &o.forWarnings
	if isError {
		room, message.Macro = &o.forErrors, o.foreignMacro(d, paths)
	}
	if room.halfSpent() {
		message.Rendered, message.Suggestions = "", nil
	}
	key := messageKey{target, message.File, message.Message, message.Line, message.Column}
	first, repeated := o.firstSeen[key]
	if repeated && first != o.seen {
		return
	}
	if message.Seen = o.seen; o.seen != "" && len(e.Target.RequiredFeatures) > 0 {
		message.Seen += ", in a target with required-features"
	}
	if room.spend(len(e.PackageID) + len(e.Target.Name) + sizeOf(message)) {
		o.firstSeen[key] = o.seen
		o.diagnostics = append(o.diagnostics, results.Diagnostic{Message: message, Target: target})
	}
}

// finish trusts the exit status over the streams, in which a macro can print an error that never was.
func (o *compileOutput) finish(passed bool) results.Build {
	o.stderr.flush()
	build := results.Build{Built: o.built, Diagnostics: slices.Concat(o.diagnostics, o.stderr.failedFixes), Compiled: passed}
	build.Costs = o.stderr.costs.list
	build.RanOwnCode, build.RanDependencyCode = o.ranOwnCode, o.ranDependencyCode
	if build.WarningsCut = o.forWarnings.exceeded; build.WarningsCut || o.forErrors.exceeded {
		o.log.Add("cratequake: there are more messages than can be compared; raise --max-log-size", true, true)
	}
	if passed {
		build.Outcome = results.Pass
		build.Diagnostics = slices.DeleteFunc(build.Diagnostics, func(d results.Diagnostic) bool { return d.Message.Level != results.Warning })
		return build
	}
	build.Outcome, build.Failures = results.Fail, o.stderr.failures
	// A library may be compiled several times, with other features. One success is not enough.
	o.beginPass(pass{})
	build.Built = slices.DeleteFunc(slices.Clone(o.built), func(u results.Unit) bool {
		return !u.Dependency && u.Kind == kindLib && o.failedLibraries[library{u.Package, u.Variant}]
	})
	for _, crash := range o.stderr.crashes {
		reported := func(d results.Diagnostic) bool {
			return d.Message.Level == results.ICE && d.Target.Package == crash.Target.Package
		}
		if !slices.ContainsFunc(o.diagnostics, reported) {
			build.Diagnostics = append(build.Diagnostics, crash)
		}
	}
	hasError := slices.ContainsFunc(build.Diagnostics, func(d results.Diagnostic) bool { return d.Message.Level != results.Warning })
	if text := o.stderr.refusal(); !hasError && len(build.Failures) == 0 && text != "" {
		build.Failures = []results.Failure{{Reason: results.ReasonCargo, Title: cargotext.RefusalTitle(text), Text: text}}
	}
	return build
}

// machineFault says why a failed build is no judgement of the code, if it is not.
func (o *compileOutput) machineFault(status int, short shortages, dir string) error {
	if err := cmp.Or(statusFault(status), short.fault(o.stderr.complaints, dir)); err != nil {
		return err
	}
	if o.forUnits.exceeded {
		return errors.New("the build reported more targets than can be compared; raise --max-log-size")
	}
	// This same cargo has just fetched all that it needs, so a missing download is our cache's fault.
	refusal := o.stderr.refusal()
	if len(o.diagnostics)+len(o.stderr.failures)+o.stderr.notCompiled == 0 && !o.lacksOptional && missingDownload.MatchString(refusal) {
		return fmt.Errorf("a dependency was not fetched, or has been removed: %s", cargotext.RefusalTitle(refusal))
	}
	if refusal == "" && len(o.diagnostics)+len(o.stderr.crashes) == 0 {
		return fmt.Errorf("cargo failed with status %d and did not say why", status)
	}
	return nil
}
