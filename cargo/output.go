package cargo

import (
	"errors"
	"fmt"
	"slices"

	"cratequake/internal/buildlog/cargotext"
	"cratequake/internal/buildlog/logcap"
	"cratequake/internal/files/disk"
	"cratequake/results"
)

// compileOutput follows a compile command's two streams.
type compileOutput struct {
	locked  *Locked
	log     *logcap.Log
	stderr  *stderrReader
	patches []Patch
	patched map[string]bool
	// documenting is what the present command's documentation counts as.
	documenting results.Variant

	built       []results.Unit
	seen        map[results.Unit]bool
	diagnostics []results.Diagnostic
	compiled    int
	// Each has its own, so that a flood of warnings cannot push out what decides the verdict.
	forUnits, forErrors, forWarnings budget
}

func newCompileOutput(locked *Locked, patches []Patch, log *logcap.Log) *compileOutput {
	log.Advice = logAdvice
	return &compileOutput{
		forUnits: budgetFor(log), forErrors: budgetFor(log), forWarnings: budgetFor(log),
		locked: locked, log: log, patches: patches, patched: map[string]bool{}, seen: map[results.Unit]bool{},
		stderr: newStderrReader(locked, log), documenting: results.Documentation,
	}
}

func (o *compileOutput) stdout(line string) {
	e, ok := parseEvent(line)
	if !ok {
		o.log.Add(line, false, false)
		return
	}
	owner, dir := o.locked.owner(e)
	for _, patch := range o.patches {
		o.patched[patch.Name] = o.patched[patch.Name] || dir == patch.folder()
	}
	if e.Reason == artifactEvent && !e.Fresh {
		o.compiled++
	}
	switch {
	case e.Reason == artifactEvent || e.Reason == scriptRunEvent:
		unit := e.unit(owner)
		if unit.Variant == results.Documentation {
			unit.Variant = o.documenting
		}
		if !o.seen[unit] && o.forUnits.spend(len(e.PackageID)+len(e.Target.Name)) {
			o.seen[unit], o.built = true, append(o.built, unit)
		}
	case e.Reason == messageEvent && e.Message != nil:
		o.message(*e.Message, e.Target.identify(owner), o.locked.locator(dir), len(e.PackageID)+len(e.Target.Name))
	}
}

func (o *compileOutput) message(d diagnostic, target results.Target, paths locator, namesSize int) {
	level := d.level()
	isError := level == results.Error || level == results.ICE
	o.log.Add(shortenPaths(d.Rendered), false, isError)
	// An error with a place quotes the source, which may say anything.
	if isError && len(d.Spans) == 0 {
		o.stderr.noteShortage(d.Rendered)
	}
	// Cargo silences the warnings of downloaded packages. A patch's would all look new.
	if level == "" || (!isError && target.Dependency && !within(paths.pkg, sourcePath)) {
		return
	}
	message, room := paths.message(d, target), &o.forWarnings
	if isError {
		room = &o.forErrors
	}
	if room.halfSpent() {
		message.Rendered, message.Suggestions = "", nil
	}
	if room.spend(namesSize + sizeOf(message)) {
		o.diagnostics = append(o.diagnostics, results.Diagnostic{Message: message, Target: target})
	}
}

// finish trusts the exit status over the streams, in which a macro can print an error that never was.
func (o *compileOutput) finish(passed bool) results.Build {
	o.stderr.flush()
	build := results.Build{Built: o.built, Diagnostics: slices.Concat(o.diagnostics, o.stderr.failedFixes), Compiled: passed}
	if build.WarningsCut = o.forWarnings.exceeded; build.WarningsCut || o.forErrors.exceeded {
		o.log.Add("cratequake: there are more messages than can be compared; raise --max-log-size", true, true)
	}
	if passed {
		build.Outcome = results.Pass
		build.Diagnostics = slices.DeleteFunc(build.Diagnostics, func(d results.Diagnostic) bool { return d.Message.Level != results.Warning })
		return build
	}
	build.Outcome, build.Failures = results.Fail, o.stderr.failures
	// A library that is also a build-dependency is compiled twice, with other features. One success is not enough.
	build.Built = slices.DeleteFunc(slices.Clone(o.built), func(u results.Unit) bool {
		return !u.Dependency && u.Kind == kindLib && u.Variant == "" && o.stderr.failedLibraries[u.Package]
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

func (o *compileOutput) unusedPatches() []string {
	var unused []string
	for _, patch := range o.patches {
		if !o.patched[patch.Name] {
			unused = append(unused, patch.Name)
		}
	}
	return unused
}

const noSpace = "No space left on device"

// machineFault says why a failed build is no judgement of the code, if it is not.
func (o *compileOutput) machineFault(status int, dir string) error {
	if err := statusFault(status); err != nil {
		return err
	}
	if err := diskFault(dir); err != nil {
		return err
	}
	if o.forUnits.exceeded {
		return errors.New("the build reported more targets than can be compared; raise --max-log-size")
	}
	if o.stderr.outOfSpace {
		return fmt.Errorf("%w: the build ran out of space", ErrHostDiskFull)
	}
	if o.stderr.starved != "" {
		return fmt.Errorf("the machine failed the build: %s", o.stderr.starved)
	}
	// This same cargo has just fetched all that it needs, so a missing download is our cache's fault.
	refusal := o.stderr.refusal()
	if len(o.diagnostics)+len(o.stderr.failures) == 0 && missingDownload.MatchString(refusal) {
		return fmt.Errorf("a dependency was not fetched, or has gone: %s", cargotext.RefusalTitle(refusal))
	}
	if refusal == "" && len(o.diagnostics)+len(o.stderr.crashes) == 0 {
		return fmt.Errorf("cargo failed with status %d and did not say why", status)
	}
	return nil
}

func statusFault(status int) error {
	const cannotRun = 126
	if status >= cannotRun {
		return fmt.Errorf("cargo was killed or could not start (status %d)", status)
	}
	return nil
}

func diskFault(dir string) error {
	// A linker that fails for want of space deletes its output, so some space is free again by now.
	const reserve = 32 << 20
	space, _ := disk.Of(dir)
	if space.Size > 0 && space.Lacks(reserve, 100) {
		return ErrHostDiskFull
	}
	return nil
}
