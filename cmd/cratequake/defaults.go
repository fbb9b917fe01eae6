package main

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"cratequake/internal/config/defaults"
	"cratequake/internal/fault"
	"cratequake/internal/subject"
	"cratequake/internal/text/redact"
)

const noProjectFlag = "no-project-defaults"

// readProjectDefaults marks the commands that a project's cratequake.toml applies to.
func readProjectDefaults(root *cobra.Command, names ...string) {
	for _, command := range root.Commands() {
		if slices.Contains(names, command.Name()) {
			command.Flags().Bool(noProjectFlag, false, "ignore the cratequake.toml in this folder or above")
		}
	}
}

// applyDefaults gives each flag that was not typed its value from the environment, the project's file or the user's.
// Such a flag does not count as changed, so it gives way to --pr, to --fleet and to a stored experiment.
func (a *app) applyDefaults(command *cobra.Command, args []string) error {
	flags := command.Flags()
	userFile, err := defaults.User()
	if err != nil {
		return err
	}
	user, err := valuesIn(userFile, false)
	if err != nil {
		return err
	}
	var projectFile defaults.File
	var project map[string]string
	if ignore, err := flags.GetBool(noProjectFlag); err == nil && !ignore {
		if projectFile, err = defaults.Project(); err == nil {
			project, err = valuesIn(projectFile, true)
		}
		if err != nil {
			return fault.Input("%w (--%s ignores the file)", err, noProjectFlag)
		}
	}
	var fromProject []string
	for _, s := range settings {
		flag := flags.Lookup(s.name)
		if flag == nil || flag.Changed || s.ofProject && !allWithin(filepath.Dir(projectFile.Path), args) {
			continue
		}
		fromEnvironment, err := s.environmentValue()
		if err != nil {
			return err
		}
		value := cmp.Or(fromEnvironment, project[s.name], user[s.name])
		if value == "" {
			continue
		}
		if err := flag.Value.Set(value); err != nil {
			return fault.Input("the default for --%s: %w", s.name, err)
		}
		a.defaulted = append(a.defaulted, s.name)
		if fromEnvironment == "" && project[s.name] != "" {
			fromProject = append(fromProject, s.name+"="+value)
		}
	}
	// The user may not know that the file is there, and it decides what is compared.
	if len(fromProject) > 0 {
		a.notice(redact.Line("defaults from " + projectFile.Path + ": " + strings.Join(fromProject, " ")))
	}
	return nil
}

func (s setting) environmentValue() (string, error) {
	value := os.Getenv(s.variable())
	if value == "" || s.ofProject {
		return "", nil
	}
	if err := s.validate(value); err != nil {
		return "", fault.Input("$%s: %w", s.variable(), err)
	}
	return value, nil
}

// valuesIn checks a whole file, so that a mistake shows at once and not when some later command needs that key.
func valuesIn(file defaults.File, isProject bool) (map[string]string, error) {
	values, dir := map[string]string{}, filepath.Dir(file.Path)
	for _, entry := range file.Entries {
		s, known := findSetting(entry.Key)
		switch {
		case !known && entry.Kind == defaults.Table:
			return nil, file.Refuse(entry.Line, "there is no table [%s]; the file has only keys, such as end = \"beta\"", entry.Key)
		case !known:
			return nil, file.Refuse(entry.Line, "there is no key %q; %s", entry.Key, adviceForKey(entry.Key))
		case isProject && s.inProject == nil:
			return nil, file.Refuse(entry.Line, "a project's file cannot set %s; pass --%[1]s, or set it in %s", s.name, defaults.UserPath())
		case !isProject && s.ofProject:
			return nil, file.Refuse(entry.Line, "%s describes one project; move it to a cratequake.toml beside that project's Cargo.toml", s.name)
		// TOML reads 1.80 as 1.8, so a number never passes for text.
		case entry.Kind != defaults.Text && entry.Kind != s.kind, entry.Value == "" && entry.Kind != defaults.List:
			return nil, file.Refuse(entry.Line, "%s needs a value written as in %[1]s = %s", s.name, s.example)
		}
		if err := s.validate(entry.Value); err != nil {
			return nil, file.Refuse(entry.Line, "%s: %s", s.name, strings.TrimPrefix(err.Error(), "--"+s.name+": "))
		}
		if isProject {
			if err := s.inProject(dir, entry.Value); err != nil {
				return nil, file.Refuse(entry.Line, "in a project's file, %s %v; pass anything else with --%[1]s", s.name, err)
			}
		}
		var err error
		if values[s.name], err = s.anchored(dir, entry.Value); err != nil {
			return nil, file.Refuse(entry.Line, "%s: %v", s.name, err)
		}
	}
	return values, nil
}

// allWithin tells whether every typed subject is a folder in dir. With none, the subject is the working folder, which is.
func allWithin(dir string, subjects []string) bool {
	return !slices.ContainsFunc(subjects, func(text string) bool {
		typed, err := subject.Parse(text, "")
		return err != nil || typed.Kind != subject.Folder || !strings.HasPrefix(typed.Path+"/", strings.TrimSuffix(dir, "/")+"/")
	})
}
