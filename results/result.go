// Package results compares two builds of a subject, decides the verdict and stores it.
package results

// Verdict is what a toolchain change did to one subject.
type Verdict string

// The verdicts. docs/reference.md defines each.
const (
	Regressed    Verdict = "regressed"
	Fixed        Verdict = "fixed"
	Changed      Verdict = "changed"
	Unchanged    Verdict = "unchanged"
	Passed       Verdict = "passed"
	Failing      Verdict = "failing"
	Flaky        Verdict = "flaky"
	Inconclusive Verdict = "inconclusive"
	Broken       Verdict = "broken"
	Skipped      Verdict = "skipped"
)

// Verdicts lists every verdict in the order that summaries use.
func Verdicts() []Verdict {
	return []Verdict{Regressed, Fixed, Changed, Unchanged, Passed, Failing, Flaky, Inconclusive, Broken, Skipped}
}

// Compared tells whether the verdict says anything about the toolchains.
func (v Verdict) Compared() bool {
	return v == Regressed || v == Fixed || v == Changed || v == Unchanged || v == Passed
}

// Reason is the kind of failure behind a verdict.
type Reason string

// The reasons. The last three belong to Broken.
const (
	ReasonOOM         Reason = "oom"
	ReasonTimeout     Reason = "timeout"
	ReasonDisk        Reason = "disk"
	ReasonSandbox     Reason = "sandbox"
	ReasonICE         Reason = "ice"
	ReasonDependency  Reason = "dependency"
	ReasonBuildScript Reason = "build-script"
	ReasonLinker      Reason = "linker"
	ReasonCompiler    Reason = "compiler"
	ReasonLint        Reason = "lint"
	ReasonTest        Reason = "test"
	ReasonCargo       Reason = "cargo"
	ReasonSource      Reason = "source"
	ReasonManifest    Reason = "manifest"
	ReasonResolve     Reason = "resolve"
)

// Outcome is how a command or a target ended.
type Outcome string

// The outcomes.
const (
	Pass   Outcome = "pass"
	Fail   Outcome = "fail"
	NotRun Outcome = "not-run"
)

// Level is a compiler message's severity.
type Level string

// The levels.
const (
	Error   Level = "error"
	Warning Level = "warning"
	ICE     Level = "ice"
)

// Result is the answer for one subject.
type Result struct {
	Subject string `json:"subject"`
	// Revision is a commit, a crate's version, or the digest of a folder's contents.
	Revision string  `json:"revision"`
	Verdict  Verdict `json:"verdict"`
	Reason   Reason  `json:"reason,omitempty"`
	// Detail explains a verdict that no message does, such as Broken.
	Detail   string    `json:"detail,omitempty"`
	Start    Side      `json:"start"`
	End      Side      `json:"end"`
	Added    []Message `json:"added"`
	Removed  []Message `json:"removed"`
	Reworded []Message `json:"reworded"`
	// Targets are the workspace members' targets, also those that fail on both sides or that neither side reached.
	Targets []TargetOutcome `json:"targets,omitempty"`
	Tests   *TestChanges    `json:"tests,omitempty"`
	Cause   *Cause          `json:"cause,omitempty"`
	// OtherCauses are further, separate causes in the same subject.
	OtherCauses []Cause `json:"other_causes,omitempty"`
	// Uncompared lists the parts of the subject that the verdict does not cover. It is nil where that is not known:
	// for a subject that was not built, and in the results of crater and of earlier releases.
	Uncompared []Uncompared `json:"uncompared,omitzero"`
	// Projects has each project's own result, if the subject has several.
	Projects []Project `json:"projects,omitempty"`
	// Adjustments were made to both sides alike.
	Adjustments []Adjustment `json:"adjustments,omitempty"`
	// SizeLimits maps the flag of each limit that refused the subject, or cut its source or its log, to the value that it had.
	SizeLimits map[string]int64 `json:"size_limits,omitempty"`
	// Slower lists the confirmed slowdowns. They do not change the verdict.
	Slower []Slowdown `json:"slower,omitempty"`
	// FutureIncompatible lists the packages of which the end side's cargo says that a future Rust will reject them.
	FutureIncompatible []Notice `json:"future_incompatible,omitempty"`
	// Downloads is the registry's count for a crate, where that is known.
	Downloads int64 `json:"downloads,omitempty"`
	// NewerRelease is a later release of a regressed crate that builds on the end side.
	NewerRelease string `json:"newer_release,omitempty"`
	// Baseline names the experiment in which the subject failed in the same way, if the start side was left out for that.
	Baseline string `json:"baseline,omitempty"`
	// Candidates names the parts of a rollup that reproduce a regression by themselves. It is nil where none was tried.
	Candidates []string `json:"candidates,omitzero"`
	// UnclearCandidates hit a limit or a fault, or broke the subject in another way.
	UnclearCandidates []string `json:"unclear_candidates,omitempty"`
	// Combination means that every candidate builds the subject, so that only they together break it.
	Combination bool `json:"combination,omitempty"`
	// Confirmed means that this subject's difference repeated from a clean state.
	Confirmed bool `json:"confirmed,omitempty"`
	// Worker names the fleet's worker that built the subject, and ConfirmingWorker the one that built it again.
	Worker           string `json:"worker,omitempty"`
	ConfirmingWorker string `json:"confirming_worker,omitempty"`
}

