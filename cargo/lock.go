package cargo

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"cratequake/internal/buildlog/logcap"
	"cratequake/results"
	"cratequake/sandbox"
)

// LockOptions say for whom to lock a project.
type LockOptions struct {
	Start, End Toolchain
	Mode       Mode
	// Resolver lends its cargo for choosing versions. The default is the newer side's.
	Resolver *Toolchain
	// Lockfile, if set, takes the place of the project's own.
	Lockfile []byte
	// Thorough fetches for every feature.
	Thorough bool
	// UpdatePatched treats Lockfile as the project's own is: the crates that a side patches move to their newest releases.
	UpdatePatched bool
	// Move, if set, is a change to make to the lockfile first.
	Move *Move
	// Adjustments are applied as far as they concern the manifests. A dropped dev-dependency stays out of the project.
	Adjustments []results.Adjustment
	// OlderReleases lists a crate's earlier compatible releases, newest first. Without it, a freshly chosen
	// release that a side cannot read stays.
	OlderReleases func(context.Context, Package) ([]string, error)
	// Presume lets Lock fetch for one side only where the other is unlikely to need more. See ErrPresumed.
	Presume bool
	// Workspace, with Presume, is that of an earlier Locked with the same source and this Lockfile. Lock then
	// presumes that its downloads are still there, and starts no container.
	Workspace []byte
	// Limits are those of a build. Fetching has its own, which these raise where they are higher.
	Limits sandbox.Limits
	// Scratch is a folder that lives as long as the Locked.
	Scratch string
	// Checksums lists those of all of a crate's releases. With it, cargo is not believed when it misses a release
	// only because its copy of the index is damaged.
	Checksums func(ctx context.Context, crate string) ([]string, error)
	// CloneGit, if set, makes dir a bare clone of a git dependency that cargo cannot fetch, with the given commits and refs.
	CloneGit func(ctx context.Context, url string, revisions []string, dir string) error
}

// Move puts one locked package at another version. The zero Move updates all.
type Move struct {
	Package Package
	To      string
}

// Locked is a project whose dependencies are fixed and fetched.
type Locked struct {
	// Lockfile is what both sides build, before any patch of their own.
	Lockfile []byte

	prepared *Project
	// settings is the project's configuration as both sides get it.
	settings   table
	downloads  string
	metadata   metadata
	start, end lockedSide
	// unchosen is the answer of NothingChosen.
	unchosen bool
}

type lockedSide struct {
	toolchain Toolchain
	lockfile  []byte
	fetched   answer
	// fetchedOptional is for the features that are off. A side that cannot have them fails only the passes that need them.
	fetchedOptional answer
	// presumed means that nothing was fetched for this side, and that no build has shown that to be enough.
	presumed bool
	// refusal is set when this side's cargo will not have the project.
	refusal *results.Failure
	vendor  *vendored
	patches patchSet
	unused  []unusedPatch
	// forced says which patches got another version.
	forced []string
}

func (l *Locked) side(name string) *lockedSide {
	if name == results.StartSide {
		return &l.start
	}
	return &l.end
}

// LockfileOf is Lockfile with a side's patches applied.
func (l *Locked) LockfileOf(side string) []byte { return l.side(side).lockfile }

// Downloads lists the packages that a side takes from registries and git.
func (l *Locked) Downloads(side string) []Package {
	return slices.DeleteFunc(Packages(l.LockfileOf(side)), func(p Package) bool { return p.Source == "" })
}

// locker holds the state of one call of Lock.
type locker struct {
	fetcher
	*Locked
	options                LockOptions
	root                   *os.Root
	older, newer, resolver Toolchain
	// chosen means that the versions are our choice, and so ours to revise.
	chosen bool
}

