package main

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"cratequake/internal/home"
)

// landmark is a point in the course of a run. A kill comes at a random time after one, so that short stages
// get their share, however fast the machine is.
type landmark struct {
	name string
	// trace is a text that changes when the run passes the landmark.
	trace func(*scene, *liveRun) string
	// reach is the longest time from there to the kill.
	reach time.Duration
}

func inArea(pattern string) func(*scene, *liveRun) string {
	return func(s *scene, run *liveRun) string { return fmt.Sprint(s.inArea(run, pattern)) }
}

func afterBuild(build int) func(*scene, *liveRun) string {
	return func(_ *scene, run *liveRun) string { return fmt.Sprint(run.builds >= build) }
}

var landmarks = []landmark{
	{"start", inArea("."), 2 * time.Second},
	{"source", inArea("*/source"), 50 * time.Millisecond},
	{"fetch", inArea("*/fetch/out/*"), 500 * time.Millisecond},
	{"store", func(s *scene, _ *liveRun) string { return fmt.Sprint(s.inHome("cache/units/entries/*/*")) }, 20 * time.Millisecond},
	{"build", inArea("*/*/work"), time.Second},
	{"database", func(s *scene, run *liveRun) string {
		// Opening the database touches the log too, so only what follows a build counts.
		info, err := os.Stat(home.At(s.home).Database() + "-wal")
		return fmt.Sprint(run.builds > 0 && err == nil && time.Since(info.ModTime()) < 50*time.Millisecond)
	}, 2 * time.Millisecond},
	{"confirmation", afterBuild(confirmBuild - 1), time.Second},
	{"cure", afterBuild(cureBuild), 100 * time.Millisecond},
}

func TestFaultKills(t *testing.T) {
	t.Parallel()
	undisturbed(t)
	wanted := 4
	if soaking() {
		wanted = 50
	}
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("CRATEQUAKE_FAULT_SEED"), "1"), 10, 64)
	orFail(t, err)
	kills := &killTally{byLandmark: map[string]int{}}
	// A run can end before its kill, so further rounds make up for those.
	for round := 0; kills.total < wanted && !t.Failed(); {
		if round > wanted {
			t.Fatal("the runs keep ending before their kills")
		}
		missing := wanted - kills.total
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			for ; missing > 0; missing -= len(landmarks) {
				round++
				chance, count := rand.New(rand.NewPCG(seed, uint64(round))), min(missing, len(landmarks))
				t.Run(fmt.Sprint("round ", round), func(t *testing.T) {
					t.Parallel()
					newScene(t).killRepeatedly(count, chance, kills)
				})
			}
		})
	}
	t.Logf("%d kills struck a live run: %v", kills.total, kills.byLandmark)
	if soaking() && len(kills.byLandmark) < len(landmarks) {
		t.Error("a stage was never struck")
	}
}

type killTally struct {
	sync.Mutex
	total      int
	byLandmark map[string]int
}

// killRepeatedly strikes one experiment again and again as it is resumed.
func (s *scene) killRepeatedly(count int, chance *rand.Rand, kills *killTally) {
	for _, i := range slices.Sorted(slices.Values(chance.Perm(len(landmarks))[:count])) {
		mark := landmarks[i]
		// Each order of magnitude is as likely as the next.
		delay := time.Duration(float64(mark.reach) * math.Pow(100, -chance.Float64()))
		if !s.killAfter(mark, delay) {
			s.t.Logf("the run ended before the kill at %s", mark.name)
			break
		}
		s.t.Logf("killed %s after %s", delay.Round(time.Microsecond), mark.name)
		kills.Lock()
		kills.total++
		kills.byLandmark[mark.name]++
		kills.Unlock()
	}
	s.wantRecovery()
}

// killAfter tells whether the kill struck a live run. A run that earlier ones have spared a stage never passes
// its landmark, and ends.
func (s *scene) killAfter(mark landmark, delay time.Duration) bool {
	before := mark.trace(s, &liveRun{owner: "none"})
	var kill *time.Timer
	got := s.play(func(run *liveRun) {
		if kill == nil && mark.trace(s, run) != before {
			kill = time.AfterFunc(delay, func() { _ = run.process.Kill() })
		}
	})
	const bySignal = -1
	if got.status != bySignal && got.status != exitRegressed {
		s.t.Fatalf("a resumed run failed: %s", got)
	}
	return got.status == bySignal
}
