//go:build packages

package main

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"cratequake/results"
)

// The steps that use another action are left out: Go is here already.
func TestInstalledAsAnAction(t *testing.T) {
	root, temp := bash(t, ".", "git rev-parse --show-toplevel"), t.TempDir()
	var action struct {
		Inputs map[string]struct{ Default string }
		Runs   struct {
			Steps []struct {
				Run string
				Env map[string]string
			}
		}
	}
	if err := yaml.Unmarshal([]byte(bash(t, root, "cat action.yml")), &action); err != nil {
		t.Fatal(err)
	}
	build, compare := action.Runs.Steps[1], action.Runs.Steps[2]
	bash(t, temp, `GITHUB_ACTION_PATH=$1 RUNNER_TEMP=$2; `+build.Run, root, temp)

	w := newWorld(t)
	w.write(map[string]string{"my app/Cargo.toml": manifest("app"), "my app/src/lib.rs": boxedWords, "my app/cratequake.toml": "start = '" + oldRust + "'"})
	for _, c := range []struct {
		end     string
		status  int
		verdict results.Verdict
	}{{newRust, exitRegressed, results.Regressed}, {oldRust, 0, results.Unchanged}, {"$(touch injected)", exitBadInput, ""}} {
		files := t.TempDir()
		command := exec.Command("bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", compare.Run)
		command.Dir = w.dir
		command.Env = append(slices.Clone(w.env), "RUNNER_TEMP="+temp, "GITHUB_OUTPUT="+files+"/output", "GITHUB_STEP_SUMMARY="+files+"/summary")
		with := map[string]string{"path": "my app", "end": c.end, "args": "--image host\n--jobs 1\n"}
		for variable, expression := range compare.Env {
			input := strings.TrimSuffix(strings.TrimPrefix(expression, "${{ inputs."), " }}")
			value, given := with[input]
			if !given {
				value = action.Inputs[input].Default
			}
			command.Env = append(command.Env, variable+"="+value)
		}
		if got := w.start(command)(); got.status != c.status {
			t.Fatalf("want exit status %d, got %s", c.status, got)
		}
		outputs := bash(t, files, "cat output")
		wantText(t, outputs, fmt.Sprint("exit-code=", c.status))
		if _, report, made := strings.Cut(outputs, "report="); made != (c.verdict != "") {
			t.Errorf("against %s, the outputs are %s", c.end, outputs)
		} else if made {
			wantText(t, bash(t, files, `test -s "$1/index.html"; cat summary`, report), string(c.verdict))
		}
	}
	bash(t, w.dir, `test ! -e "my app/injected"`)
}
