// Command cratequake tells what a change of Rust toolchain breaks.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"cratequake/internal/fault"
	"cratequake/internal/text/redact"
)

const (
	exitRegressed   = 1
	exitBadInput    = 2
	exitUnfinished  = 3
	exitInterrupted = 130
)

// exitStatus ends the program with that status. The command has already said why.
type exitStatus int

func (e exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

func main() { os.Exit(run(filepath.Base(os.Args[0]), os.Args[1:])) }

func run(program string, args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// A second Ctrl-C ends the program at once; the next start clears up after it.
	context.AfterFunc(ctx, stop)

	a := newCLI(ctx)
	root := a.rootCommand()
	if program == cargoProgram {
		args = a.asCargoSubcommand(root, args)
	}
	root.SetArgs(args)
	command, err := root.ExecuteContextC(ctx)
	if err != nil && !a.started {
		// Cobra puts its suggestions on lines of their own.
		text := strings.NewReplacer("\n\nDid you mean this?\n\t", "; perhaps you meant ", "\n\t", " or ").Replace(err.Error())
		err = fault.Input("%s; see `%s --help`", redact.Line(text), command.CommandPath())
	}
	a.screen.endBars()
	if closeErr := a.app.Close(ctx); closeErr != nil {
		a.notice("could not clean up: " + closeErr.Error())
	}
	return a.exitCode(err, ctx.Err() != nil)
}

// exitCode is the one place where errors become messages and exit codes.
func (a *cli) exitCode(err error, interrupted bool) int {
	if status, said := errors.AsType[exitStatus](err); said {
		return int(status)
	}
	switch {
	case err == nil:
		return 0
	case interrupted:
		a.notice("interrupted; finished results are kept")
		return exitInterrupted
	}
	for line := range strings.SplitSeq(err.Error(), "\n") {
		a.notice(line)
	}
	if fault.IsInput(err) {
		return exitBadInput
	}
	return exitUnfinished
}

func (a *cli) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "cratequake",
		Short:         "Find out what a new Rust toolchain breaks",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().StringVar(&a.homeFlag, "home", "", "folder for the database, caches and toolchains (default $CRATEQUAKE_HOME, else the XDG folders)")
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print JSON Lines on stdout, and nothing else there")
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Compare:", []*cobra.Command{a.checkCommand(), a.runCommand(), a.botCommand(), a.mergeCommand(), a.importCommand()}},
		{"Read results:", []*cobra.Command{a.listCommand(), a.resultsCommand(), a.causesCommand(), a.logCommand(), a.reportCommand(), a.publishCommand()}},
		{"Investigate:", []*cobra.Command{a.bisectCommand(), a.reduceCommand(), a.draftCommand(), a.explainCommand(), a.shellCommand()}},
		{"Run on many machines:", []*cobra.Command{a.serveCommand(), a.workerCommand(), a.fleetCommand()}},
		{"Manage this machine:", []*cobra.Command{
			a.toolchainCommand(), a.doctorCommand(), a.gcCommand(), a.backupCommand(), a.deleteCommand(), a.versionCommand(),
		}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, command := range group.commands {
			command.GroupID = group.title
			root.AddCommand(command)
		}
	}
	root.AddCommand(a.manCommand())
	addHelp(root)
	readProjectDefaults(root, "check", "run", "bisect", "reduce", "causes", "merge")
	return root
}
