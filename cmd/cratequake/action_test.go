//go:build packages

package main

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"cratequake/internal/testenv"
	"cratequake/internal/testenv/apttest"
	"cratequake/results"
)

type actionStep struct {
	ID, Name, If, Uses, Run string
	Env, With               map[string]string
}

// actionRunner plays GitHub's runner for action.yml, and GitHub's cache.
type actionRunner struct {
	*world
	root, temp string
	defaults   map[string]string
	steps      []actionStep
	// saved lists the cache's entries, oldest first.
	saved []cacheEntry
	// values holds what the expressions of one run can name.
	values map[string]string
}

type cacheEntry struct{ key, paths, archive string }

func newActionRunner(w *world) *actionRunner {
	r := &actionRunner{world: w, root: bash(w.t, "../..", "pwd"), temp: w.t.TempDir(), defaults: map[string]string{}}
	var action struct {
		Inputs map[string]struct{ Default string }
		Runs   struct{ Steps []actionStep }
	}
	orFail(w.t, yaml.Unmarshal([]byte(bash(w.t, r.root, "cat action.yml")), &action))
	for name, input := range action.Inputs {
		r.defaults["inputs."+name] = input.Default
	}
	// The first step installs Go, which is here already. The second builds the program, and once is enough.
	bash(w.t, r.temp, `GITHUB_ACTION_PATH=$1 RUNNER_TEMP=$2; `+action.Runs.Steps[1].Run, r.root, r.temp)
	r.steps = action.Runs.Steps[2:]
	return r
}

func (r *actionRunner) expand(text string) string {
	return regexp.MustCompile(`\$\{\{ .*? \}\}`).ReplaceAllStringFunc(text, func(expression string) string {
		return r.values[strings.Trim(expression, "${} ")]
	})
}

// isDue knows conditions that join comparisons and !cancelled() with &&.
func (r *actionRunner) isDue(step actionStep, failed bool) bool {
	if failed && !strings.Contains(step.If, "!cancelled()") {
		return false
	}
	for _, term := range regexp.MustCompile(`(\S+) ([=!])= '(.*?)'`).FindAllStringSubmatch(step.If, -1) {
		if (r.values[term[1]] == term[3]) != (term[2] == "=") {
			return false
		}
	}
	return true
}

// play runs the action, and returns the outcome of the step that compares.
func (r *actionRunner) play(inputs map[string]string) (compared outcome) {
	r.values = maps.Clone(r.defaults)
	for name, value := range inputs {
		r.values["inputs."+name] = value
	}
	r.values["toJSON(inputs)"], r.values["runner.temp"] = fmt.Sprint(inputs), r.temp
	for _, step := range r.steps {
		switch {
		case !r.isDue(step, compared.status != 0):
		case strings.HasPrefix(step.Uses, "actions/cache/restore@"):
			r.restore(step)
		case strings.HasPrefix(step.Uses, "actions/cache/save@"):
			r.save(step)
		case step.ID == "check":
			compared = r.shell(step)
		default:
			if got := r.shell(step); got.status != 0 || step.Run == "" {
				r.t.Fatalf("%s: %s", step.Name, got)
			}
		}
	}
	return compared
}

func (r *actionRunner) shell(step actionStep) outcome {
	outputs := filepath.Join(r.t.TempDir(), "outputs")
	command := exec.Command("bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step.Run)
	command.Dir = r.dir
	command.Env = append(slices.Clone(r.env), "RUNNER_TEMP="+r.temp, "RUNNER_ARCH=X64", "RUNNER_ENVIRONMENT=github-hosted",
		"GITHUB_ACTION_PATH="+r.root, "GITHUB_OUTPUT="+outputs, "GITHUB_STEP_SUMMARY="+r.temp+"/summary")
	for name, value := range step.Env {
		command.Env = append(command.Env, name+"="+r.expand(value))
	}
	got := r.start(command)()
	written, _ := os.ReadFile(outputs)
	for line := range strings.Lines(string(written)) {
		name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "=")
		r.values["steps."+step.ID+".outputs."+name] = value
	}
	return got
}

func (r *actionRunner) save(step actionStep) {
	entry := cacheEntry{r.expand(step.With["key"]), r.expand(step.With["path"]), filepath.Join(r.t.TempDir(), "entry.tar")}
	if slices.ContainsFunc(r.saved, func(e cacheEntry) bool { return e.key == entry.key }) {
		r.t.Errorf("the cache has the key %s already", entry.key)
	}
	bash(r.t, "/", `printf %s "$2" | tar -cPf "$1" --ignore-failed-read -T -`, entry.archive, entry.paths)
	r.saved = append(r.saved, entry)
}

// restore takes the newest entry that has the same paths, as GitHub does.
func (r *actionRunner) restore(step actionStep) {
	for _, entry := range slices.Backward(r.saved) {
		if strings.HasPrefix(entry.key, r.expand(step.With["restore-keys"])) && entry.paths == r.expand(step.With["path"]) {
			bash(r.t, "/", `tar -xPf "$1"`, entry.archive)
			r.values["steps."+step.ID+".outputs.cache-matched-key"] = entry.key
			return
		}
	}
}

