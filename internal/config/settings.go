package config

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"

	"cratequake/internal/config/defaults"
	"cratequake/internal/subject"
	"cratequake/internal/toolchain"
)

// Setting is a flag that can have a default. Its name is also its key in a cratequake.toml.
type Setting struct {
	Name, Example string
	// kind is the type that a file may use beside text.
	kind defaults.Kind
	// inProject vets a value in a project's file, which may be a stranger's. Without it, the key is refused there.
	inProject func(dir, value string) error
	IsPath    bool
	// ofProject marks what describes one project's own code, and so has no place in the user's file or the environment.
	ofProject bool
}

// Settings lists every key, and with it what a project's file is trusted with.
var Settings = []Setting{
	{Name: "start", Example: `"1.80.1"`, inProject: onlyRelease},
	{Name: "end", Example: `"1.80.1"`, inProject: onlyRelease},
	{Name: "mode", Example: `"test"`, inProject: anyValue},
	{Name: "cap-lints", Example: `"warn"`, inProject: anyValue},
	{Name: "regressions-only", kind: defaults.Switch, Example: "true", inProject: anyValue},
	{Name: "as-is", kind: defaults.Switch, Example: "true", inProject: anyValue},
	{Name: "no-cache", kind: defaults.Switch, Example: "true", inProject: anyValue},
	{Name: "accept", Example: `"accepted.txt"`, inProject: onlyOwnFile, IsPath: true},
	{Name: "fail-on", kind: defaults.List, Example: `["changed", "uncompared"]`, inProject: anyValue},
	{Name: "features", kind: defaults.List, Example: `["std", "serde"]`, inProject: anyValue, ofProject: true},
	{Name: "all-features", kind: defaults.Switch, Example: "true", inProject: anyValue, ofProject: true},
	{Name: "no-default-features", kind: defaults.Switch, Example: "true", inProject: anyValue, ofProject: true},
	{Name: "memory", Example: `"4g"`, inProject: atMost("8g", subject.ParseSize)},
	{Name: "disk", Example: `"30g"`, inProject: atMost("40g", subject.ParseSize)},
	{Name: "timeout", Example: `"30m"`, inProject: atMost("1h", time.ParseDuration)},
	{Name: "jobs", kind: defaults.Number, Example: "2", inProject: atMost("4", parseCount)},
	{Name: "cpus", kind: defaults.Number, Example: "2"},
	{Name: "max-processes", kind: defaults.Number, Example: "4096"},
	{Name: "image", Example: `"host"`},
	{Name: "home", Example: `"~/cratequake"`, IsPath: true},
	{Name: "cache-size", Example: `"100g"`},
	{Name: "max-source-size", Example: `"4g"`},
	{Name: "max-source-files", kind: defaults.Number, Example: "1000000"},
	{Name: "max-manifest-size", Example: `"16m"`},
	{Name: "max-log-size", Example: `"10m"`},
}

// Variable names the environment variable that gives the default.
func (s Setting) Variable() string {
	return "CRATEQUAKE_" + strings.ToUpper(strings.ReplaceAll(s.Name, "-", "_"))
}

func findSetting(key string) (Setting, bool) {
	at := slices.IndexFunc(Settings, func(s Setting) bool { return s.Name == key })
	if at < 0 {
		return Setting{}, false
	}
	return Settings[at], true
}

// adviceForKey says what to write instead of an unknown key.
func adviceForKey(key string) string {
	key = strings.ToLower(strings.TrimLeft(key, "-"))
	distance := func(s Setting) int { return levenshtein.ComputeDistance(key, s.Name) }
	if nearest := slices.MinFunc(Settings, func(a, b Setting) int { return distance(a) - distance(b) }); distance(nearest) <= max(2, len(key)/3) {
		return "did you mean " + nearest.Name + "?"
	}
	names := make([]string, len(Settings))
	for i, s := range Settings {
		names[i] = s.Name
	}
	return "the keys are " + strings.Join(names, ", ")
}

// anchored makes a path in a file start from that file's folder, whatever the working folder is.
func (s Setting) anchored(dir, value string) (string, error) {
	rest, inHome := strings.CutPrefix(value, "~/")
	switch {
	case filepath.IsAbs(value):
	case s.IsPath && inHome:
		home, err := os.UserHomeDir()
		return filepath.Join(home, rest), err
	case s.IsPath:
		return filepath.Join(dir, value), nil
	case !inHome && (s.Name == "start" || s.Name == "end"):
		if spec, _ := toolchain.Parse(value); spec.Folder != "" {
			return "", errors.New("a toolchain's folder must start with / or ~/ here")
		}
	}
	return value, nil
}

func anyValue(_, _ string) error { return nil }

var officialRelease = regexp.MustCompile(`^(stable|(beta|nightly)(-\d{4}-\d\d-\d\d)?|1\.\d+(\.\d+)?)$`)

// onlyRelease keeps out folders, links and CI builds, whose rustc the host runs, and suffixes, which name flags, paths and servers.
func onlyRelease(_, value string) error {
	if !officialRelease.MatchString(value) {
		return errors.New("may only name a release, such as stable, 1.80.1 or nightly-2026-05-20, without suffixes")
	}
	return nil
}

func onlyOwnFile(dir, value string) error {
	if root, err := os.OpenRoot(dir); err == nil {
		defer func() { _ = root.Close() }()
		if info, err := root.Stat(value); err == nil && info.Mode().IsRegular() && !strings.HasPrefix(value, "~/") {
			return nil
		}
	}
	return errors.New("may only name a file that exists in its own folder or below")
}

func atMost[T ~int64](most string, parse func(string) (T, error)) func(dir, value string) error {
	return func(_, value string) error {
		limit, _ := parse(most)
		if asked, err := parse(value); err != nil || asked > limit {
			return errors.New("may ask for at most " + most)
		}
		return nil
	}
}

func parseCount(text string) (int64, error) { return strconv.ParseInt(text, 0, 64) }
