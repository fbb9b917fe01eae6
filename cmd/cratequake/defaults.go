package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"cratequake/internal/app/launch"
	"cratequake/internal/config"
	"cratequake/internal/fault"
	"cratequake/internal/text/redact"
)

// readProjectDefaults marks the commands that a project's cratequake.toml applies to.
func readProjectDefaults(root *cobra.Command, names ...string) {
	for _, command := range root.Commands() {
		if slices.Contains(names, command.Name()) {
			command.Flags().Bool(config.NoProjectFlag, false, "ignore the cratequake.toml in this folder or above")
		}
	}
}

// applyDefaults gives each flag that was not typed its value from the environment, the project's file or the user's.
// Such a flag does not count as changed, so it gives way to --pr, to --fleet and to a stored experiment.
func (a *cli) applyDefaults(command *cobra.Command, args []string) error {
	flags := command.Flags()
	ignore, err := flags.GetBool(config.NoProjectFlag)
	defaults, err := config.Load(err == nil && !ignore, validateDefault)
	if err != nil {
		return err
	}
	var fromProject []string
	for _, s := range config.Settings {
		flag := flags.Lookup(s.Name)
		if flag == nil || flag.Changed {
			continue
		}
		value, isProjects, err := defaults.Value(s, args)
		if err != nil {
			return err
		}
		if value == "" {
			continue
		}
		if err := flag.Value.Set(value); err != nil {
			return fault.Input("the default for --%s: %w", s.Name, err)
		}
		a.defaulted = append(a.defaulted, s.Name)
		if isProjects {
			fromProject = append(fromProject, s.Name+"="+value)
		}
	}
	// The user may not know that the file is there, and it decides what is compared. A launcher has said so already.
	if len(fromProject) > 0 && !launch.Inside() {
		a.notice(redact.Line("defaults from " + defaults.ProjectFile + ": " + strings.Join(fromProject, " ")))
	}
	return nil
}

// validateDefault gives a value to flags of its own, so that a default meets the very checks that a typed value does.
func validateDefault(s config.Setting, value string) error {
	if s.IsPath {
		return nil
	}
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	build, options, policy := addBuildFlags(set), addSubjectOptions(set), addPolicyFlags(set)
	set.Bool("regressions-only", false, "")
	if err := set.Lookup(s.Name).Value.Set(value); errors.As(err, new(*strconv.NumError)) || err != nil && s.Name == "timeout" {
		return fmt.Errorf("%q is not valid; use a value such as %s", value, s.Example)
	} else if err != nil {
		return err
	}
	if _, _, err := build.parse(); err != nil {
		return err
	}
	if _, err := policy.parse(); err != nil {
		return err
	}
	_, err := typedSubject("/", *options)
	return err
}
