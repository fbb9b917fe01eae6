//go:build linux

package supervisor

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"cratequake/internal/cache/unitcache/confine"
	"cratequake/internal/cache/unitcache/wrapper"
)

type kind int

const (
	// question is cargo asking rustc about itself.
	question kind = iota
	compilation
	scriptRun
)

// unit is one command, with all that it may depend on.
type unit struct {
	kind         kind
	program, dir string
	args, env    []string
	sources      []source
	inputs       []*unit
	// destination is where cargo expects the output: rustc's --out-dir, or a script's OUT_DIR.
	destination string
	key         string

	// Once it is finished, id stands for its key and its output, and paths lists that output.
	id    string
	paths []string
	// standIn, for a compiled build script, is the file that cargo takes for it.
	standIn string
}

func (u *unit) private() string { return filepath.Join(privatePath, u.key) }
func (u *unit) tmp() string     { return filepath.Join(u.private(), "tmp") }

// out is where the unit writes. Rustc's destination is shared with other units, and a script's is not.
func (u *unit) out() string {
	if u.kind == scriptRun {
		return u.destination
	}
	return filepath.Join(u.private(), "out")
}

// errNotShared is for the subject's own units, and those of packages in folders.
var errNotShared = errors.New("it is not a downloaded package")

// describe works out what a call would read and write.
func (s *supervisor) describe(call wrapper.Call) (*unit, error) {
	u := &unit{dir: call.Dir, args: call.Args, env: withoutOthersGates(call.Args, stableEnv(call.Env))}
	own, downloaded := s.sources.holding(call.Dir)
	var err error
	switch {
	case len(call.Args) < 2:
		return nil, errNotShared
	case call.Role == wrapper.Compiler && isQuestion(call.Args):
		u.kind, u.dir = question, "/"
	case !downloaded:
		return nil, errNotShared
	case call.Role == wrapper.Compiler:
		u.kind, u.sources = compilation, []source{own}
		err = s.describeCompilation(u)
	default:
		u.kind, u.sources = scriptRun, []source{own}
		err = s.describeScriptRun(u)
	}
	if err != nil {
		return nil, err
	}
	if u.kind != scriptRun {
		// The PATH of the call is a build script's to set, and cargo would search that one too.
		u.program = wrapper.LookPath(u.args[0], variable(u.env, "PATH"))
	}
	s.addMentioned(u)
	u.key = s.keyOf(u)
	return u, nil
}

// isQuestion looks past a workspace wrapper, such as clippy's, which comes before rustc.
func isQuestion(args []string) bool {
	if filepath.Base(args[1]) == "rustc" && len(args) > 2 {
		args = args[1:]
	}
	return args[1] == "-vV" || len(args) > 3 && slices.Equal(args[1:4], []string{"-", "--crate-name", "___"})
}

func (s *supervisor) describeCompilation(u *unit) error {
	dirs := flagValues(u.args, "--out-dir")
	if len(dirs) != 1 || !inTarget(dirs[0]) || len(flagValues(u.args, "--crate-name")) != 1 {
		return errors.New("its command line has an unknown form")
	}
	u.destination = dirs[0]
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, extern := range flagValues(u.args, "--extern") {
		if _, path, found := strings.Cut(extern, "="); found && s.outputs[path] == nil {
			return fmt.Errorf("it needs %s, which is not from the store", path)
		}
	}
	return nil
}

// describeScriptRun reads the arguments that the stand-in's #! line gives: the script's key, and then its path.
func (s *supervisor) describeScriptRun(u *unit) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	script := s.scripts[u.args[0]]
	u.args, u.destination = u.args[1:], variable(u.env, "OUT_DIR")
	if script == nil || !inTarget(u.destination) || filepath.Base(u.destination) != "out" || s.claimed[u.destination] || !isEmpty(u.destination) {
		return errors.New("its build script is run in an unknown way")
	}
	s.claimed[u.destination] = true
	u.program, u.inputs = script.executable(), []*unit{script}
	return nil
}

// executable is the real file of a compiled build script.
func (u *unit) executable() string { return filepath.Join(u.out(), filepath.Base(u.standIn)) }

var mentionedPath = regexp.MustCompile(`(?:` + targetPath + `|` + homePath + `)/[^\s:;,="'\x1f]+`)

