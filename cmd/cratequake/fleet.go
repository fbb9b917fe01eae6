package main

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"

	"cratequake/internal/fleet/wire"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const defaultFleet = "nats://" + wire.DefaultAddress

func addAccessFlags(set *pflag.FlagSet, defaultURL, usage string) *wire.Access {
	access := new(wire.Access)
	set.StringVar(&access.URL, "fleet", defaultURL, usage)
	set.StringVar(&access.Credentials, "credentials", "", "a file from the fleet add command; not needed on the coordinator's machine")
	set.StringVar(&access.CA, "ca", "", "the certificate authority of an external NATS cluster")
	return access
}

func (a *cli) fleetCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "fleet", Short: "Manage a fleet's credentials and experiments", Args: takes(),
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(a.fleetAddCommand(), a.fleetRevokeCommand(), a.fleetMembersCommand(), a.fleetConfigCommand(), a.fleetStatusCommand(), a.fleetCancelCommand())
	return command
}

func (a *cli) fleetAddCommand() *cobra.Command {
	command := &cobra.Command{Use: "add NAME", Short: "Create credentials for a worker or a submitter", Args: takes("NAME")}
	role := command.Flags().String("role", string(wire.Worker), "worker or submitter")
	out := command.Flags().String("out", "", "the file to write (default NAME.credentials)")
	command.RunE = a.action(func(args []string) error {
		type made struct {
			Name string `json:"name"`
			Role string `json:"role"`
			Path string `json:"path"`
		}
		path := cmp.Or(*out, args[0]+".credentials")
		if err := wire.RosterOf(a.app.Dirs).Add(args[0], wire.Role(*role), path); err != nil {
			return err
		}
		return answer(a, made{args[0], *role, path}, "Wrote %s. Copy it to the %s's machine, and name it there with --credentials.\n", path, *role)
	})
	return command
}

func (a *cli) fleetRevokeCommand() *cobra.Command {
	return &cobra.Command{
		Use: "revoke NAME", Short: "Revoke credentials", Args: takes("NAME"),
		RunE: a.action(func(args []string) error {
			type revoked struct {
				Revoked string `json:"revoked"`
			}
			if err := wire.RosterOf(a.app.Dirs).Revoke(args[0]); err != nil {
				return err
			}
			return answer(a, revoked{args[0]}, "Revoked %s.\n", args[0])
		}),
	}
}

func (a *cli) fleetMembersCommand() *cobra.Command {
	return &cobra.Command{
		Use: "members", Short: "List the credentials that are valid", Args: takes(),
		RunE: a.action(func([]string) error {
			members, err := wire.RosterOf(a.app.Dirs).Members()
			for i := 0; i < len(members) && err == nil; i++ {
				err = answer(a, members[i], "%-12s %s\n", members[i].Role, members[i].Name)
			}
			return err
		}),
	}
}

func (a *cli) fleetConfigCommand() *cobra.Command {
	return &cobra.Command{
		Use: "nats-config", Short: "Print the configuration for your own NATS cluster", Args: takes(),
		RunE: a.action(func([]string) error {
			type config struct {
				Config string `json:"config"`
			}
			text, err := wire.RosterOf(a.app.Dirs).NATSConfig()
			if err != nil {
				return err
			}
			return answer(a, config{text}, "%s", text)
		}),
	}
}

func (a *cli) fleetStatusCommand() *cobra.Command {
	command := &cobra.Command{Use: "status", Short: "Show the queue, the experiments and the workers", Args: takes()}
	access := addAccessFlags(command.Flags(), defaultFleet, "the fleet's address")
	command.RunE = a.action(func([]string) error {
		link, err := a.app.Dial(*access, wire.Submitter)
		if err != nil {
			return err
		}
		defer link.Close()
		status, err := link.Status(a.ctx)
		if err != nil {
			return err
		}
		return answer(a, status, "%s", fleetText(status))
	})
	return command
}

func fleetText(status wire.Status) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	row := func(format string, args ...any) {
		_, _ = fmt.Fprintln(table, strings.TrimRight(fmt.Sprintf(format, args...), " \t"))
	}
	row("Queue: %s waiting, %d taken. %s", count(status.Queue.Waiting, "job"), status.Queue.Taken, status.Queue.Problem)
	row("\nEXPERIMENT\tPRIORITY\tDONE\tSTATE")
	for _, e := range status.Experiments {
		row("%s\t%d\t%d/%d\t%s", e.Name, e.Priority, e.Done, e.Total, cmp.Or(e.Problem, e.State))
	}
	row("\nWORKER\tBUILDING\tRESULTS\tSTATE")
	for _, w := range status.Workers {
		row("%s\t%d/%d\t%d\t%s", w.Name, len(w.Building), w.Slots, w.Results, strings.TrimSuffix(w.State+": "+w.Problem, ": "))
	}
	_ = table.Flush()
	return text.String()
}

func (a *cli) fleetCancelCommand() *cobra.Command {
	command := &cobra.Command{Use: "cancel NAME", Short: "Stop an experiment; its finished results are kept", Args: takes("NAME")}
	access := addAccessFlags(command.Flags(), defaultFleet, "the fleet's address")
	command.RunE = a.action(func(args []string) error {
		type stopped struct {
			Name  string `json:"name"`
			State string `json:"state"`
		}
		link, err := a.app.Dial(*access, wire.Submitter)
		if err != nil {
			return err
		}
		defer link.Close()
		state, err := link.Cancel(a.ctx, args[0])
		if err != nil {
			return err
		}
		return answer(a, stopped{args[0], state}, "%s: %s.\n", args[0], state)
	})
	return command
}