func TestInstalledAsAnAction(t *testing.T) {
	r := newActionRunner(newWorld(t))
	r.write(map[string]string{
		"my app/Cargo.toml": manifest("app"), "my app/src/lib.rs": boxedWords, "my app/cratequake.toml": "start = '" + oldRust + "'",
		"sly/Cargo.toml": manifest("sly"), "sly/src/lib.rs": "", "sly/cratequake.toml": "start = '" + oldRust + "'",
		"sly/build.rs": onOldRust + `fn main() { assert!(on_old_rust(), "x\r\n::error::INJECT\n ##[error]INJECT") }`,
	})
	for _, c := range []struct {
		path, end string
		status    int
		verdict   results.Verdict
	}{
		{"my app", newRust, exitRegressed, results.Regressed}, {"my app", oldRust, 0, results.Unchanged},
		{"my app", "$(touch injected)", exitBadInput, ""}, {"sly", newRust, exitRegressed, results.Regressed},
	} {
		got := r.play(map[string]string{"path": c.path, "end": c.end, "args": "--image host\n--jobs 1\n", "cache": "false"})
		if got.status != c.status || r.values["steps.check.outputs.exit-code"] != fmt.Sprint(c.status) {
			t.Fatalf("want exit status %d, got %v and %s", c.status, r.values, got)
		}
		wantCommandsStopped(t, got)
		if report := r.values["steps.check.outputs.report"]; (report != "") != (c.verdict != "") {
			t.Errorf("against %s, the report is %q", c.end, report)
		} else if report != "" {
			wantText(t, bash(t, r.temp, `test -s "$1/index.html"; cat summary; rm summary`, report), string(c.verdict))
		}
	}
	bash(t, r.dir, `test ! -e "my app/injected"`)
	if len(r.saved) > 0 {
		t.Errorf("without the cache, %v was saved", r.saved)
	}
}

// wantCommandsStopped wants all output between the lines that stop and resume workflow commands.
// The runner reads the two streams in no fixed order, so only one may be used.
func wantCommandsStopped(t *testing.T, got outcome) {
	t.Helper()
	first, rest, _ := strings.Cut(got.stdout, "\n")
	token, stops := strings.CutPrefix(first, "::stop-commands::")
	text, resumes := strings.CutSuffix(rest, "\n::"+token+"::\n")
	if !stops || !resumes || len(token) < 32 || strings.Contains(text, token) || got.stderr != "" {
		t.Errorf("some output could be read as a command: %s", got)
	}
}

// This builds the real slim image in an engine of its own, from a stand-in for Debian's image and empty packages.
func TestInstalledActionKeepsItsImageAndBuilds(t *testing.T) {
	const variable = "CRATEQUAKE_TEST_BASE_IMAGE"
	base := cmp.Or(os.Getenv(variable), filepath.Join(t.TempDir(), "base.tar"))
	if os.Getenv(variable) == "" {
		testenv.Real(t)
		bash(t, ".", `docker save --output "$1" cratequake-test-debian:1`, base)
		t.Setenv(variable, base)
	}
	if !inOwnMachine(t) {
		return
	}
	startOwnEngine(t)
	dockerfile := bash(t, "../..", "cat images/Dockerfile")
	wanted := regexp.MustCompile(`(?s)\nFROM (\S+).*--no-install-recommends(.*?)&&`).FindStringSubmatch(dockerfile)
	packages := apttest.Packages{}
	for name := range strings.FieldsSeq(strings.ReplaceAll(wanted[2], `\`, "")) {
		packages[name] = nil
	}
	bash(t, ".", `docker load --input "$1"`, base)
	standIn := apttest.New(t, apttest.DebianLayout, packages).Image(t)
	bash(t, ".", `docker tag "$1" "$2"`, standIn, wanted[1])

	r := newActionRunner(newWorld(t))
	r.registry.PublishLibrary("base", "1.0.0", fine)
	r.write(map[string]string{"Cargo.toml": manifest("app", `base = "1"`), "src/lib.rs": boxedWords})
	inputs := map[string]string{"start": oldRust, "end": newRust, "args": "--json"}
	wantText(t, r.play(inputs).stdout, "building the slim image", `"verdict":"regressed"`, `"reused":false`)

	// The next runner has neither the image nor the caches.
	bash(t, ".", `docker rmi $(docker images --quiet cratequake-slim); rm -r "$1/cache" "$2/cratequake-images.tar"`, r.home, r.temp)
	got := r.play(inputs)
	wantText(t, got.stdout, `"verdict":"regressed"`, `"reused":true`)
	if strings.Contains(got.stdout, "building the slim image") || strings.Contains(got.stdout, `"reused":false`) {
		t.Errorf("the second run built again: %s", got)
	}
	if len(r.saved) != 3 {
		t.Errorf("want the image saved once and the builds twice, got %v", r.saved)
	}
	bash(t, r.home, `test -n "$(ls cache/units)"`)
}
