package main

import (
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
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
