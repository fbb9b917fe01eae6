package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"cratequake/cargo"
	"cratequake/internal/check/pin"
	"cratequake/internal/fault"
	"cratequake/internal/toolchain"
)

func (a *cli) toolchainCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "toolchain", Short: "Install, link, list and remove toolchains", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(a.toolchainInstallCommand(), &cobra.Command{
		Use: "link NAME DIR", Short: "Give a name to a folder that contains bin/rustc", Args: takes("NAME", "DIR"),
		RunE: a.action(func(args []string) error { return a.app.Toolchains().Link(a.ctx, args[0], args[1]) }),
	}, &cobra.Command{
		Use: "list", Short: "Show the toolchains that need no download", Args: takes(),
		RunE: a.action(func([]string) error { return a.listToolchains() }),
	}, &cobra.Command{
		Use: "remove NAME", Short: "Remove a link or a download", Args: takes("NAME"),
		RunE: a.action(func(args []string) error { return a.app.Toolchains().Remove(a.ctx, args[0]) }),
	})
	return command
}

func (a *cli) toolchainInstallCommand() *cobra.Command {
	command := &cobra.Command{Use: "install TOOLCHAIN...", Short: "Download releases or CI builds"}
	modeName := command.Flags().String("mode", string(cargo.Check), "also install the components that this mode needs")
	command.RunE = a.action(func(args []string) error {
		mode, err := cargo.ParseMode(*modeName)
		if err != nil {
			return err
		}
		if len(args) == 0 {
			return fault.Input("name a toolchain to install, such as beta or 1.80.1")
		}
		for _, name := range args {
			spec, err := toolchain.Parse(name)
			if err != nil {
				return err
			}
			installed, err := a.app.Toolchains().Install(a.ctx, spec, pin.NeedsOf(mode))
			if err != nil {
				return err
			}
			described := pin.Side{Toolchain: installed}.Describe()
			if err := answer(a, described, "%s: %s\n", described.Name, described.Version); err != nil {
				return err
			}
		}
		return nil
	})
	return command
}

func (a *cli) listToolchains() error {
	entries, err := a.app.Toolchains().List(a.ctx)
	if err != nil {
		return err
	}
	return answerTable(a, entries, "NAME\tFROM\tVERSION", func(e toolchain.Entry) string {
		return fmt.Sprintf("%s\t%s\t%s", e.Name, e.Origin, cmp.Or(e.Problem, e.Version))
	})
}