// Lock validates the manifests, settles on one lockfile that both sides can read, and fetches what it names.
// It also returns what the commands printed. The error is a *Rejection when the subject is to blame.
func (r *Runner) Lock(ctx context.Context, project *Project, options LockOptions) (*Locked, []results.Line, error) {
	root, err := os.OpenRoot(project.tree)
	if err != nil {
		return nil, nil, err
	}
	if adjustments(options.Adjustments).allUnstable() {
		options.Start.unlocked, options.End.unlocked = true, true
	}
	l := &locker{
		fetcher: fetcher{runner: r, project: project, scratch: options.Scratch, limits: fetchLimitsBeside(options.Limits), log: logcap.New(256 << 10)},
		Locked:  &Locked{prepared: project, start: lockedSide{toolchain: options.Start}, end: lockedSide{toolchain: options.End}},
		options: options, root: root, older: options.Start, newer: options.End,
	}
	l.downloadsRoot, l.cloneGit = r.Downloads, options.CloneGit
	if project.carried.hasLocalRegistry() {
		// Cargo unpacks it under a name made from its path, which another subject's could have too.
		l.downloadsRoot = filepath.Join(options.Scratch, "downloads")
	}
	l.downloads = l.downloadsRoot
	if compareReleases(l.older.CargoRelease, l.newer.CargoRelease) > 0 {
		l.older, l.newer = l.newer, l.older
	}
	l.resolver = l.newer
	if options.Resolver != nil {
		// A lent cargo does the newer side's work, and must read the manifests that this side reads.
		l.resolver = *options.Resolver
		l.resolver.CargoFlags, l.resolver.BuildStd, l.resolver.unlocked = l.newer.globalFlags(), l.newer.BuildStd, l.newer.takesUnstable()
	}
	if err := errors.Join(l.lock(ctx), root.Close()); err != nil {
		return nil, l.log.Lines(), err
	}
	return l.Locked, l.log.Lines(), nil
}

func (l *locker) lock(ctx context.Context) error {
	if err := l.dropDevDependencies(adjustments(l.options.Adjustments).names(results.DropDevDependency)); err != nil {
		return err
	}
	if err := l.settleSettings(ctx); err != nil {
		return err
	}
	if l.options.Lockfile != nil {
		if err := l.writeLockfile(l.options.Lockfile); err != nil {
			return err
		}
	}
	if _, err := l.readLockfile(); err != nil {
		return err
	}
	given := l.Lockfile
	if l.presume() {
		l.start.lockfile, l.end.lockfile = l.Lockfile, l.Lockfile
		return l.adoptWorkspace()
	}
	if err := l.firstTry(ctx); err != nil {
		return err
	}
	if err := l.repair(ctx); err != nil {
		return err
	}
	if err := l.updatePatched(ctx); err != nil {
		return err
	}
	if err := l.checkStd(); err != nil {
		return err
	}
	if l.start.fetched.failed && l.end.fetched.failed {
		return l.end.fetched.rejection()
	}
	for _, side := range []*lockedSide{&l.start, &l.end} {
		if err := l.finish(ctx, side); err != nil {
			return err
		}
	}
	downloads := slices.ContainsFunc(Packages(l.Lockfile), func(p Package) bool { return p.Source != "" })
	l.unchosen = bytes.Equal(given, l.Lockfile) || !downloads
	return nil
}

// checkStd keeps a side that cannot even plan to compile the standard library from looking like a regression.
// One side's refusal of the project's own target file is a real difference.
func (l *locker) checkStd() error {
	bothFailed := l.start.fetched.failed && l.end.fetched.failed
	for _, side := range []*lockedSide{&l.start, &l.end} {
		said := side.fetched
		if !side.toolchain.BuildStd || !said.failed || said.says(networkTrouble) || said.says(badManifest) {
			continue
		}
		if bothFailed || !said.says(badTargetFile) {
			return l.project.noStd(side.toolchain, said.readable())
		}
	}
	return nil
}

