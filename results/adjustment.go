package results

// Adjustment is a change to how both sides built a subject, made because it would not build without it.
type Adjustment struct {
	Kind AdjustmentKind `json:"kind"`
	// Name is what was adjusted. Each kind says what that is.
	Name string `json:"name,omitempty"`
	// Suite is that of a skipped test.
	Suite *Unit `json:"suite,omitempty"`
	// Detail says what was done, for people.
	Detail string `json:"detail"`
}

// AdjustmentKind names one remedy.
type AdjustmentKind string

// The kinds of adjustment.
const (
	// CapLints has no name.
	CapLints AdjustmentKind = "cap-lints"
	// AllowFeatureGates names a crate, or none for the whole build and cargo itself.
	AllowFeatureGates AdjustmentKind = "allow-feature-gates"
	// UpdateDependency names a package, or none for all. The stored lockfile has the new versions.
	UpdateDependency AdjustmentKind = "update-dependency"
	// DropDevDependency names the dependency as the manifest does.
	DropDevDependency AdjustmentKind = "drop-dev-dependency"
	// SkipBuildScript names the value of a package's `links` key.
	SkipBuildScript AdjustmentKind = "skip-build-script"
	// InstallPackage names a package of the image's distribution.
	InstallPackage AdjustmentKind = "install-package"
	// BuildApart has no name.
	BuildApart AdjustmentKind = "build-apart"
	// FeaturesApart names a member, whose features a thorough build takes one by one.
	FeaturesApart AdjustmentKind = "features-apart"
	// SkipTest names a test.
	SkipTest AdjustmentKind = "skip-test"
	// RewriteLockfile has no name. It says how the stored lockfile differs from the subject's own.
	RewriteLockfile AdjustmentKind = "rewrite-lockfile"
	// EndProcesses has no name. The processes were left by a build script or a macro, and cargo was waiting for them.
	EndProcesses AdjustmentKind = "end-processes"
)
