package fleet

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"cratequake/cargo"
	"cratequake/internal/check/checktest"
	"cratequake/internal/registry/registrytest"
	"cratequake/internal/subject"
	"cratequake/results"
)

// scenario is a list of folder subjects, whose code is "0", "1" and so on, and the commands that are run on it in turn.
type scenario struct {
	subjects int
	rounds   []round
}

// round is one `cratequake run`, with what must come of it on every path.
type round struct {
	// experiment is "x" unless it is named. retryOf takes its subjects from another one.
	experiment, retryOf string
	script              checktest.Script
	fetch               func(code string, options cargo.LockOptions) error
	// want counts the experiment's stored results by their summaries.
	want map[string]int
	// builds counts those of comparisons and cures, and confirming those of confirmations.
	builds, confirming int
	// stages, if set, are those of the first subject.
	stages string
}

// differs stands for a number of builds that depends on the path.
const differs = -1

var (
	errEngine  = errors.New("the engine hung up")
	dependency = cargo.Package{Name: "dep", Version: "1.0.0"}
)

func passes(checktest.Build) (cargo.Report, error) { return checktest.Passes(), nil }
func faults(checktest.Build) (cargo.Report, error) { return cargo.Report{}, errEngine }

// when follows one script for the builds that match, and another for the rest.
func when(matches func(checktest.Build) bool, then, otherwise checktest.Script) checktest.Script {
	return func(build checktest.Build) (cargo.Report, error) {
		if matches(build) {
			return then(build)
		}
		return otherwise(build)
	}
}

func isConfirming(build checktest.Build) bool { return build.Clean || build.Rerun }
func isEnd(build checktest.Build) bool        { return build.Side == results.EndSide }

func codeIs(code string) func(checktest.Build) bool {
	return func(build checktest.Build) bool { return build.Code == code }
}

func firstTime() func(checktest.Build) bool {
	var seen atomic.Bool
	return func(checktest.Build) bool { return !seen.Swap(true) }
}

func buildScriptFails(checktest.Build) (cargo.Report, error) {
	failure := results.Failure{Target: checktest.Library, Reason: results.ReasonBuildScript}
	return cargo.Report{Build: results.Build{Side: results.Side{Outcome: results.Fail}, Failures: []results.Failure{failure}}}, nil
}

func failsAfterScripts(own bool) checktest.Script {
	return func(checktest.Build) (cargo.Report, error) {
		return checktest.AfterScripts(checktest.Fails(checktest.Library, "E0308"), own), nil
	}
}

func oldDependencyFails(build checktest.Build) (cargo.Report, error) {
	version := cargo.Packages(build.Locked.Lockfile)[0].Version
	target := results.Target{Package: dependency.Name, Version: version, Kind: "lib", Name: dependency.Name, Dependency: true}
	if isEnd(build) && version == dependency.Version {
		return checktest.Fails(target, "E0282"), nil
	}
	report := checktest.Passes()
	report.Build.Built = append(report.Build.Built, results.Unit{Target: target})
	return report, nil
}

func needsEarlierLockfile(_ string, options cargo.LockOptions) error {
	if !bytes.Contains(options.Lockfile, []byte(`name = "dep"`)) {
		return errors.New("the earlier lockfile was not given")
	}
	return nil
}

// othersWaitFor lets no subject be built before the given one has begun. The limit only ends a test that has failed.
func othersWaitFor(first string) func(string, cargo.LockOptions) error {
	begun, begin := context.WithTimeout(context.Background(), 5*time.Minute)
	return func(code string, _ cargo.LockOptions) error {
		if code == first {
			begin()
		}
		<-begun.Done()
		if errors.Is(begun.Err(), context.DeadlineExceeded) {
			return fmt.Errorf("subject %s went before %s", code, first)
		}
		return nil
	}
}

