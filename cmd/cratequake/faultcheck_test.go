package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"cratequake/results"
)

var reference struct {
	sync.Mutex
	results map[string]results.Result
}

// undisturbed gives the results of a run of the scene that met no fault. All tests share one such run.
func undisturbed(t *testing.T) map[string]results.Result {
	t.Helper()
	reference.Lock()
	defer reference.Unlock()
	if reference.results == nil {
		s, builds := newScene(t), 0
		got := s.play(func(run *liveRun) { builds = run.builds })
		found := s.wantVerdicts(s.experiment, map[string]results.Verdict{"app": results.Regressed, "repo": results.Unchanged, "base": results.Unchanged})
		if app := found["app"]; t.Failed() || !app.Confirmed || app.Cause.Remedy == "" || builds != cureBuild {
			t.Fatalf("want a confirmed regression with its cure after %d builds, got %+v after %d, and %s", cureBuild, app, builds, got)
		}
		reference.results = found
	}
	return reference.results
}

// A subject's name and revision hold its scene's folder or port.
var whatFaultsMayChange = cmp.Options{
	cmpopts.IgnoreFields(results.Result{}, "Subject", "Revision"), cmpopts.IgnoreFields(results.Side{}, "Seconds", "Reused"),
}

var whatAReviewAdds = cmp.Options{
	cmpopts.IgnoreFields(results.Result{}, "Detail", "Confirmed"), cmpopts.IgnoreFields(results.Cause{}, "Remedy", "Advice"),
}

// wantNoFalseResult allows a subject to have no answer yet, or one whose review says that it was cut short,
// but no other than the undisturbed one.
func (s *scene) wantNoFalseResult() map[string]results.Result {
	s.t.Helper()
	found := s.results(s.experiment)
	for name, got := range found {
		unanswered := got.Verdict == results.Inconclusive || got.Verdict == results.Broken
		allowed := cmp.Options{whatFaultsMayChange}
		if strings.Contains(got.Detail, "could not finish") || !got.Confirmed && strings.HasPrefix(got.Detail, "not confirmed: ") {
			allowed = append(allowed, whatAReviewAdds)
		}
		if diff := cmp.Diff(undisturbed(s.t)[name], got, allowed); diff != "" && !unanswered {
			s.t.Fatalf("%s differs from the undisturbed run:\n%s", name, diff)
		}
	}
	return found
}

// wantRecovery resumes the experiment, and insists that no trace of the faults remains.
func (s *scene) wantRecovery() {
	s.t.Helper()
	s.wantUndisturbed(s.play(nil))
	s.wantNoContainers()
	s.wantNoLeftovers()
}

func (s *scene) wantUndisturbed(got outcome) {
	s.t.Helper()
	if diff := cmp.Diff(undisturbed(s.t), s.results(s.experiment), whatFaultsMayChange); diff != "" || got.status != exitRegressed {
		s.t.Fatalf("the resumed run differs from the undisturbed one:\n%s\n%s", diff, got)
	}
}

func (s *scene) wantNoContainers() {
	s.t.Helper()
	for owner := range strings.FieldsSeq(s.docker("ps", "--all", "--format", `{{.Label "cratequake.owner"}}`)) {
		if _, ours := s.owners.Load(owner); ours {
			s.t.Errorf("a container of %s is left", owner)
		}
	}
}

// leftover matches scratch folders, and every name that a draft has, also one of cargo's or git's.
var leftover = regexp.MustCompile(`/(scratch|staging)/.|/(\.cratequake-|\.partial|\.?draft-|new-|check-|temporary-|incoming\.|tmp_|\.tmp)[^/]*$`)

func (s *scene) wantNoLeftovers() {
	s.t.Helper()
	orFail(s.t, fs.WalkDir(os.DirFS(s.home), ".", func(path string, _ fs.DirEntry, err error) error {
		if path == "toolchains/pinned" {
			return fs.SkipDir
		}
		if leftover.MatchString("/" + path) {
			s.t.Errorf("%s is left in the home", path)
			return fs.SkipDir
		}
		return err
	}))
	if left, _ := filepath.Glob(filepath.Join(s.tmp, "*")); len(left) > 0 {
		s.t.Errorf("left in $TMPDIR: %q", left)
	}
}