// firstTry does in one container all that most projects need.
func (l *locker) firstTry(ctx context.Context) error {
	var described answer
	describe := []string{"metadata", "--no-deps", "--format-version=1"}
	steps := []step{
		{cargo: l.newer, rustc: l.newer, args: describe, answer: &described, needed: true},
		{cargo: l.older, rustc: l.older, args: describe, answer: &described, needed: true, fallback: manifestName},
	}
	var resolved answer
	var err error
	switch {
	case l.options.Move != nil:
		l.chosen = *l.options.Move == Move{}
		resolved, err = l.resolve(ctx, steps, l.resolver, l.options.Move.args())
	case l.Lockfile == nil:
		l.chosen = true
		resolved, err = l.resolve(ctx, steps, l.resolver, l.resolver.smallestUpdate())
	default:
		err = l.fetch(ctx, steps)
	}
	switch {
	case err != nil:
		return err
	case described.failed:
		return rejectManifest("%s", described.readable())
	case resolved.failed:
		return resolved.rejection()
	}
	if err := json.Unmarshal([]byte(described.stdout), &l.metadata); err != nil {
		return fmt.Errorf("read the output of cargo metadata: %w", err)
	}
	if err := l.adoptWorkspace(); err != nil {
		return err
	}
	_, err = l.readLockfile()
	return err
}

func (l *locker) adoptWorkspace() error {
	if len(l.metadata.Members) == 0 {
		return rejectManifest("the workspace has no members")
	}
	// Cargo has the last word on where the workspace is.
	l.project.root = path.Join(".", strings.TrimPrefix(l.metadata.Root, sourcePath))
	return nil
}

func (m Move) args() []string {
	if m == (Move{}) {
		return []string{"update"}
	}
	return []string{"update", "-p", m.Package.spec(), "--precise", m.To}
}

// smallestUpdate adds what the manifests need and keeps every other version.
func (t Toolchain) smallestUpdate() []string {
	if t.cargoSince(readsLockfileV3) {
		return []string{"update", "--workspace"}
	}
	return []string{"fetch"}
}

// resolve changes the lockfile with a cargo command, and fetches for the result.
func (l *locker) resolve(ctx context.Context, before []step, cargo Toolchain, args []string) (resolved answer, err error) {
	oldestRust := slices.MinFunc([]Toolchain{l.older, l.newer}, func(a, b Toolchain) int { return compareReleases(a.Release, b.Release) })
	steps := append(slices.Clone(before), step{cargo: cargo, rustc: oldestRust, args: args, answer: &resolved, needed: true})
	differs := cargo.Dir != l.older.Dir || !slices.Equal(cargo.globalFlags(), l.older.globalFlags())
	if differs && l.older.cargoSince(readsSparseIndex) && l.Lockfile == nil {
		// A newer cargo refuses some manifests that an older one takes.
		steps = append(steps, step{cargo: l.older, rustc: oldestRust, args: args, answer: &resolved, needed: true, fallback: manifestName})
	}
	err = l.project.withoutRustVersion(l.root, func() error { return l.fetch(ctx, steps) })
	return resolved, err
}

// fetch runs steps, and then has each side download what the lockfile names.
func (l *locker) fetch(ctx context.Context, before []step) error {
	if err := sandbox.Grant(l.project.tree); err != nil {
		return err
	}
	if err := l.run(ctx, slices.Concat(before, l.fetchSteps(&l.start), l.fetchSteps(&l.end))); err != nil {
		return err
	}
	for _, side := range []*lockedSide{&l.start, &l.end} {
		if side.fetchedOptional.failed && side.fetchedOptional.says(networkTrouble) {
			side.fetched = side.fetchedOptional
		}
	}
	lowered, err := l.readLockfile()
	// What is to be done about one side's failure depends on the other's answer.
	doubtful := l.Presumed() && l.eitherSide(func(a answer) bool { return a.failed && !a.says(networkTrouble) })
	if err != nil || !lowered && !doubtful {
		return err
	}
	if !lowered {
		l.start.presumed, l.end.presumed = false, false
	}
	return l.fetch(ctx, nil)
}

