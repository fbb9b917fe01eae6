package coordinator

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"cratequake/internal/fault"
	"cratequake/internal/fleet/wire"
	"cratequake/results"
)

// importRuns moves into the database the runs that earlier releases kept as files: in a folder for each, state.json,
// ID.list and ID.notes. A run is stored in one transaction before its files go, so a kill at any point loses nothing.
func (c *coordinator) importRuns(ctx context.Context) error {
	root := filepath.Join(wire.Dir(c.dirs), "runs")
	folders, _ := os.ReadDir(root)
	for _, folder := range folders {
		dir := filepath.Join(root, folder.Name())
		if err := c.importRun(ctx, dir); err != nil {
			return fmt.Errorf("the run in %s cannot be imported (%w); fix that, or remove the folder and submit the run again", dir, err)
		}
		if err := os.RemoveAll(dir); err != nil {
			return err
		}
	}
	return nil
}

func (c *coordinator) importRun(ctx context.Context, dir string) error {
	state, err := wire.ReadJSON[runState](filepath.Join(dir, "state.json"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	r := &run{runState: state}
	// The experiment may have been deleted, or replaced by another of its name.
	if known, err := c.knows(ctx, state.Spec.Experiment); fault.IsInput(err) || err == nil && !known {
		return nil
	} else if err != nil {
		return err
	}
	// An import that was killed may have stored the run, and removed some of its files.
	stored, err := c.store.Runs(ctx)
	if err != nil || slices.ContainsFunc(stored, func(text json.RawMessage) bool { return bytes.Contains(text, []byte(state.ID)) }) {
		return err
	}
	return c.saveRun(ctx, r, func(yield func(results.Task, error) bool) {
		if state.State != wire.RunRunning {
			return
		}
		for task, err := range tasksOf(filepath.Join(dir, state.ID+".list")) {
			entry, entryErr := c.store.Entry(ctx, r.name(), task.Subject)
			note := filepath.Join(dir, state.ID+".notes", fmt.Sprint(entry.ID))
			// This note marks a fault that the run has given as the subject's result.
			if _, statErr := os.Stat(note + ".retry"); statErr == nil {
				continue
			}
			// Without a note that can be read, the count starts again and the subject is built again.
			task.Losses, _ = wire.ReadJSON[int](note + ".deaths")
			if held, err := wire.ReadJSON[results.Record](note + ".held"); err == nil {
				task.Held = &held
			}
			if !yield(task, cmp.Or(err, entryErr)) {
				return
			}
		}
	})
}
