package main

import (
	_ "embed"
	"strings"

	"github.com/spf13/cobra"
)

// helpText has a section for each command: the line "# COMMAND", the long help, the line "Examples:", and the examples.
//
//go:embed help.txt
var helpText string

// addHelp gives each command its section of helpText.
func addHelp(root *cobra.Command) {
	for _, command := range commandsOf(root) {
		_, section, _ := strings.Cut("\n"+helpText, "\n# "+command.CommandPath()+"\n")
		section, _, _ = strings.Cut(section, "\n# ")
		long, examples, _ := strings.Cut(section, "\nExamples:\n")
		command.Long, command.Example = strings.TrimSpace(long), strings.TrimRight(examples, "\n")
	}
}

// commandsOf lists a command and all below it.
func commandsOf(root *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{root}
	for _, command := range root.Commands() {
		all = append(all, commandsOf(command)...)
	}
	return all
}
