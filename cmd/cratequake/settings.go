package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
	"github.com/spf13/pflag"

	"cratequake/internal/config/defaults"
	"cratequake/internal/subject"
	"cratequake/internal/toolchain"
)

// setting is a flag that can have a default. Its name is also its key in a cratequake.toml.
type setting struct {
	name string
	// kind is the type that a file may use beside text.
	kind    defaults.Kind
	example string
	// inProject vets a value in a project's file, which may be a stranger's. Without it, the key is refused there.
	inProject func(dir, value string) error
	isPath    bool
	// ofProject marks what describes one project's own code, and so has no place in the user's file or the environment.
	ofProject bool
}

var settings = []setting{
	{name: "start", example: `"1.80.1"`, inProject: onlyRelease},
	{name: "end", example: `"1.80.1"`, inProject: onlyRelease},
	{name: "mode", example: `"test"`, inProject: anyValue},
	{name: "cap-lints", example: `"warn"`, inProject: anyValue},
	{name: "regressions-only", kind: defaults.Switch, example: "true", inProject: anyValue},
	{name: "no-cache", kind: defaults.Switch, example: "true", inProject: anyValue},
	{name: "accept", example: `"accepted.txt"`, inProject: onlyOwnFile, isPath: true},
	{name: "features", kind: defaults.List, example: `["std", "serde"]`, inProject: anyValue, ofProject: true},
	{name: "all-features", kind: defaults.Switch, example: "true", inProject: anyValue, ofProject: true},
	{name: "no-default-features", kind: defaults.Switch, example: "true", inProject: anyValue, ofProject: true},
	{name: "memory", example: `"4g"`, inProject: atMost("8g", subject.ParseSize)},
	{name: "disk", example: `"30g"`, inProject: atMost("40g", subject.ParseSize)},
	{name: "timeout", example: `"30m"`, inProject: atMost("1h", time.ParseDuration)},
	{name: "jobs", kind: defaults.Number, example: "2", inProject: atMost("4", parseCount)},
	{name: "cpus", kind: defaults.Number, example: "2"},
	{name: "max-processes", kind: defaults.Number, example: "4096"},
	{name: "image", example: `"host"`},
	{name: "home", example: `"~/cratequake"`, isPath: true},
	{name: "cache-size", example: `"100g"`},
	{name: "max-source-size", example: `"4g"`},
	{name: "max-source-files", kind: defaults.Number, example: "1000000"},
	{name: "max-manifest-size", example: `"16m"`},
	{name: "max-log-size", example: `"10m"`},
}

func (s setting) variable() string {
	return "CRATEQUAKE_" + strings.ToUpper(strings.ReplaceAll(s.name, "-", "_"))
}

func findSetting(key string) (setting, bool) {
	at := slices.IndexFunc(settings, func(s setting) bool { return s.name == key })
	if at < 0 {
		return setting{}, false
	}
	return settings[at], true
}

// adviceForKey says what to write instead of an unknown key.
func adviceForKey(key string) string {
	key = strings.ToLower(strings.TrimLeft(key, "-"))
	distance := func(s setting) int { return levenshtein.ComputeDistance(key, s.name) }
	if nearest := slices.MinFunc(settings, func(a, b setting) int { return distance(a) - distance(b) }); distance(nearest) <= max(2, len(key)/3) {
		return "did you mean " + nearest.name + "?"
	}
	names := make([]string, len(settings))
	for i, s := range settings {
		names[i] = s.name
	}
	return "the keys are " + strings.Join(names, ", ")
}

// validate gives a value to flags of its own, so that a default meets the very checks that a typed value does.
func (s setting) validate(value string) error {
	if s.isPath {
		return nil
	}
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	build, options := addBuildFlags(set), addSubjectOptions(set)
	set.Bool("regressions-only", false, "")
	if err := set.Lookup(s.name).Value.Set(value); errors.As(err, new(*strconv.NumError)) || err != nil && s.name == "timeout" {
		return fmt.Errorf("%q does not fit; use a value such as %s", value, s.example)
	} else if err != nil {
		return err
	}
	if _, _, err := build.parse(); err != nil {
		return err
	}
	_, err := typedSubject("/", *options)
	return err
}

// anchored makes a path in a file start from that file's folder, whatever the working folder is.
func (s setting) anchored(dir, value string) (string, error) {
	rest, inHome := strings.CutPrefix(value, "~/")
	switch {
	case filepath.IsAbs(value):
	case s.isPath && inHome:
		home, err := os.UserHomeDir()
		return filepath.Join(home, rest), err
	case s.isPath:
		return filepath.Join(dir, value), nil
	case !inHome && (s.name == "start" || s.name == "end"):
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
