package main

import (
	"os"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
)

// release is what scripts/version.sh printed, if the linker was given that.
var release string

// version falls back on the module's, which Go takes from the git tag or commit.
func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return strings.TrimPrefix(info.Main.Version, "v")
	}
	return "development"
}

func (a *cli) versionCommand() *cobra.Command {
	type versioned struct {
		Version string `json:"version"`
	}
	return &cobra.Command{
		Use: "version", Short: "Print the version", Args: takes(),
		// It needs no home and no defaults, so it answers where those are broken.
		RunE: func(*cobra.Command, []string) error {
			a.started = true
			return answer(a, versioned{version()}, "cratequake %s\n", version())
		},
	}
}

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
