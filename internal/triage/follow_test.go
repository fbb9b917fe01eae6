package triage

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"cratequake/cargo"
	"cratequake/internal/check"
	"cratequake/internal/check/checktest"
	"cratequake/internal/home"
	"cratequake/results"
)

// byLetter builds as a letter says: p passes, e is the error to follow, o is another one, l a denied lint that
// --cap-lints allows, and L that lint with the error.
func byLetter(letter byte, build checktest.Build) (cargo.Report, error) {
	lint, report := checktest.Fails(checktest.Library, "dead_code"), checktest.Fails(checktest.Library, "E0282")
	switch capped := len(build.Adjustments) > 0; {
	case letter == 'p' || letter == 'l' && capped:
		return checktest.Passes(), nil
	case letter == 'o':
		return checktest.Fails(checktest.Library, "E0658"), nil
	case letter == 'l':
		return lint, nil
	case letter == 'L' && !capped:
		report.Build.Diagnostics = append(report.Build.Diagnostics, lint.Build.Diagnostics...)
	}
	return report, nil
}

func TestBisectionAmongToolchains(t *testing.T) {
	// A history has a letter for each toolchain, or a dash for a missing one. The answer is the last good and the first bad one.
	for history, want := range map[string]string{
		"pe": "0 1", "pppeee": "2 3", "peeeee": "0 1", "pppppe": "4 5",
		"ppoee": "1 3", "pp-ee": "1 3", "-ppe-": "2 3", "ooppe": "3 4", "llLL": "1 2",
		"ppp": "no regression from", "ee": "no regression from", "p--": "fewer than two",
	} {
		t.Run(history, func(t *testing.T) {
			t.Parallel()
			var names []string
			letters, places := map[string]byte{}, map[string]int{}
			for i, letter := range []byte(history) {
				release := fmt.Sprintf("1.%d.0", 85+i)
				name := checktest.Toolchain(t, release)
				if letter == '-' {
					name += "/missing"
				}
				names, letters[release], places[name] = append(names, name), letter, i
			}
			backend := &checktest.Backend{Script: func(build checktest.Build) (cargo.Report, error) {
				return byLetter(letters[build.Toolchain.Release], build)
			}}
			search := Bisection{
				Machine: backend.Machine(t, home.At(t.TempDir())), Settings: check.Settings{Mode: cargo.Check},
				Job: check.Job{Subject: checktest.Crate(t, "")},
			}
			answer, err := search.Among(t.Context(), names)
			got := fmt.Sprint(places[answer.LastGood], places[answer.FirstBad])
			if err != nil {
				got = err.Error()
			}
			if !strings.Contains(got, want) {
				t.Errorf("got %s, want %s", got, want)
			}
		})
	}
}

func TestReductionKeepsTheSameCause(t *testing.T) {
	const code = "pub fn spare() {}\npub fn culprit() {}\npub fn needed() {}\n"
	for _, letters := range []string{"pe", "lL"} {
		backend := &checktest.Backend{Script: func(build checktest.Build) (cargo.Report, error) {
			switch {
			case !strings.Contains(build.Code, "needed"):
				return byLetter('o', build)
			case build.Side == results.EndSide && strings.Contains(build.Code, "culprit"):
				return byLetter(letters[1], build)
			default:
				return byLetter(letters[0], build)
			}
		}}
		out := filepath.Join(t.TempDir(), "out")
		reduction, err := Reduce(t.Context(), newChecker(t, backend), check.Job{Subject: checktest.Crate(t, code)}, nil, out, time.Hour, nil)
		must(t, err)
		draft, err := os.ReadFile(reduction.Report)
		must(t, err)
		for text, want := range map[string]bool{"culprit": true, "needed": true, "spare": false, "E0282": true, "capped lints": letters == "lL"} {
			if strings.Contains(string(draft), text) != want {
				t.Errorf("%s: whether the draft has %q should be %v:\n%s", letters, text, want, draft)
			}
		}
	}
}

func TestOnlyARegressionIsReduced(t *testing.T) {
	backend := &checktest.Backend{Script: func(build checktest.Build) (cargo.Report, error) { return byLetter('e', build) }}
	_, err := Reduce(t.Context(), newChecker(t, backend), check.Job{Subject: checktest.Crate(t, "")}, nil, t.TempDir(), time.Hour, nil)
	if err == nil || !strings.Contains(err.Error(), "no regression to reduce (failing") {
		t.Errorf("got %v", err)
	}
}
