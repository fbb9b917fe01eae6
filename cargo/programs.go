package cargo

import (
	"context"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"cratequake/sandbox"
)

// A project may prefer a linker, a runner or a C compiler that only its owner's machine has. With it nothing would
// build on either side, so both do without.

var (
	compilerVariable = regexp.MustCompile(`^(HOST_|TARGET_)?(CC|CXX|AR)(_.*)?$`)
	linkerChoice     = regexp.MustCompile(`^(?:-fuse-ld|--ld-path)=(\S+)$`)
	toolchainLinkers = []string{"rust-lld", "wasm-component-ld", "llvm-bitcode-linker"}
)

// programOf is the linker that a flag of rustc chooses, if it does.
func programOf(f flag) string {
	option, value := f.option()
	choice := linkerChoice.FindStringSubmatch(value)
	switch {
	case f.name == "-C" && option == "linker":
		return value
	case f.name != "-C" || !strings.HasPrefix(option, "link-arg") || choice == nil:
		return ""
	case strings.HasPrefix(value, "-fuse-ld") && !strings.Contains(choice[1], "/"):
		return "ld." + choice[1]
	default:
		return choice[1]
	}
}

// dropPrograms removes from a configuration each setting for whose program drop is true.
// It asks only about programs that are to come from the image.
func (t table) dropPrograms(drop func(program string) bool) {
	unwanted := func(command ...string) bool {
		if len(command) == 0 || command[0] == "" {
			return false
		}
		program := command[0]
		inProject := within(program, sourcePath) || strings.Contains(program, "/") && !path.IsAbs(program)
		return !inProject && !slices.Contains(toolchainLinkers, program) && drop(program)
	}
	for _, platform := range t.platforms() {
		for _, key := range []string{"linker", "runner"} {
			if unwanted(platform.words(key)...) {
				delete(platform, key)
			}
		}
	}
	env := t.table("env")
	for name := range env {
		if compilerVariable.MatchString(name) && unwanted(append(env.words(name), env.table(name).words("value")...)...) {
			delete(env, name)
		}
	}
	for _, name := range []string{rustFlags, rustdocFlags} {
		for _, keys := range t.flagLists(name) {
			owner := t.table(keys...)
			owner.setFlags(name, keepFlags(owner.words(name), func(f flag) bool { return !unwanted(programOf(f)) }))
		}
	}
}

// settleSettings gives both sides the project's configuration without the programs that the image lacks.
// It starts a container only if the configuration names a program.
func (l *locker) settleSettings(ctx context.Context) error {
	l.settings = l.project.carried.settings.clone()
	named := map[string]bool{}
	l.settings.dropPrograms(func(program string) bool {
		named[program] = true
		return false
	})
	if len(named) == 0 {
		return nil
	}
	const script = `for name; do [ -x "$(command -v -- "$name")" ] || printf '%s\n' "$name"; done`
	var printed strings.Builder
	exit, err := l.runner.Engine.Run(ctx, sandbox.Command{
		Image: l.runner.Image.ID, Mounts: l.runner.Image.Mounts, Owner: l.runner.Owner, Stdout: &printed,
		Args: append([]string{"/bin/sh", "-c", script, "sh"}, slices.Sorted(maps.Keys(named))...), Env: []string{"PATH=" + systemPath},
		Limits: sandbox.Limits{Memory: fetchLimits.Memory, Processes: fetchLimits.Processes, Timeout: 2 * time.Minute},
	})
	if err != nil {
		return err
	}
	if exit != (sandbox.Exit{}) {
		return fmt.Errorf("the search in the image for the programs that the cargo configuration names ended with status %d", exit.Code)
	}
	missing := map[string]bool{}
	for line := range strings.Lines(printed.String()) {
		program := strings.TrimSuffix(line, "\n")
		missing[program] = true
		l.log.Add("cargo configuration: left out "+program+", which the image does not have", true, false)
	}
	l.settings.dropPrograms(func(program string) bool { return missing[program] })
	return nil
}
