package app

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cratequake/internal/fault"
	"cratequake/internal/files/atomicfile"
	"cratequake/internal/files/tree"
	"cratequake/internal/home/caller"
	"cratequake/internal/report/digest"
	"cratequake/internal/report/markdown"
	"cratequake/internal/text/shell"
	"cratequake/internal/triage"
	"cratequake/results"
)

// Causes groups an experiment's differences. If since names another experiment, the causes that it has are left out.
func (a *App) Causes(ctx context.Context, name, since string) ([]results.Group, error) {
	store, _, err := a.Experiment(ctx, name)
	if err != nil {
		return nil, err
	}
	groups, err := store.Causes(ctx, name)
	if err != nil {
		return nil, err
	}
	isKnown, err := a.knownIn(ctx, since)
	return slices.DeleteFunc(groups, isKnown), err
}

// Changes groups the causes further, by the change in the toolchain. With since, only those with a new cause are left.
func (a *App) Changes(ctx context.Context, name, since string) ([]results.Change, error) {
	store, _, err := a.Experiment(ctx, name)
	if err != nil {
		return nil, err
	}
	changes, err := store.Changes(ctx, name)
	if err != nil {
		return nil, err
	}
	isKnown, err := a.knownIn(ctx, since)
	return slices.DeleteFunc(changes, func(change results.Change) bool {
		return !slices.ContainsFunc(change.Parts, func(part results.Group) bool { return !isKnown(part) })
	}), err
}

// knownIn tells the causes that another experiment has, also under their former ids. With no name it knows none.
func (a *App) knownIn(ctx context.Context, name string) (isKnown func(results.Group) bool, err error) {
	var earlier []results.Group
	if name != "" {
		earlier, err = a.Causes(ctx, name, "")
	}
	known := map[string]results.Verdict{}
	for _, group := range earlier {
		known[group.ID] = group.Verdict
	}
	return func(group results.Group) bool {
		// What was only flaky before is news when it holds.
		return triage.ListedID(group.Cause, func(id string) bool {
			return known[id] != "" && (known[id] != results.Flaky || group.Verdict == results.Flaky)
		}) != ""
	}, err
}

// findChanges looks up the id of a change or of a cause. For a cause, the changes keep only that part.
func (a *App) findChanges(ctx context.Context, name, id string) ([]results.Change, error) {
	changes, err := a.Changes(ctx, name, "")
	if err != nil {
		return nil, err
	}
	id = strings.ToLower(strings.TrimSpace(id))
	var found []results.Change
	for _, change := range changes {
		if id != change.ID && id != change.LongID {
			change.Parts = slices.DeleteFunc(change.Parts, func(p results.Group) bool { return p.ID != id && !slices.Contains(p.FormerIDs, id) })
		}
		if len(change.Parts) > 0 {
			found = append(found, change)
		}
	}
	if len(found) == 0 {
		return nil, fault.Input("experiment %q has no cause or change %q; `cratequake causes %s --by change` shows their ids", name, id, shell.Line(name))
	}
	return found, nil
}

// findChange is findChanges for an id that must mean one change.
func (a *App) findChange(ctx context.Context, name, id string) (results.Change, error) {
	found, err := a.findChanges(ctx, name, id)
	if err != nil {
		return results.Change{}, err
	}
	if len(found) > 1 {
		return results.Change{}, fault.Input("the cause %s is part of several changes, such as %s and %s; name one of those", id, found[0].ID, found[1].ID)
	}
	return found[0], nil
}

// Draft writes the issue about a change. Unlike a report, it quotes a small folder's source where nothing else would
// reproduce the change on another machine.
func (a *App) Draft(ctx context.Context, name, id string) (markdown.Issue, error) {
	found, err := a.findChange(ctx, name, id)
	if err != nil {
		return markdown.Issue{}, err
	}
	store, _, err := a.Experiment(ctx, name)
	if err != nil {
		return markdown.Issue{}, err
	}
	run, err := digest.Open(ctx, store, name)
	if err != nil {
		return markdown.Issue{}, err
	}
	findings, err := run.Findings(ctx)
	if err != nil {
		return markdown.Issue{}, err
	}
	at := slices.IndexFunc(findings.Changes, func(c digest.Cause) bool { return c.ID == found.ID })
	if at < 0 {
		return markdown.Issue{}, fmt.Errorf("the run has just added to the change %s; look up its id again", found.ID)
	}
	change := findings.Changes[at]
	if source := change.Example.Source; change.Example.Local && source.Folder != "" {
		crate, err := a.readFolder(ctx, source)
		switch {
		case err != nil:
			a.Notice("the draft cannot quote " + source.Folder + ": " + err.Error())
		case crate == nil:
			a.Notice("the draft cannot quote " + source.Folder + ": it is too large; shrink it first with `" +
				digest.Command("reduce", name, change.ID, "--out", "DIR") + "`")
		default:
			a.Notice("the draft quotes the source of " + source.Folder + "; read it before you file it")
			change.Example.Reproduce, change.Example.Local = run.ReproduceFrom(*crate, source), false
		}
	}
	return markdown.Draft(run, change), nil
}

// readFolder reads a folder subject, if it is still what was built. It gives nil for one that is too large to quote.
func (a *App) readFolder(ctx context.Context, source digest.Source) (*results.Reduction, error) {
	scratch, remove, err := atomicfile.TemporaryFolder(a.Dirs.Cache)
	if err != nil {
		return nil, err
	}
	defer remove()
	caller.Bring(source.Folder)
	if _, err := os.Stat(source.Folder); err != nil {
		return nil, err
	}
	dir := filepath.Join(scratch, "source")
	base, err := a.pinner().CopyFolder(ctx, source.Folder, dir, tree.Options{}, 0)
	if err != nil {
		return nil, err
	}
	now, err := tree.Digest(dir)
	if err != nil {
		return nil, err
	}
	if !strings.HasPrefix(now, source.Revision) {
		return nil, errors.New("it has changed since the experiment; run that again under a new name")
	}
	return triage.ReadSmallCrate(dir, base)
}