// Causes lists Cause and then OtherCauses.
func (r Result) Causes() []Cause {
	if r.Cause == nil {
		return nil
	}
	return append([]Cause{*r.Cause}, r.OtherCauses...)
}

// Unbuilt is the result of a subject that neither side built.
func Unbuilt(verdict Verdict, reason Reason, detail string) Result {
	return Result{
		Verdict: verdict, Reason: reason, Detail: detail,
		Start: Side{Outcome: NotRun}, End: Side{Outcome: NotRun},
		Added: []Message{}, Removed: []Message{}, Reworded: []Message{},
	}
}

// Side sums up one toolchain's build.
type Side struct {
	Outcome Outcome `json:"outcome"`
	Seconds float64 `json:"seconds"`
	// Reused means that an earlier build of the same inputs gave this answer.
	Reused bool `json:"reused"`
	// RanOwnCode and RanDependencyCode mean that the build ran a build script, a procedural macro or a test from the
	// subject's source, or from outside it. Such code may act by chance, which the compiler does not.
	RanOwnCode        bool `json:"ran_own_code,omitempty"`
	RanDependencyCode bool `json:"ran_dependency_code,omitempty"`
	// FailureID is the same for builds that fail in the same way. It is empty for one that passed, hit a limit or gave no reason.
	FailureID string `json:"failure_id,omitempty"`
}

// Message is one error, warning or crash of the compiler.
type Message struct {
	Level   Level  `json:"level"`
	Code    string `json:"code"`
	Message string `json:"message"`
	Package string `json:"package"`
	Version string `json:"version"`
	// File is relative to the subject's root or, when External, to the package's.
	File     string `json:"file"`
	Line     int    `json:"line"`
	Column   int    `json:"column,omitempty"`
	Rendered string `json:"rendered"`
	// External means that the package's source lies outside the subject.
	External bool `json:"external,omitempty"`
	// Seen says which part of a build showed the message, such as "with all features". It is empty for the plain one.
	Seen string `json:"seen,omitempty"`
	// WasWarning marks an added error that the start side gave as a warning at the same place.
	WasWarning  bool         `json:"was_warning,omitempty"`
	Suggestions []Suggestion `json:"suggestions,omitempty"`
	// Previous is the start side's form of a reworded message.
	Previous *Message `json:"previous,omitempty"`
	// Macro is set on an error in code that a dependency's macro wrote.
	Macro *Macro `json:"macro,omitempty"`
}

// Macro is a macro with the package that defines it.
type Macro struct {
	Name    string `json:"name"`
	Package string `json:"package"`
	Version string `json:"version"`
}

// FutureIncompatible is the code of the warning that stands for cargo's notice about one package.
const FutureIncompatible = "future_incompatible"

// Notice names a package. Remedy and Advice are as in Cause.
type Notice struct {
	Package string `json:"package"`
	Version string `json:"version"`
	Remedy  string `json:"remedy,omitempty"`
	Advice  string `json:"advice,omitempty"`
}

// Suggestion is one edit of a fix that rustc marks as machine-applicable.
type Suggestion struct {
	Help        string `json:"help"`
	File        string `json:"file"`
	Line        int    `json:"line"`
	Column      int    `json:"column"`
	EndLine     int    `json:"end_line"`
	EndColumn   int    `json:"end_column"`
	Replacement string `json:"replacement"`
}

// TargetOutcome is how one target fared on each side.
type TargetOutcome struct {
	Package string `json:"package"`
	// Target reads like "lib demo", "lib demo (unit tests)" or "bench speed".
	Target string  `json:"target"`
	Start  Outcome `json:"start"`
	End    Outcome `json:"end"`
}

// TestChanges names the tests whose outcome differs.
type TestChanges struct {
	NewlyFailing []string `json:"newly_failing"`
	NewlyPassing []string `json:"newly_passing"`
	// Compared counts the tests that ran on both sides.
	Compared int `json:"compared"`
}
