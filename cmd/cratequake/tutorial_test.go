package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"cratequake/internal/testenv"
)

// tutorialStep is a command in one of the page's console blocks, with the standard output that the page shows for it.
type tutorialStep struct{ command, output string }

var consoleBlock = regexp.MustCompile("(?ms)^```console$(.*?)\n^```$")

func tutorialSteps(page string) (steps []tutorialStep) {
	for _, block := range consoleBlock.FindAllStringSubmatch(page, -1) {
		for _, text := range strings.Split(block[1], "\n$ ")[1:] {
			command, output, _ := strings.Cut(text+"\n", "\n")
			steps = append(steps, tutorialStep{command, output})
		}
	}
	return steps
}

// matches takes "…" for any part of a line or, on a line by itself, for any lines. Empty lines at both ends do not count.
func (s tutorialStep) matches(output string) bool {
	pattern := regexp.QuoteMeta(strings.Trim(s.output, "\n") + "\n")
	pattern = regexp.MustCompile("(?m)^…\n").ReplaceAllLiteralString(pattern, `(?:.*\n)*`)
	pattern = strings.ReplaceAll(pattern, "…", ".*")
	return regexp.MustCompile("^" + pattern + "$").MatchString(strings.Trim(output, "\n") + "\n")
}

func TestTutorialOutputIsComparedExactly(t *testing.T) {
	t.Parallel()
	step := tutorialSteps("Text.\n\n```console\n$ first\n$ second\n…/app: regressed\n…\nDone (1).\n```\n")[1]
	for output, want := range map[string]bool{
		"/tmp/app: regressed\nDone (1).\n":            true,
		"\n/tmp/app: regressed\nmore\n\nDone (1).\n":  true,
		"/tmp/app: unchanged\nDone (1).\n":            false,
		"before\n/tmp/app: regressed\nDone (1).\n":    false,
		"/tmp/app: regressed\nDone (1).\nand more\n":  false,
		"/tmp/app: regressed\nNot at all Done (1).\n": false,
		"/tmp/app: regressed (compiler)\nDone (1).\n": false,
	} {
		if step.matches(output) != want {
			t.Errorf("want %v for %q", want, output)
		}
	}
}

// The crates are the real ones, from the copy that scripts/setup-examples.sh makes.
func TestTutorial(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "1.76.0", "1.80.1")
	const config = "[source.crates-io]\nreplace-with = 'copy'\n[source.copy]\ndirectory = %q\n"
	w.write(map[string]string{"cargo-home/config.toml": fmt.Sprintf(config, filepath.Join(testenv.DevDir, "example-crates", "vendor"))})
	orFail(t, os.Symlink(valueOf(os.Executable())(t), filepath.Join(w.dir, "cratequake")))
	w.setenv("PATH", w.dir+":"+filepath.Join(testenv.Rust(t, newRust), "bin")+":"+os.Getenv("PATH"))
	w.setenv("CARGO_HOME", filepath.Join(w.dir, "cargo-home"))
	w.setenv("CRATEQUAKE_IMAGE", "host")
	w.setenv("FOLDER_FILE", filepath.Join(w.dir, "folder"))

	steps := tutorialSteps(string(valueOf(os.ReadFile("../../docs/tutorial.md"))(t)))
	if len(steps) == 0 {
		t.Fatal("the tutorial has no commands")
	}
	// Each command has a shell of its own, which starts with the folder and the exit code of the one before.
	const script = "(exit %d)\n%s\nstatus=$?\npwd >\"$FOLDER_FILE\"\nexit $status\n"
	folder, status := valueOf(filepath.Abs("../.."))(t), 0
	for i, step := range steps {
		command := w.command()
		command.Path, command.Args, command.Dir = "/bin/sh", []string{"sh", "-c", fmt.Sprintf(script, status, step.command)}, folder
		got := w.start(command)()
		showsExitCode := i+1 < len(steps) && steps[i+1].command == "echo $?"
		if got.status != 0 && !showsExitCode {
			t.Fatalf("$ %s\nfailed with %s", step.command, got)
		}
		if !step.matches(got.stdout) {
			t.Errorf("$ %s\nThe page shows:\n%s\nThe command gave %s", step.command, step.output, got)
		}
		folder, status = strings.TrimSpace(string(valueOf(os.ReadFile(filepath.Join(w.dir, "folder")))(t))), got.status
	}
}