// fetchSteps use the side's own cargo, since releases do not find each other's downloads.
func (l *locker) fetchSteps(side *lockedSide) []step {
	toolchain := side.toolchain
	if side.presumed {
		return nil
	}
	if l.vendors(toolchain) {
		return []step{{cargo: l.resolver, rustc: l.resolver, args: []string{"fetch", "--locked"}, answer: &side.fetched}}
	}
	everything := step{cargo: toolchain, rustc: toolchain, args: []string{"fetch", "--locked"}, answer: &side.fetched}
	if !toolchain.cargoSince(printsUnitGraph) {
		return []step{everything}
	}
	// Planning the build downloads just what it needs, and runs nothing. `fetch --target` and `tree` both miss some
	// of that, and a plain `fetch` reads manifests for other platforms and features, which an old cargo may refuse.
	exact, instead := everything, everything
	exact.plans, instead.fallback = true, "unit-graph"
	exact.args = slices.Concat([]string{"check", "--locked", "--all-targets", "--unit-graph", "-Zunstable-options"}, l.project.scope(), l.project.features)
	if toolchain.cargoSince(ignoresRustVersion) {
		exact.args = append(exact.args, "--ignore-rust-version")
	}
	exact.args = append(exact.args, l.project.fetchTargets(toolchain)...)
	if toolchain.cargoSince(takesConfigFlag) {
		exact.args = append(exact.args, l.project.carried.settings.rustFlagsOptions(cfgFlags(toolchain.RustFlags))...)
	}
	if l.options.Thorough {
		all := exact
		all.answer, everything.answer = &side.fetchedOptional, new(answer)
		if !slices.Contains(all.args, "--all-features") {
			all.args = append(slices.Clone(all.args), "--all-features")
		}
		return []step{everything, all, exact, instead}
	}
	// Further flags, and the settings for docs.rs, can switch on any feature.
	if len(toolchain.CargoFlags) > 0 || l.options.Mode == Doc {
		return []step{everything, exact, instead}
	}
	return []step{exact, instead}
}

// scope selects the whole workspace, unless the subject is one member of it.
func (p *Project) scope() []string {
	if p.dir == p.root {
		return []string{"--all"}
	}
	return nil
}

func (l *locker) sidesByAge() (older, newer *lockedSide) {
	if l.start.toolchain.CargoRelease == l.older.CargoRelease {
		return &l.start, &l.end
	}
	return &l.end, &l.start
}

func (l *locker) eitherSide(test func(answer) bool) bool {
	return test(l.start.fetched) || test(l.end.fetched)
}

// finish gives a side what is its own: its patches, its refusal, its vendored copy.
func (l *locker) finish(ctx context.Context, side *lockedSide) error {
	side.lockfile = l.Lockfile
	if len(side.toolchain.Patches) > 0 && !side.fetched.refused() && !side.fetched.says(networkTrouble) {
		if err := l.patch(ctx, side); err != nil {
			return err
		}
	}
	switch {
	case side.fetched.refused():
		side.refusal = side.fetched.failure(side.lockfile, l.metadata.Members)
	case side.fetched.says(networkTrouble):
		return side.fetched.rejection()
	case l.vendors(side.toolchain):
		return l.vendor(ctx, side)
	}
	// Any other failure is left to the build, which either meets it again or finds a download missing.
	return nil
}

func (l *locker) lockfilePath() string { return path.Join(l.project.root, lockfileName) }

func (l *locker) writeLockfile(content []byte) error {
	return l.root.WriteFile(l.lockfilePath(), content, 0o644)
}

// readLockfile reads the tree's lockfile, if there is one, and lowers it to a format that both sides read.
func (l *locker) readLockfile() (lowered bool, err error) {
	limit := lockfileSize(l.project.manifestSize)
	var found []byte
	if err = checkSize(l.root.FS(), l.lockfilePath(), limit); err == nil {
		found, err = readAtMost(l.root, l.lockfilePath(), limit)
	}
	if errors.Is(err, fs.ErrNotExist) {
		l.Lockfile = nil
		return false, nil
	} else if err != nil {
		return false, rejectResolve("the lockfile cannot be read: " + err.Error())
	}
	if l.Lockfile = readableBy(found, l.older); bytes.Equal(l.Lockfile, found) {
		return false, nil
	}
	l.log.Add("lowered the lockfile's format for cargo "+l.older.CargoRelease, true, false)
	return true, l.writeLockfile(l.Lockfile)
}
