package config

import (
	"path/filepath"
	"testing"

	"cratequake/internal/testenv"
)

func TestAProjectMayUseEveryExampleThatItIsTrustedWith(t *testing.T) {
	for _, s := range Settings {
		dir := t.TempDir()
		testenv.WriteFiles(t, dir, map[string]string{"cratequake.toml": s.Name + " = " + s.Example, "accepted.txt": ""})
		t.Chdir(dir)
		t.Setenv("XDG_CONFIG_HOME", filepath.Join(dir, "none"))
		t.Setenv(s.Variable(), "")
		loaded, err := Load(true, func(Setting, string) error { return nil })
		if trusted := s.inProject != nil; trusted != (err == nil) {
			t.Errorf("%s: trusted is %v, but the error is %v", s.Name, trusted, err)
		}
		if err != nil {
			continue
		}
		value, fromProject, err := loaded.Value(s, nil)
		if value == "" || !fromProject || err != nil {
			t.Errorf("%s is %q, from the project: %v, error: %v", s.Name, value, fromProject, err)
		}
	}
}
