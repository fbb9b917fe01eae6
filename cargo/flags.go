package cargo

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
)

// The keys of a configuration that hold flags.
const (
	rustFlags    = "rustflags"
	rustdocFlags = "rustdocflags"
)

// noLintCap is the level at which --cap-lints changes nothing.
const noLintCap = "forbid"

// flagLists gives the keys of each table that has such flags. Cargo joins those of the [target] tables that match,
// and takes those of [build] only if that gives none.
func (t table) flagLists(name string) [][]string {
	candidates := [][]string{{"build"}}
	for _, platform := range slices.Sorted(maps.Keys(t.table("target"))) {
		candidates = append(candidates, []string{"target", platform})
	}
	return slices.DeleteFunc(candidates, func(keys []string) bool { return len(t.table(keys...).words(name)) == 0 })
}

// flagChoices is flagLists with [build] always among them: whichever flags cargo picks, it reads one of these.
func (t table) flagChoices(name string) [][]string {
	lists := t.flagLists(name)
	if len(t.table("build").words(name)) == 0 {
		lists = append(lists, []string{"build"})
	}
	return lists
}

// setFlags never leaves the list empty, since cargo would then pick another.
func (t table) setFlags(name string, flags []string) {
	if len(flags) == 0 {
		flags = []string{"--cap-lints=" + noLintCap}
	}
	t[name] = listOf(flags)
}

// joinFlags adds a lint cap and a side's flags to the project's, without changing which of those cargo picks.
// Rustc heeds the first cap, and the last of other flags.
func (t table) joinFlags(name, lintCap string, flags []string) {
	var first []string
	if lintCap != noLintCap {
		first = []string{"--cap-lints=" + lintCap}
	}
	if len(first)+len(flags) == 0 {
		return
	}
	for _, keys := range t.flagChoices(name) {
		owner := t.ensure(keys...)
		owner.setFlags(name, slices.Concat(first, owner.words(name), flags))
	}
}

// rustFlagsOptions does for one command what joinFlags does for a file that holds t.
func (t table) rustFlagsOptions(flags []string) []string {
	if len(flags) == 0 {
		return nil
	}
	var options []string
	for _, keys := range t.flagChoices(rustFlags) {
		options = append(options, configOption(append(keys, rustFlags), flags)...)
	}
	return options
}

// configOption is cargo's flag for one setting, or nil for a table, which that flag does not take.
func configOption[T any](keys toml.Key, value T) []string {
	encoded, err := toml.Marshal(map[string]T{"v": value})
	text, isPlain := strings.CutPrefix(strings.TrimSpace(string(encoded)), "v = ")
	if err != nil || !isPlain {
		return nil
	}
	return []string{"--config", keys.String() + "=" + text}
}

// valuedFlags are the flags of rustc and cargo that we look into, by their usual spelling. Each takes a value.
var valuedFlags = map[string]string{
	"-C": "-C", "--codegen": "-C", "-Z": "-Z", "-D": "-D", "--deny": "-D", "-F": "-D", "--forbid": "-D",
	"--cfg": "--cfg", "--sysroot": "--sysroot", "--config": "--config", "--target": "--target",
}

// flag is one flag of a command line, however it was spelled.
type flag struct {
	// name is empty unless the flag is one of valuedFlags.
	name, value string
	words       []string
}

// option splits the value of -C or -Z.
func (f flag) option() (name, value string) {
	name, value, _ = strings.Cut(f.value, "=")
	return strings.ReplaceAll(name, "_", "-"), value
}

func parseFlags(words []string) []flag {
	var flags []flag
	for len(words) > 0 {
		word := words[0]
		name, value, _ := strings.Cut(word, "=")
		if len(word) > 2 && !strings.HasPrefix(word, "--") {
			name, value = word[:2], word[2:]
		}
		length := 1
		if valuedFlags[word] != "" && len(words) > 1 {
			value, length = words[1], 2
		}
		flags = append(flags, flag{valuedFlags[name], value, words[:length]})
		words = words[length:]
	}
	return flags
}

// partitionFlags returns the words of the flags that do not match, and the text of each that does.
func partitionFlags(words []string, matches func(flag) bool) (others, matching []string) {
	for _, f := range parseFlags(words) {
		if matches(f) {
			matching = append(matching, strings.Join(f.words, " "))
		} else {
			others = append(others, f.words...)
		}
	}
	return others, matching
}

func keepFlags(words []string, wanted func(flag) bool) []string {
	kept, _ := partitionFlags(words, func(f flag) bool { return !wanted(f) })
	return kept
}

// replacesToolchain matches another standard library, and a code generator that is not one of the toolchain's own.
func replacesToolchain(f flag) bool {
	option, value := f.option()
	return f.name == "--sysroot" || f.name == "-Z" && option == "codegen-backend" && strings.Contains(value, ".")
}

var cfgOptions = []string{"debug-assertions", "opt-level", "overflow-checks", "panic", "relocation-model", "target-cpu", "target-feature"}

// cfgFlags keeps the flags that set a cfg, which can decide the dependencies.
func cfgFlags(words []string) []string {
	return keepFlags(words, func(f flag) bool {
		option, _ := f.option()
		setsCfg := f.name == "--cfg" || f.name == "-C" && slices.Contains(cfgOptions, option)
		// Rustc reads more arguments from a file named after an @.
		return setsCfg && f.value != "" && !strings.HasPrefix(f.value, "@")
	})
}

// DeniesLints tells whether the side's own flags make a lint an error. Clippy's lints are then capped on neither side.
func (t Toolchain) DeniesLints() bool {
	return slices.ContainsFunc(parseFlags(slices.Concat(t.RustFlags, t.CargoFlags)), func(f flag) bool {
		// To cargo itself, -F names features.
		return f.name == "-D" && (!strings.HasPrefix(f.words[0], "-F") || strings.Contains(f.value, "::") || slices.Contains(t.RustFlags, f.words[0]))
	})
}

// ownCargoFlags leaves out what follows "--", which is for the program that cargo runs.
func (t Toolchain) ownCargoFlags() []string {
	if end := slices.Index(t.CargoFlags, "--"); end >= 0 {
		return t.CargoFlags[:end]
	}
	return t.CargoFlags
}

// globalFlags are those of the side's flags that every subcommand takes.
func (t Toolchain) globalFlags() []string {
	return keepFlags(t.ownCargoFlags(), func(f flag) bool { return f.name == "-Z" || f.name == "--config" })
}

var stdSetting = regexp.MustCompile(`^(unstable\.)?build-std`)

// withoutBuildStd is for commands without a target, which old cargos refuse to combine with it.
func withoutBuildStd(options []string) []string {
	return keepFlags(options, func(f flag) bool { return !stdSetting.MatchString(f.value) })
}
