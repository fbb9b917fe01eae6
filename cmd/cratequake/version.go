package main

import (
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version is the module's, which Go takes from the git tag or commit.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "development"
}

func (a *app) versionCommand() *cobra.Command {
	type versioned struct {
		Version string `json:"version"`
	}
	return &cobra.Command{
		Use: "version", Short: "Print the version", Args: takes(),
		RunE: a.action(func([]string) error { return answer(a, versioned{version()}, "cratequake %s\n", version()) }),
	}
}
