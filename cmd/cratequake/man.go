package main

import (
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
)

const about = `cratequake builds folders, repositories and registry crates on two Rust toolchains in Docker,
compares what the compiler says, and groups the differences by cause.

A flag that is not given takes its default from the environment (CRATEQUAKE_END for --end), else from
a cratequake.toml in the current folder or above, else from ~/.config/cratequake/cratequake.toml.

The exit code is 0 if nothing regressed, 1 if something did, 2 for bad input, 3 if the work could not
be finished, and 130 if it was interrupted.`

// manCommand is for those who make packages.
func (a *cli) manCommand() *cobra.Command {
	return &cobra.Command{
		Use: "man DIR", Short: "Write a man page for each command", Args: takes("DIR"), Hidden: true,
		RunE: func(command *cobra.Command, args []string) error {
			a.started = true
			if err := os.MkdirAll(args[0], 0o755); err != nil {
				return err
			}
			root := command.Root()
			root.DisableAutoGenTag = true
			return doc.GenManTree(root, &doc.GenManHeader{Source: "cratequake " + version(), Manual: "cratequake manual"}, args[0])
		},
	}
}