// scenarios makes the table anew, since some scripts have a memory.
func scenarios() map[string]scenario {
	type counts = map[string]int
	regresses := checktest.Regresses
	return map[string]scenario{
		"a confirmation builds each side once": {1, []round{{
			script: regresses, want: counts{"regressed confirmed": 1}, builds: 2, confirming: 2,
			stages: "source, prepare, fetch, start build, end build, start confirm build, end confirm build",
		}}},
		"three samples vouch for a cause": {6, []round{
			{script: regresses, want: counts{"regressed confirmed": 3, "regressed": 3}, builds: 12, confirming: 6},
		}},
		"without a message each is confirmed five times": {4, []round{
			{script: when(isEnd, buildScriptFails, passes), want: counts{"regressed confirmed": 4}, builds: 8, confirming: 40},
		}},
		"where code ran, the first of a cause is confirmed five times": {6, []round{{
			script: when(isEnd, failsAfterScripts(false), passes), want: counts{"regressed confirmed": 3, "regressed": 3}, builds: 12, confirming: 14,
		}}},
		"nobody vouches for a vague error after the subject's own code": {4, []round{
			{script: when(isEnd, failsAfterScripts(true), passes), want: counts{"regressed confirmed": 4}, builds: 8, confirming: 40},
		}},
		"luck that lasts four rounds confirms none": {4, []round{{
			script: when(func(b checktest.Build) bool { return isEnd(b) && b.Nth <= 5 }, failsAfterScripts(false), passes),
			want:   counts{"flaky": 4}, builds: 8, confirming: 40,
		}}},
		"after a flaky one each is confirmed": {5, []round{{
			script: when(isEnd, when(isConfirming, when(firstTime(), passes, regresses), regresses), passes),
			want:   counts{"regressed confirmed": 4, "flaky": 1}, builds: 10, confirming: 10,
		}}},
		// A local run compares again for each of its three tries, and a worker only confirms again.
		"no fault replaces a difference": {1, []round{
			{script: when(isConfirming, faults, regresses), want: counts{"regressed unfinished": 1}, builds: differs, confirming: 3},
			{script: faults, want: counts{"regressed unfinished": 1}, builds: 3},
			{script: regresses, want: counts{"regressed confirmed": 1}, builds: 2, confirming: 2},
		}},
		"a dependency's cure is found": {1, []round{{
			script: oldDependencyFails, want: counts{"regressed confirmed cargo update -p dep --precise 1.0.1": 1}, builds: 3, confirming: 2,
		}}},
		"a fault is tried again at once": {1, []round{
			{script: when(firstTime(), faults, passes), want: counts{"unchanged": 1}, builds: 3},
		}},
		"a retry builds the earlier lockfile": {2, []round{
			{script: passes, want: counts{"unchanged": 2}, builds: 4},
			{experiment: "again", retryOf: "x", script: passes, fetch: needsEarlierLockfile, want: counts{"unchanged": 2}, builds: 4},
		}},
		"resuming keeps results and confirmations": {4, []round{
			{
				script: when(codeIs("1"), faults, regresses),
				want:   counts{"regressed confirmed": 3, "inconclusive unfinished": 1}, builds: 9, confirming: 6,
			},
			{script: regresses, want: counts{"regressed confirmed": 3, "regressed": 1}, builds: 2},
			{script: faults, want: counts{"regressed confirmed": 3, "regressed": 1}},
		}},
		"what regressed before goes first": {7, []round{
			{script: when(codeIs("6"), regresses, passes), want: counts{"regressed confirmed": 1, "unchanged": 6}, builds: 14, confirming: 2},
			{experiment: "later", script: passes, fetch: othersWaitFor("6"), want: counts{"unchanged": 7}, builds: 14},
		}},
	}
}

func TestLocalRunsAndFleetsFollowOneSetOfRules(t *testing.T) {
	t.Parallel()
	crates := registrytest.New(t)
	crates.PublishLibrary(dependency.Name, dependency.Version, "")
	crates.PublishLibrary(dependency.Name, "1.0.1", "")
	cargoHome := crates.CargoHome()
	for pathName, open := range map[string]func(*testing.T) path{"local": localPath, "fleet": fleetPath} {
		for name, s := range scenarios() {
			t.Run(pathName+"/"+name, func(t *testing.T) {
				t.Parallel()
				p := open(t)
				var subjects []subject.Subject
				for i := range s.subjects {
					subjects = append(subjects, checktest.Crate(t, fmt.Sprint(i), dependency))
				}
				for i, r := range s.rounds {
					t.Logf("round %d", i+1)
					r.experiment = cmp.Or(r.experiment, "x")
					backend := &checktest.Backend{Script: r.script, Fetch: r.fetch, CargoHome: cargoHome}
					r.check(t, p, subjects[0], p.run(r.experiment, r.retryOf, subjects, backend), backend.Builds())
				}
			})
		}
	}
}

func (r round) check(t *testing.T, p path, first subject.Subject, reported []results.Result, builds []checktest.Build) {
	for _, store := range p.stores {
		got, records := map[string]int{}, map[string]results.Record{}
		for entry, err := range store.Entries(t.Context(), r.experiment) {
			must(t, err)
			records[entry.Subject], err = store.Record(t.Context(), r.experiment, entry.Subject)
			must(t, err)
			got[summary(records[entry.Subject])]++
		}
		if !maps.Equal(got, r.want) {
			t.Errorf("stored %v, want %v", got, r.want)
		}
		for _, result := range reported {
			if stored := records[result.Subject].Result; stored.Verdict != result.Verdict || stored.Confirmed != result.Confirmed {
				t.Errorf("reported %+v and stored %+v", result, stored)
			}
		}
		var stages []string
		for _, stage := range records[first.String()].Stages {
			stages = append(stages, strings.TrimSpace(stage.Side+" "+stage.Name))
		}
		if got := strings.Join(stages, ", "); r.stages != "" && got != r.stages {
			t.Errorf("the stages are %s", got)
		}
	}
	others := len(slices.DeleteFunc(slices.Clone(builds), isConfirming))
	if confirming := len(builds) - others; confirming != r.confirming || r.builds != differs && others != r.builds {
		t.Errorf("%d builds and %d to confirm, want %d and %d", others, confirming, r.builds, r.confirming)
	}
}

func summary(record results.Record) string {
	text := string(record.Result.Verdict)
	if record.Result.Confirmed {
		text += " confirmed"
	}
	if record.Retry {
		text += " unfinished"
	}
	if cause := record.Result.Cause; cause != nil && cause.Remedy != "" {
		text += " " + cause.Remedy
	}
	return text
}
