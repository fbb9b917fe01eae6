// Package config gives settings their defaults, from the environment, a project's cratequake.toml and the user's.
// A project's file may be a stranger's, so each setting states what that file may ask for.
package config

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cratequake/internal/config/defaults"
	"cratequake/internal/fault"
	"cratequake/internal/subject"
)

// NoProjectFlag is the flag that leaves the project's file unread.
const NoProjectFlag = "no-project-defaults"

// Validator returns an error for a value that the front end would refuse if it were typed.
type Validator func(s Setting, value string) error

// Defaults holds the vetted values of both files.
type Defaults struct {
	ProjectFile   string
	user, project map[string]string
	validate      Validator
}

// Load reads the user's file and, if withProject is set, the nearest project's file in the working folder or above.
func Load(withProject bool, validate Validator) (Defaults, error) {
	d := Defaults{validate: validate}
	file, err := defaults.User()
	if err == nil {
		d.user, err = valuesIn(file, false, validate)
	}
	if err != nil || !withProject {
		return d, err
	}
	file, err = defaults.Project()
	if err == nil {
		d.ProjectFile = file.Path
		d.project, err = valuesIn(file, true, validate)
	}
	if err != nil {
		return d, fault.Input("%w (--%s ignores the file)", err, NoProjectFlag)
	}
	return d, nil
}

// Value returns a setting's default for the typed subjects, or "". The environment outranks the project, which outranks the user's file.
func (d Defaults) Value(s Setting, subjects []string) (value string, fromProject bool, err error) {
	if s.ofProject && !allWithin(filepath.Dir(d.ProjectFile), subjects) {
		return "", false, nil
	}
	value = os.Getenv(s.Variable())
	if value == "" || s.ofProject {
		return cmp.Or(d.project[s.Name], d.user[s.Name]), d.project[s.Name] != "", nil
	}
	if err := d.validate(s, value); err != nil {
		return "", false, fault.Input("$%s: %w", s.Variable(), err)
	}
	return value, false, nil
}

// ProjectAccepted is the file of accepted causes that the project's file names, or "".
func (d Defaults) ProjectAccepted() string { return d.project["accept"] }

// valuesIn checks a whole file, so that a mistake shows at once and not when some later command needs that key.
func valuesIn(file defaults.File, isProject bool, validate Validator) (map[string]string, error) {
	values, dir := map[string]string{}, filepath.Dir(file.Path)
	for _, entry := range file.Entries {
		s, known := findSetting(entry.Key)
		switch {
		case !known && entry.Kind == defaults.Table:
			return nil, file.Refuse(entry.Line, "there is no table [%s]; the file has only keys, such as end = \"beta\"", entry.Key)
		case !known:
			return nil, file.Refuse(entry.Line, "there is no key %q; %s", entry.Key, adviceForKey(entry.Key))
		case isProject && s.inProject == nil:
			return nil, file.Refuse(entry.Line, "a project's file cannot set %s; pass --%[1]s, or set it in %s", s.Name, defaults.UserPath())
		case !isProject && s.ofProject:
			return nil, file.Refuse(entry.Line, "%s describes one project; move it to a cratequake.toml beside that project's Cargo.toml", s.Name)
		// TOML reads 1.80 as 1.8, so a number never passes for text.
		case entry.Kind != defaults.Text && entry.Kind != s.kind, entry.Value == "" && entry.Kind != defaults.List:
			return nil, file.Refuse(entry.Line, "%s needs a value written as in %[1]s = %s", s.Name, s.Example)
		}
		if err := validate(s, entry.Value); err != nil {
			return nil, file.Refuse(entry.Line, "%s: %s", s.Name, strings.TrimPrefix(err.Error(), "--"+s.Name+": "))
		}
		if isProject {
			if err := s.inProject(dir, entry.Value); err != nil {
				return nil, file.Refuse(entry.Line, "in a project's file, %s %v; pass anything else with --%[1]s", s.Name, err)
			}
		}
		var err error
		if values[s.Name], err = s.anchored(dir, entry.Value); err != nil {
			return nil, file.Refuse(entry.Line, "%s: %v", s.Name, err)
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
