package main

import (
	"strings"
	"sync"
	"testing"
)

func TestFaultTwoRunsFillOneHome(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	undisturbed(t)
	var runs sync.WaitGroup
	for _, name := range []string{"x", "y"} {
		runs.Go(func() {
			t.Run(name, func(t *testing.T) {
				own := s.as(t, name)
				own.wantUndisturbed(own.play(nil))
			})
		})
	}
	runs.Wait()
	s.wantNoContainers()
	s.wantNoLeftovers()
}

// abandon kills a run in the middle of a build, and returns a container that it left.
func (s *scene) abandon() string {
	s.t.Helper()
	var owner string
	s.play(during(1, func(run *liveRun) {
		owner = run.owner
		orFail(s.t, run.process.Kill())
	}))
	left := strings.Fields(s.docker("ps", "--all", "--quiet", "--filter", "label=cratequake.owner="+owner))
	if len(left) == 0 {
		s.t.Fatal("the killed run left no container")
	}
	return left[0]
}

func TestFaultCleanUpSparesWhatIsNotItsOwn(t *testing.T) {
	t.Parallel()
	s, elsewhere := newScene(t), newScene(t)
	spared := map[string]string{"another home's dead run": elsewhere.abandon()}
	t.Cleanup(func() {
		elsewhere.want(0, "gc")
		elsewhere.wantNoContainers()
	})
	image := s.docker("inspect", "--format", "{{.Image}}", spared["another home's dead run"])
	for whose, label := range map[string]string{"a stranger": "other=1", "a stranger with our label": "cratequake.owner=stranger"} {
		id := s.docker("create", "--label", label, "--network", "none", image, "true")
		t.Cleanup(func() { s.docker("rm", id) })
		spared[whose] = id[:12]
	}

	builds := 0
	got := s.play(func(run *liveRun) {
		if builds = run.builds; !run.waiting || builds != endBuild {
			return
		}
		for _, args := range [][]string{s.runArgs(), {"delete", s.experiment}} {
			wantText(t, s.want(exitBadInput, args...).stderr, "being run by another process")
		}
		dead := s.as(t, "y").abandon()
		s.want(0, "gc", "--all")
		containers := s.docker("ps", "--all", "--quiet")
		if strings.Contains(containers, dead) {
			t.Error("the container of this home's dead run is left")
		}
		for whose, id := range spared {
			if !strings.Contains(containers, id) {
				t.Errorf("the container of %s was removed", whose)
			}
		}
	})
	if builds != cureBuild {
		t.Errorf("the live run lost a build, and took %d", builds)
	}
	s.wantUndisturbed(got)
	s.wantNoContainers()
	s.wantNoLeftovers()
}
