package main

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"cratequake/images"
	"cratequake/internal/app"
	"cratequake/internal/app/launch"
	"cratequake/internal/config"
	"cratequake/internal/config/defaults"
	"cratequake/internal/report/site"
	"cratequake/sandbox"
)

// runOrLaunch runs a command's body here, or has a container run the whole command line.
func (a *cli) runOrLaunch(command *cobra.Command, args []string, body func([]string) error) error {
	if launch.Inside() {
		return a.runLaunched(command, args, body)
	}
	mode, err := launch.ModeOf(a.app.Dirs)
	switch {
	case err != nil:
		return err
	// explain needs neither the home nor the engine.
	case mode == launch.Native || command.Name() == "explain":
		return body(args)
	case mode == launch.InContainer:
		return a.launch(command, args, false)
	}
	if !mustKnowFirst(command, args) || a.engineSharesFiles() {
		// A command finds this out before it stores or prints a result.
		if err := body(args); !errors.Is(err, sandbox.ErrNotShared) {
			return err
		}
	}
	a.screen.endBars()
	a.notice("the engine cannot see this machine's files, so commands now run in a container, with their home in a volume")
	return a.launch(command, args, true)
}

func (a *cli) runLaunched(command *cobra.Command, args []string, body func([]string) error) (err error) {
	if a.app.Dirs, err = launch.Enter(version()); err != nil {
		return err
	}
	if command.Name() == "gc" && flagText(command, "all") == "true" && flagText(command, "dry-run") == "false" {
		if err := launch.ClearCopies(); err != nil {
			return err
		}
	}
	return body(args)
}

// mustKnowFirst is for a command that would not end with the engine's refusal, or could not be run a second time.
func mustKnowFirst(command *cobra.Command, args []string) bool {
	if flagText(command, "dry-run") == "true" || command.Name() != "worker" && flagText(command, "fleet") != "" {
		return false
	}
	named := whatItNames(command, args)
	readsOnce := named.ReadsStdin || slices.ContainsFunc(named.Files, launch.IsPipe)
	return slices.Contains([]string{"doctor", "worker", "bot"}, command.Name()) || readsOnce && command.Flag("image") != nil
}

// engineSharesFiles leaves every other problem for the command to report. The host image needs no download.
func (a *cli) engineSharesFiles() bool {
	quiet := &app.App{Dirs: a.app.Dirs, Notice: func(string) {}}
	defer func() { _ = quiet.Close(a.ctx) }()
	machine, err := quiet.Machine(a.ctx)
	if err == nil {
		_, err = machine.Image(a.ctx, images.Host)
	}
	return !errors.Is(err, sandbox.ErrNotShared)
}

func (a *cli) launch(command *cobra.Command, args []string, notShared bool) error {
	options := launch.Options{Dirs: a.app.Dirs, Version: version(), NotShared: notShared, Notice: a.notice}
	named := whatItNames(command, args)
	if err := addDefaults(command, &named, &options); err != nil {
		return err
	}
	if command.Name() == "reduce" {
		// The container gets no copy of what the folder holds.
		if err := checkReduceFlags(flagText(command, "out"), 1); err != nil {
			return err
		}
	}
	container, err := launch.Prepare(a.ctx, options)
	if command.Name() == "doctor" {
		err = a.examineLaunch(container, err)
	}
	if err != nil {
		return err
	}
	defer func() { _ = container.Close() }()
	status, err := container.Run(a.ctx, named)
	if err == nil && status != 0 {
		return exitStatus(status)
	}
	return err
}

func (a *cli) examineLaunch(container *launch.Container, problem error) error {
	const line = "%-4s  %-10s  %s\n"
	if problem != nil {
		found := examination{Check: "launch", Detail: problem.Error()}
		return errors.Join(answer(a, found, line, "FAIL", found.Check, found.Detail), exitStatus(exitUnfinished))
	}
	found := examination{Check: "launch", OK: true, Detail: "commands run " + container.String()}
	return answer(a, found, line, "ok", found.Check, found.Detail)
}

// addDefaults passes on the files of defaults, and finds the user's image also for a command that has no such flag.
func addDefaults(command *cobra.Command, named *launch.Command, options *launch.Options) error {
	files, err := config.Load(flagText(command, config.NoProjectFlag) == "false", validateDefault)
	if err != nil {
		return err
	}
	named.Files = append(named.Files, defaults.UserPath(), files.ProjectFile, files.ProjectAccepted())
	named.Files = slices.DeleteFunc(named.Files, func(path string) bool { return path == "" })
	if options.Image = flagText(command, "image"); options.Image == "" {
		options.Image, _, err = files.Value(config.Setting{Name: "image"}, nil)
	}
	return err
}

// flagText is empty for a flag that the command lacks.
func flagText(command *cobra.Command, name string) string {
	if flag := command.Flag(name); flag != nil {
		return flag.Value.String()
	}
	return ""
}

// offlineCommands download nothing, so they neither read cargo's configuration nor run its credential providers.
var offlineCommands = strings.Fields(`list results causes log report draft merge import gc delete backup
	link remove add revoke members nats-config status cancel`)

// whatItNames finds the files and addresses in a command line. A new flag or argument that is a path belongs here.
func whatItNames(command *cobra.Command, args []string) launch.Command {
	named := launch.Command{Args: slices.Clone(os.Args), Downloads: !slices.Contains(offlineCommands, command.Name())}
	named.Args[0] = filepath.Base(named.Args[0])
	for _, name := range []string{"list", "accept", "overrides", "dump", "repos", "credentials", "ca"} {
		switch path := strings.TrimPrefix(flagText(command, name), "file://"); {
		case path == "-":
			named.ReadsStdin = true
		case path != "" && !strings.Contains(path, "://"):
			named.Files = append(named.Files, path)
		}
	}
	for _, name := range []string{"listen", "status", "webhook"} {
		if address := flagText(command, name); address != "" && (name != "listen" || flagText(command, "nats") == "") {
			named.Listens = append(named.Listens, address)
		}
	}
	out := flagText(command, "out")
	switch command.Name() {
	case "check":
		// `cargo quake` looks for the manifest again.
		for _, text := range args {
			if manifest := filepath.Join(text, "Cargo.toml"); filepath.IsAbs(text) {
				named.Files = append(named.Files, manifest)
			}
		}
	case "shell":
		named.ReadsKeys = true
	case "merge":
		named.Shards = args[1:]
	case "import":
		named.Files = append(named.Files, args[1])
		named.Folders, _ = command.Flags().GetStringArray("logs")
	case "report":
		// The report removes its own files of an earlier time.
		named.Folders = []string{filepath.Join(out, site.DataFolder)}
	case "publish":
		out = os.Getenv("GITHUB_STEP_SUMMARY")
	case "add":
		if out == "" {
			out = args[0] + ".credentials"
		}
	case "backup":
		named.Outputs = slices.Clone(args)
	case "worker":
		// All containers give their command much the same process id.
		if flagText(command, "name")+flagText(command, "credentials") == "" {
			named.Args = append(named.Args, "--name="+strconv.Itoa(os.Getpid()))
		}
	}
	if out != "" {
		named.Outputs = append(named.Outputs, out)
	}
	return named
}