// addMentioned finds a unit's inputs. Cargo names each in an argument or a variable: --extern, OUT_DIR, DEP_*.
func (s *supervisor) addMentioned(u *unit) {
	var paths []string
	for _, text := range slices.Concat(u.args, u.env) {
		if strings.Contains(text, targetPath) || strings.Contains(text, homePath) {
			paths = append(paths, mentionedPath.FindAllString(text, -1)...)
		}
	}
	for _, path := range paths {
		if found, ok := s.sources.holding(path); ok && !slices.Contains(u.sources, found) {
			u.sources = append(u.sources, found)
		}
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, path := range paths {
		for path = filepath.Clean(path); len(path) > len(targetPath); path = filepath.Dir(path) {
			if input := s.outputs[path]; input != nil && !slices.Contains(u.inputs, input) {
				u.inputs = append(u.inputs, input)
			}
		}
	}
}

func (s *supervisor) keyOf(u *unit) string {
	var contents, inputs []string
	for _, source := range u.sources {
		contents = append(contents, source.dir, source.contents)
	}
	for _, input := range u.inputs {
		inputs = append(inputs, input.id)
	}
	return u.tagged(s.ToolchainID, []string{s.Platform, strconv.Itoa(int(u.kind)), u.dir}, u.args, u.env, contents, inputs)
}

// tagged makes a key for something of this unit's package.
func (u *unit) tagged(toolchainID string, parts ...[]string) string {
	sum := sha256.New()
	for _, texts := range append(parts, []string{toolchainID}) {
		// No argument or variable can hold a zero byte.
		_, _ = fmt.Fprintf(sum, "%d\x00%s\x00", len(texts), strings.Join(texts, "\x00"))
	}
	return fmt.Sprintf("%x-%s", sum.Sum(nil), Tag(toolchainID, variable(u.env, "CARGO_PKG_NAME")+" "+variable(u.env, "CARGO_PKG_VERSION")))
}

// withoutOthersGates drops a RUSTC_BOOTSTRAP that names only other crates. Rustc ignores that, and with it
// a subject that is allowed feature gates would share no dependency.
func withoutOthersGates(args, env []string) []string {
	allowed := variable(env, "RUSTC_BOOTSTRAP")
	own := append(flagValues(args, "--crate-name"), "1", "-1", strings.ReplaceAll(variable(env, "CARGO_PKG_NAME"), "-", "_"))
	if slices.ContainsFunc(strings.Split(allowed, ","), func(name string) bool { return slices.Contains(own, name) }) {
		return env
	}
	return slices.DeleteFunc(env, func(setting string) bool { return setting == "RUSTC_BOOTSTRAP="+allowed })
}

// unkeyed are the variables that vary harmlessly or belong to the first pass. No unit sees the value that came with
// the call, which the subject could have chosen.
var unkeyed = []string{
	"NUM_JOBS", "CARGO_MAKEFLAGS", "PWD", "OLDPWD", "SHLVL", "_", "RUSTC_WRAPPER", wrapperVariable, rustdocVariable, jobsVariable,
}

func stableEnv(env []string) []string {
	var stable []string
	for _, setting := range env {
		if setting == "RUSTDOC="+wrapper.Refuser {
			setting = "RUSTDOC=rustdoc"
		} else if dirs, found := strings.CutPrefix(setting, libraryPath); found {
			setting = libraryPath + strings.Join(slices.DeleteFunc(strings.Split(dirs, ":"), unitFolder.MatchString), ":")
		}
		if name, _, valid := strings.Cut(setting, "="); valid && !slices.Contains(unkeyed, name) {
			stable = append(stable, setting)
		}
	}
	slices.Sort(stable)
	return stable
}

const libraryPath = "LD_LIBRARY_PATH="

// unitFolder is for cargo's newer layout, in which each unit has a folder of its own, and the library path names
// that of any unit, even the subject's. The loader needs none of them, since no script with a library is stored.
var unitFolder = regexp.MustCompile(`^` + targetPath + `/.*/build/[^/]+/[0-9a-f]+/out$`)

func variable(env []string, name string) string {
	for _, setting := range env {
		if value, found := strings.CutPrefix(setting, name+"="); found {
			return value
		}
	}
	return ""
}

// flagValues reads a flag as cargo spells it, with the value in the next argument.
func flagValues(args []string, flag string) []string {
	var values []string
	for i := 1; i < len(args); i++ {
		if args[i-1] == flag {
			values = append(values, args[i])
		}
	}
	return values
}

// closure lists the sources and the outputs that a unit may read.
func (u *unit) closure() []string {
	readable, seen := map[string]bool{}, map[*unit]bool{}
	var visit func(*unit)
	visit = func(u *unit) {
		if seen[u] {
			return
		}
		seen[u] = true
		for _, source := range u.sources {
			readable[source.dir] = true
		}
		for _, path := range u.paths {
			readable[path] = true
		}
		for _, input := range u.inputs {
			visit(input)
		}
	}
	visit(u)
	return slices.Collect(maps.Keys(readable))
}

// runsForeignCode is false for a unit in which only the compiler acts: it is no build script, and can load no macro.
func (u *unit) runsForeignCode() bool {
	return u.kind == scriptRun || slices.ContainsFunc(u.closure(), func(path string) bool { return strings.HasSuffix(path, ".so") })
}

// command lets a unit read its own closure and nothing else of the build.
func (s *supervisor) command(u *unit) confine.Command {
	policy := basePolicy()
	policy.Own, policy.Readable = []string{u.out(), u.tmp()}, u.closure()

	args := slices.Clone(u.args)
	env := slices.DeleteFunc(slices.Clone(u.env), func(setting string) bool { return strings.HasPrefix(setting, "TMPDIR=") })
	// PWD leads to the subject, as it does in the plain pass, so that a unit that follows it is noticed.
	env = append(env, "TMPDIR="+u.tmp(), "PWD="+subjectPath, "CARGO_MAKEFLAGS="+makeFlags)
	if jobs, set := os.LookupEnv(jobsVariable); set {
		env = append(env, jobsVariable+"="+jobs)
	}
	switch u.kind {
	case scriptRun:
		env = append(env, "NUM_JOBS="+strconv.Itoa(s.jobs))
	case compilation:
		args[slices.Index(args, "--out-dir")+1] = u.out()
		for _, search := range flagValues(args, "-L") {
			if dir, found := strings.CutPrefix(search, "dependency="); found && inTarget(dir) {
				policy.Listable = append(policy.Listable, dir)
			}
		}
	}
	return confine.Command{
		Program: u.program, Dir: u.dir, Args: args, Env: env, Inherited: s.slots.jobserver(), Policy: policy,
		Incurious: !u.runsForeignCode(),
	}
}
