package app

import (
	"context"
	"iter"
	"os"

	"cratequake/internal/experiment"
	"cratequake/internal/fault"
	"cratequake/internal/home"
	"cratequake/internal/report/crater"
	"cratequake/internal/report/digest"
	"cratequake/results"
)

// Results yields an experiment's results: those with the given verdicts, or all.
func (a *App) Results(ctx context.Context, name string, verdicts ...results.Verdict) iter.Seq2[results.Result, error] {
	store, _, err := a.Experiment(ctx, name)
	if err != nil {
		return func(yield func(results.Result, error) bool) { yield(results.Result{}, err) }
	}
	return store.Results(ctx, name, verdicts...)
}

// Blockers groups an experiment's undecided subjects by what would unblock them.
func (a *App) Blockers(ctx context.Context, name string) ([]digest.Blocker, error) {
	store, _, err := a.Experiment(ctx, name)
	if err != nil {
		return nil, err
	}
	run, err := digest.Open(ctx, store, name)
	if err != nil {
		return nil, err
	}
	return run.Blockers(ctx)
}

// Merge joins the shards of an experiment, each given as its home or its database, and stores the whole under the name as.
func (a *App) Merge(ctx context.Context, name, as string, shards []string, policy Policy) (Outcome, error) {
	var parts []experiment.Part
	for _, path := range shards {
		shard, err := openShard(ctx, path)
		if err != nil {
			return Outcome{}, err
		}
		defer func() { _ = shard.Close() }()
		parts = append(parts, experiment.Part{Label: path, Store: shard})
	}
	store, err := a.Store(ctx)
	if err != nil {
		return Outcome{}, err
	}
	merged, err := experiment.Merge(ctx, store, name, as, parts)
	if err != nil {
		return Outcome{}, err
	}
	if notice := experiment.ImageNotice(parts); notice != "" {
		a.Notice(notice)
	}
	return conclude(ctx, store, merged, policy, nil)
}

func openShard(ctx context.Context, file string) (*results.Store, error) {
	if info, err := os.Stat(file); err == nil && info.IsDir() {
		file = home.At(file).Database()
	}
	if _, err := os.Stat(file); err != nil {
		return nil, fault.Input("there is no %s; name the --home of a shard, or the cratequake.db in it", file)
	}
	return openStore(ctx, file)
}

// Import stores crater's results.json, with the archives or folders of its logs, as an experiment.
func (a *App) Import(ctx context.Context, name, file string, logs []string) (results.Tally, error) {
	if err := experiment.CheckName(name); err != nil {
		return results.Tally{}, err
	}
	store, err := a.Store(ctx)
	if err != nil {
		return results.Tally{}, err
	}
	if err := crater.Import(ctx, store, name, file, crater.ImportOptions{Logs: logs, Warn: a.Notice, ScratchDir: a.Dirs.Data}); err != nil {
		return results.Tally{}, err
	}
	return store.Tally(ctx, name)
}
