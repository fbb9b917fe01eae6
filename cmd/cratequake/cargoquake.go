package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// cargoProgram is the name under which cargo looks for `cargo quake`.
const cargoProgram = "cargo-quake"

// asCargoSubcommand turns the commands into those of `cargo quake`, and returns the arguments to run them with.
func (a *cli) asCargoSubcommand(root *cobra.Command, args []string) []string {
	root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "cargo quake"}
	root.Long = root.Short + ".\n\nWithout a command it runs check on the project of the current folder, and takes check's flags."
	root.Example = "  cargo quake\n  cargo quake --start 1.79.0 --end stable --all-features"
	for _, command := range commandsOf(root) {
		command.Example = strings.ReplaceAll(command.Example, "  cratequake ", "  cargo quake ")
		if command.Name() == "check" {
			a.findProjectAsCargoDoes(command)
		}
	}
	// Cargo passes the subcommand's name first.
	if len(args) > 0 && args[0] == "quake" {
		args = args[1:]
	}
	if len(args) == 1 && args[0] == "-V" {
		return []string{"--version"}
	}
	if meansCheck(args) {
		return append([]string{"check"}, args...)
	}
	return args
}

// meansCheck is false for any plain word, so that a mistyped command is not taken for a crate to download.
func meansCheck(args []string) bool {
	for len(args) > 0 {
		switch first := args[0]; {
		case first == "--json" || strings.HasPrefix(first, "--home="):
			args = args[1:]
		case first == "--home":
			args = args[min(2, len(args)):]
		case slices.Contains([]string{"-h", "--help", "-v", "--version"}, first):
			return false
		default:
			return strings.IndexAny(first, "-./") == 0
		}
	}
	return true
}

func (a *cli) findProjectAsCargoDoes(check *cobra.Command) {
	compare, manifest := check.RunE, check.Flags().Lookup("manifest-path")
	check.RunE = func(command *cobra.Command, args []string) error {
		if len(args) > 0 {
			return compare(command, args)
		}
		a.started = true
		dir, err := cargoProject(manifest.Value.String())
		if err != nil {
			return err
		}
		if err := manifest.Value.Set(""); err != nil {
			return err
		}
		return compare(command, []string{dir})
	}
}
