package bisect

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"cratequake/internal/fault"
	"cratequake/internal/github"
	"cratequake/internal/toolchain"
)

// A longer run of skips means that the whole level is missing or fails differently, and each costs a download.
const patience = 4

// Sources tell History which toolchains exist. NewSources says what each function is.
type Sources struct {
	Installed     func(ctx context.Context) ([]toolchain.Entry, error)
	Current       func(ctx context.Context, name string) (string, error)
	NightlyCommit func(ctx context.Context, day time.Time) (string, error)
	MergesBetween func(ctx context.Context, oldSHA, newSHA string) ([]string, error)
	Rollup        func(ctx context.Context, merge string) ([]github.RolledUp, error)
	// Today decides which releases are out and which CI builds have expired.
	Today time.Time
}

// NewSources asks this machine, Rust's release server and GitHub.
func NewSources(toolchains *toolchain.Manager, gitHub *github.Client) Sources {
	return Sources{toolchains.List, toolchains.Current, toolchains.NightlyCommit, gitHub.MergesBetween, gitHub.Rollup, time.Now()}
}

// outOfReach says why a finer answer cannot be had. The coarser one stands.
type outOfReach struct{ error }

func unreachable(format string, args ...any) error { return outOfReach{fmt.Errorf(format, args...)} }

type history struct {
	*search
	Sources
	// suffixes are the bad side's, and follow every name that is probed.
	suffixes  string
	installed []toolchain.Entry
	// good and bad are the narrowest range so far, and between what lies in it.
	good, bad   point
	between     []string
	commits     string
	culprit     string
	pullRequest int
	notes       []string
}

// History searches the releases between two toolchains, then the nightlies, then the CI builds of merges and of a rollup's parts.
// Neither end is probed. The names that probe gets carry bad's suffixes.
// A level that is out of reach is a note on the coarser answer, not an error.
func History(ctx context.Context, good, bad toolchain.Resolved, sources Sources, probe Probe) (Answer, error) {
	goodSpec, goodErr := toolchain.Parse(good.Name)
	badSpec, badErr := toolchain.Parse(bad.Name)
	if err := errors.Join(goodErr, badErr); err != nil {
		return Answer{}, err
	}
	h := &history{Sources: sources, suffixes: badSpec.Suffixes(), good: point{name: good.Name}, bad: point{name: bad.Name}}
	h.search = newSearch(func(ctx context.Context, name string) (Outcome, error) { return h.probeIfAvailable(ctx, name, probe) })
	if good.ID != "" && good.ID == bad.ID {
		h.notes = []string{"both sides are the same compiler, so no release or commit is to blame"}
		return h.result(), nil
	}
	if err := h.start(ctx, good, bad); err != nil {
		return Answer{}, err
	}
	var err error
	if goodSpec.Suffixes() != h.suffixes {
		err = h.ruleOutSuffixes(ctx, goodSpec.Base()+h.suffixes)
	}
	for _, level := range []func(context.Context) error{h.searchReleases, h.searchNightlies, h.searchMerges, h.searchRollup} {
		if err == nil {
			err = level(ctx)
		}
	}
	if ctx.Err() != nil {
		return h.result(), ctx.Err()
	}
	if errors.As(err, new(outOfReach)) || fault.IsTransient(err) {
		h.notes, err = append(h.notes, err.Error()), nil
	}
	return h.result(), err
}

func (h *history) start(ctx context.Context, good, bad toolchain.Resolved) (err error) {
	if h.good, err = locate(good); err != nil {
		return err
	}
	if h.bad, err = locate(bad); err != nil {
		return err
	}
	if h.good.newerThan(h.bad) {
		return fault.Input("%s is newer than %s; swap them, or give the order with --among", good.Name, bad.Name)
	}
	h.installed, err = h.Installed(ctx)
	return err
}

// ruleOutSuffixes makes sure that the old compiler is still good with the flags that the search will use.
func (h *history) ruleOutSuffixes(ctx context.Context, name string) error {
	outcome, err := h.test(ctx, name)
	switch {
	case err != nil:
		return err
	case outcome == Good:
		h.good.name = name
		return nil
	case outcome == Bad:
		h.bad.name = name
		return unreachable("the suffixes make the difference, not the compiler")
	}
	return unreachable("the two sides have different suffixes and %s gives no answer, so no other toolchain was tried", name)
}

func (h *history) result() Answer {
	answer := h.answer(slices.Concat([]string{h.good.name}, h.between, []string{h.bad.name}))
	answer.Commits, answer.Commit, answer.PullRequest = h.commits, h.culprit, h.pullRequest
	answer.Notes = append(answer.Notes, h.notes...)
	return answer
}

func (h *history) isInstalled(name string) bool {
	return slices.ContainsFunc(h.installed, func(e toolchain.Entry) bool { return e.Name+h.suffixes == name && e.Problem == "" })
}

// probeIfAvailable asks the server first, so that one that cannot be reached ends the search at once.
func (h *history) probeIfAvailable(ctx context.Context, name string, probe Probe) (Outcome, error) {
	spec, err := toolchain.Parse(name)
	if err != nil {
		return Skip, err
	}
	if date, isNightly := nightlyDate(spec.Name); isNightly && !h.isInstalled(name) {
		_, err = h.NightlyCommit(ctx, date)
	} else if releaseNumber.MatchString(spec.Name) && !h.isInstalled(name) {
		_, err = h.Current(ctx, spec.Name)
	}
	if errors.Is(err, toolchain.ErrUnavailable) {
		return Skip, nil
	} else if err != nil {
		return Skip, outOfReach{err}
	}
	return probe(ctx, name)
}

// refine narrows the range among points that lie in it, in order. Those that need no download go first.
func (h *history) refine(ctx context.Context, inside []point) error {
	points := map[string]point{}
	var all, local []string
	for i, p := range slices.Concat([]point{h.good}, inside, []point{h.bad}) {
		isEnd := i == 0 || i > len(inside)
		if !isEnd && (p.name == h.good.name || p.name == h.bad.name) {
			continue
		}
		points[p.name], all = p, append(all, p.name)
		if isEnd || h.isInstalled(p.name) {
			local = append(local, p.name)
		}
	}
	local, err := h.narrow(ctx, local, len(local))
	left := all[slices.Index(all, local[0]) : slices.Index(all, local[len(local)-1])+1]
	if err == nil {
		left, err = h.narrow(ctx, left, patience)
	}
	h.good, h.bad, h.between = points[left[0]], points[left[len(left)-1]], left[1:len(left)-1]
	return err
}
