package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"cratequake/internal/home"
	"cratequake/internal/testenv"
	"cratequake/internal/toolchain"
	"cratequake/results"
)

// releasedDatabases holds N.db as a release wrote it, and N.json with all that the same release read from it. Neither is ever edited.
const releasedDatabases = "testdata/databases"

// storedExperiment is all that the store tells about an experiment.
type storedExperiment struct {
	Experiment results.Experiment `json:"experiment"`
	Tally      results.Tally      `json:"tally"`
	Causes     []results.Group    `json:"causes"`
	Subjects   []storedSubject    `json:"subjects"`
}

type storedSubject struct {
	Entry  results.Entry   `json:"entry"`
	Record *results.Record `json:"record"`
}

func allStored(t *testing.T, database string) (all []storedExperiment) {
	t.Helper()
	ctx := t.Context()
	store := valueOf(results.Open(ctx, database))(t)
	defer func() { _ = store.Close() }()
	for _, about := range valueOf(store.Experiments(ctx))(t) {
		stored := storedExperiment{Experiment: about, Tally: valueOf(store.Tally(ctx, about.Name))(t), Causes: valueOf(store.Causes(ctx, about.Name))(t)}
		for entry, err := range store.Entries(ctx, about.Name) {
			listed := storedSubject{Entry: valueOf(entry, err)(t)}
			if record, err := store.Record(ctx, about.Name, entry.Subject); !errors.Is(err, results.ErrNotFound) {
				listed.Record = new(valueOf(record, err)(t))
			}
			stored.Subjects = append(stored.Subjects, listed)
		}
		all = append(all, stored)
	}
	return all
}

// losses names each place where got lacks or alters something of want. A new field is no loss.
func losses(path string, want, got any) (found []string) {
	wantFields, isObject := want.(map[string]any)
	wantItems, isArray := want.([]any)
	gotFields, _ := got.(map[string]any)
	gotItems, _ := got.([]any)
	switch {
	case isObject:
		for name, value := range wantFields {
			found = append(found, losses(path+"."+name, value, gotFields[name])...)
		}
	case isArray && len(wantItems) == len(gotItems):
		for i, value := range wantItems {
			found = append(found, losses(fmt.Sprintf("%s[%d]", path, i), value, gotItems[i])...)
		}
	case !reflect.DeepEqual(want, got):
		found = append(found, fmt.Sprintf("%s was %.200s and is now %.200s", path, fmt.Sprint(want), fmt.Sprint(got)))
	}
	return found
}

func decoded[T any](t *testing.T, text []byte) (value T) {
	t.Helper()
	return valueOf(value, json.Unmarshal(text, &value))(t)
}

func forEachReleasedDatabase(t *testing.T, test func(t *testing.T, database, contents []byte)) {
	files, _ := filepath.Glob(releasedDatabases + "/*.db")
	if len(files) == 0 {
		t.Fatal("there is no database in " + releasedDatabases)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			test(t, valueOf(os.ReadFile(file))(t), valueOf(os.ReadFile(strings.TrimSuffix(file, ".db")+".json"))(t))
		})
	}
}

func (w *world) restore(database []byte) (path string) {
	path = home.At(w.home).Database()
	testenv.WriteFiles(w.t, w.home, map[string]string{filepath.Base(path): string(database)})
	return path
}

func TestReleasedDatabasesOpenWhole(t *testing.T) {
	t.Parallel()
	forEachReleasedDatabase(t, func(t *testing.T, database, contents []byte) {
		w := newBareWorld(t)
		read := valueOf(json.Marshal(allStored(t, w.restore(database))))(t)
		for _, loss := range losses("experiments", decoded[any](t, contents), decoded[any](t, read)) {
			t.Error(loss)
		}
		for _, stored := range decoded[[]storedExperiment](t, contents) {
			name, subjects := stored.Experiment.Name, ""
			for _, listed := range stored.Subjects {
				subjects += listed.Entry.Subject + "\n"
			}
			// The names are made anew from the stored subjects, which the store itself does not read.
			if got := w.want(0, "run", "again", "--crates", "retry:"+name, "--dry-run").stdout; got != subjects {
				t.Errorf("the subjects of %s were\n%sand are now\n%s", name, subjects, got)
			}
			w.want(0, "report", name, "--out", name)
		}
	})
}

