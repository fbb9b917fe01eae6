package fleet

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"cratequake/internal/fleet/coordinator"
	"cratequake/internal/fleet/wire"
	"cratequake/internal/home"
	"cratequake/results"
)

const releasedHome = "testdata/released"

func openReleasedHome(t *testing.T) *rig {
	t.Parallel()
	dirs := home.At(t.TempDir())
	must(t, os.CopyFS(dirs.Data, os.DirFS(releasedHome)))
	return openHome(t, dirs)
}

func (r *rig) runsFolder() string { return filepath.Join(r.dirs.Data, "fleet", "runs") }

// wantReleasedRuns checks the status and the tasks against testdata/README.md.
func (r *rig) wantReleasedRuns() {
	r.tb.Helper()
	status, err := r.submitter().Status(r.tb.Context())
	must(r.tb, err)
	type summary struct {
		Name, State           string
		Priority, Done, Total int
	}
	var got []summary
	for _, e := range status.Experiments {
		got = append(got, summary{e.Name, e.State, e.Priority, e.Done, e.Total})
	}
	if diff := cmp.Diff([]summary{{"running", "running", 7, 2, 5}, {"cancelled", "cancelled", 3, 0, 2}}, got); diff != "" {
		r.tb.Errorf("the runs differ (-want +got):\n%s", diff)
	}
	tasks := map[string]results.Task{}
	for task, err := range r.store.Tasks(r.tb.Context(), "running", "") {
		must(r.tb, err)
		tasks[task.Subject] = task
	}
	if len(tasks) != 3 || tasks["c2"].Held == nil || tasks["c3"].Losses != 1 || tasks["c4"].Losses != 0 {
		r.tb.Errorf("the tasks are %+v", tasks)
	}
	if left, _ := os.ReadDir(r.runsFolder()); len(left) > 0 {
		r.tb.Errorf("%v is left of the files", left)
	}
}

func TestAReleasedFleetGoesOnWhereItStopped(t *testing.T) {
	r := openReleasedHome(t)
	r.serve("127.0.0.1:0")
	r.wantReleasedRuns()
	about, err := r.store.Experiment(t.Context(), "running")
	must(t, err)

	var mutex sync.Mutex
	var built []string
	r.worker("z", 1, func(ctx context.Context, link *wire.Link, given *wire.Assignment) results.Record {
		mutex.Lock()
		defer mutex.Unlock()
		if given.First != nil {
			built = append(built, strings.Join([]string{given.Item.Subject, given.Item.Revision, string(given.Item.Lockfile)}, " "))
			return repeated(given)
		}
		built = append(built, given.Item.Subject)
		return unchanged(ctx, link, given)
	})
	link := r.submitter()
	r.await("the run's end", func() bool {
		status, _ := link.Status(t.Context())
		return slices.ContainsFunc(status.Experiments, func(e wire.ExperimentStatus) bool { return e.Name == about.Name && e.State == "finished" })
	})
	mutex.Lock()
	defer mutex.Unlock()
	slices.Sort(built)
	if want := []string{"c2 1.2.3 version = 3\n", "c3", "c4"}; !slices.Equal(built, want) {
		t.Errorf("built %q, want %q", built, want)
	}
	record, err := r.store.Record(t.Context(), about.Name, "c2")
	must(t, err)
	if result := record.Result; !result.Confirmed || result.Worker == "z" || len(record.Stages[0].Output) != 400 {
		t.Errorf("the held result became %+v", result)
	}
}

// A kill after a run was stored leaves any part of its files. One before that leaves them all, as at the first start.
func TestAnImportThatWasKilledIsFinished(t *testing.T) {
	for _, removed := range []string{"nothing", "state.json", "*.list", "*.notes"} {
		t.Run(removed, func(t *testing.T) {
			r := openReleasedHome(t)
			r.serve("127.0.0.1:0")
			r.stop()
			must(t, os.CopyFS(r.runsFolder(), os.DirFS(releasedHome+"/fleet/runs")))
			paths, err := filepath.Glob(filepath.Join(r.runsFolder(), "*", removed))
			must(t, err)
			for _, path := range paths {
				must(t, os.RemoveAll(path))
			}
			r.serve("127.0.0.1:0")
			r.wantReleasedRuns()
		})
	}
}

func TestAnImportThatFailsHalfWayKeepsTheFiles(t *testing.T) {
	r := openReleasedHome(t)
	lists, err := filepath.Glob(filepath.Join(r.runsFolder(), "*", "*.list"))
	must(t, err)
	whole, err := os.ReadFile(lists[0])
	must(t, err)
	must(t, os.WriteFile(lists[0], append(slices.Clone(whole), "damage"...), 0o600))
	err = coordinator.Serve(t.Context(), r.dirs, r.store, r.options("127.0.0.1:0", func(coordinator.Addresses) { t.Fatal("the coordinator started") }))
	if err == nil || !strings.Contains(err.Error(), filepath.Dir(lists[0])+" cannot be imported") {
		t.Fatal(err)
	}
	must(t, os.WriteFile(lists[0], whole, 0o600))
	r.serve("127.0.0.1:0")
	r.wantReleasedRuns()
}

func TestTheFilesOfADeletedExperimentAreDropped(t *testing.T) {
	r := openReleasedHome(t)
	must(t, r.store.Delete(t.Context(), "running"))
	must(t, r.store.Delete(t.Context(), "cancelled"))
	r.create("running", 1)
	r.serve("127.0.0.1:0")
	if runs, err := r.store.Runs(t.Context()); err != nil || len(runs) > 0 {
		t.Errorf("got %s, %v", runs, err)
	}
}
