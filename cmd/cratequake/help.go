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
	sections := map[string]string{}
	for section := range strings.SplitSeq("\n"+helpText, "\n# ") {
		path, text, _ := strings.Cut(section, "\n")
		sections[path] = text
	}
	for _, command := range commandsOf(root) {
		long, examples, _ := strings.Cut(sections[command.CommandPath()], "\nExamples:\n")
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