// publishForResuming gives the registry the crates of the experiment "unfinished", and returns its flags.
func (w *world) publishForResuming() []string {
	w.registry.PublishLibrary("first", "1.0.0", boxedWords)
	w.registry.PublishLibrary("unlucky", "1.0.0", fine)
	w.registry.PublishLibrary("waiting", "1.0.0", boxedWords)
	return comparing("run", "unfinished", "--list", w.list("first", "unlucky", "waiting"), "--mode", "build", "--cap-lints", "warn",
		"--memory", "1g", "--disk", "3g", "--timeout", "20m", "--cpus", "1", "--max-processes", "999", "--regressions-only")
}

func TestReleasedExperimentsResume(t *testing.T) {
	t.Parallel()
	forEachReleasedDatabase(t, func(t *testing.T, database, contents []byte) {
		w := newWorld(t)
		var before storedExperiment
		for _, stored := range decoded[[]storedExperiment](t, contents) {
			if stored.Experiment.Name == "unfinished" {
				before = stored
			}
		}
		// Two distributions of one Rust release differ in their bytes, so this machine's takes the place of the pinned one.
		type side struct{ Toolchain struct{ ID, Pinned string } }
		sides := decoded[struct{ Settings struct{ Start, End side } }](t, before.Experiment.Plan).Settings
		for _, pinned := range []side{sides.Start, sides.End} {
			manager, spec := toolchain.Manager{Dir: home.At(w.home).Toolchains()}, valueOf(toolchain.Parse(pinned.Toolchain.Pinned))(t)
			here := valueOf(manager.Resolve(t.Context(), spec, toolchain.Needs{}))(t)
			database = bytes.ReplaceAll(database, []byte(pinned.Toolchain.ID), []byte(here.ID))
		}
		w.restore(database)
		resume := w.publishForResuming()
		w.registry.PublishLibrary("waiting", "1.0.1", fine)

		wantText(t, w.want(exitBadInput, "run", "unfinished", "--memory", "2g").stderr, "--memory was 1g")
		if built := decodeLines[results.Result](t, w.want(exitRegressed, append(resume, "--json")...).stdout); len(built) != 2 {
			t.Errorf("want only the two unfinished subjects built, got %+v", built)
		}
		w.wantVerdicts("unfinished", map[string]results.Verdict{"first": results.Regressed, "unlucky": results.Passed, "waiting": results.Regressed})
		if causes := w.causes("unfinished"); len(causes) != 1 || causes[0].ID != before.Causes[0].ID || causes[0].Count != 2 {
			t.Errorf("want both regressions under the stored cause %s, got %+v", before.Causes[0].ID, causes)
		}
	})
}

func TestEveryCommandRefusesANewerDatabaseUntouched(t *testing.T) {
	t.Parallel()
	w := newBareWorld(t)
	newer := valueOf(os.ReadFile(releasedDatabases + "/1.db"))(t)
	const highByteOfUserVersion = 60
	newer[highByteOfUserVersion] = 1
	path := w.restore(newer)
	w.crate("app", fine)
	before := digests(t, w.home)
	for _, args := range []string{
		"list", "results everything", "causes everything", "log everything calm", "report everything --out out", "publish everything --to out",
		"delete everything", "run unfinished", "check ./app", "import new results.json",
	} {
		wantText(t, w.want(exitBadInput, strings.Fields(args)...).stderr, path, "upgrade cratequake")
	}
	wantText(t, w.want(exitBadInput, "merge", "everything", path, "--home", "other").stderr, "upgrade cratequake")
	if digests(t, w.home) != before {
		t.Error("the home was changed")
	}
}
