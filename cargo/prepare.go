package cargo

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
)

// PrepareOptions say what to build in a tree.
type PrepareOptions struct {
	// Base is the subject's own folder, where the tree is the workspace around it. The default is the whole tree.
	Base string
	// ManifestPath leads from Base to the manifest. The default is to look for it.
	ManifestPath string
	// ManifestSize defaults to DefaultManifestSize.
	ManifestSize int64
	// Features, AllFeatures and NoDefaultFeatures are cargo's flags of those names.
	Features                       []string
	AllFeatures, NoDefaultFeatures bool
	// Log gets one line for each change.
	Log func(string)
	// Cancel is as in Reader.
	Cancel <-chan struct{}
}

func (o PrepareOptions) layout(root *os.Root) layout {
	return Reader{o.ManifestSize, o.Cancel}.layout(root.FS())
}

// Project is a throwaway tree that is ready to be locked.
type Project struct {
	tree string
	// These folders are relative to the tree: the subject's, the chosen manifest's and the workspace's.
	base, dir, root string
	packages        []string
	features        []string
	carried         carriedConfig
	manifestSize    int64
	// separatesDevFeatures is false for cargo's first resolver.
	separatesDevFeatures bool
	ownHarnesses         map[declaredTarget]bool
	// standalone means one package without dependencies.
	standalone bool
	// ownLockfile is the one that the project came with, if any.
	ownLockfile []byte
}

// Prepare edits a throwaway tree so that the toolchains under test build it, whatever it pins or configures.
func Prepare(tree string, options PrepareOptions) (project *Project, err error) {
	root, err := os.OpenRoot(tree)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, root.Close()) }()
	packages := options.layout(root)
	project = &Project{tree: tree, base: cmp.Or(options.Base, "."), features: featureFlags(options), manifestSize: packages.manifestSize}
	if project.dir, err = packages.project(project.base, options.ManifestPath); err != nil {
		return nil, err
	}
	project.root = packages.workspaceRoot(project.dir)
	project.packages = packages.packages(project.root)
	if !slices.Contains(project.packages, project.dir) {
		project.packages = append(project.packages, project.dir)
	}
	if err := project.checkSizes(packages); err != nil {
		return nil, err
	}
	project.ownLockfile, _ = packages.readTOML(path.Join(project.root, lockfileName), lockfileSize(project.manifestSize))

	edit := editor{root: root, layout: packages, log: options.Log}
	project.carried, err = edit.carryConfig(project.dir)
	if err != nil {
		return nil, err
	}
	project.ownHarnesses = packages.ownHarnesses(project.packages)
	project.standalone = len(project.packages) == 1 && packages.manifest(project.dir).allDependencies() == nil
	project.separatesDevFeatures = separatesDevFeatures(packages.manifest(project.root))
	for _, dir := range slices.Concat(lineage(project.dir), project.packages) {
		if err := edit.removeSettings(dir); err != nil {
			return nil, err
		}
	}
	for _, dir := range project.packages {
		if err := edit.tweak(dir); err != nil {
			return nil, err
		}
	}
	return project, nil
}

func (p *Project) checkSizes(packages layout) error {
	names := []string{path.Join(p.root, lockfileName)}
	for _, dir := range lineage(p.dir) {
		names = append(names, path.Join(dir, manifestName), path.Join(dir, ".cargo/config"), path.Join(dir, ".cargo/config.toml"))
	}
	for _, dir := range p.packages {
		names = append(names, path.Join(dir, manifestName))
	}
	for _, name := range names {
		if err := packages.refuseLarge(name); err != nil {
			return err
		}
	}
	return nil
}

// Manifest is the path of the manifest that is built, relative to the tree.
func (p *Project) Manifest() string { return path.Join(p.dir, manifestName) }

func featureFlags(options PrepareOptions) []string {
	var flags []string
	for _, feature := range options.Features {
		flags = append(flags, "--features="+feature)
	}
	if options.AllFeatures {
		flags = append(flags, "--all-features")
	}
	if options.NoDefaultFeatures {
		flags = append(flags, "--no-default-features")
	}
	return flags
}

// lineage lists the folders from the tree's root down to dir.
func lineage(dir string) []string {
	if dir == "." {
		return []string{"."}
	}
	return append(lineage(path.Dir(dir)), dir)
}

// editor changes a tree through os.Root, so that no link can lead an edit out of it.
type editor struct {
	layout
	root *os.Root
	log  func(string)
}

func (e editor) logf(format string, args ...any) {
	if e.log != nil {
		e.log(fmt.Sprintf(format, args...))
	}
}

var settingsFiles = []string{
	"rust-toolchain", "rust-toolchain.toml",
	".cargo/config", ".cargo/config.toml", ".cargo/credentials", ".cargo/credentials.toml",
}

func (e editor) removeSettings(dir string) error {
	for _, name := range settingsFiles {
		name = path.Join(dir, name)
		if info, err := e.root.Lstat(name); err != nil || info.IsDir() {
			continue
		}
		if err := e.root.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		e.logf("removed %s", name)
	}
	return nil
}
