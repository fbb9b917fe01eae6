package check

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"cratequake/cargo"
	"cratequake/internal/check/pin"
	"cratequake/internal/toolchain"
	"cratequake/results"
)

// equipped is a side with what one subject's targets need.
type equipped struct {
	pin.Side
	// buildStd means that it has the standard library's sources, for cargo to compile.
	buildStd bool
}

// equipForTargets gives both sides a standard library for the subject's targets, and by the same means:
// one that only one side had would look like a regression.
func (t *Trial) equipForTargets(ctx context.Context, log func(string)) error {
	targets := map[string][]string{}
	prefersSources := t.project.BuildsStd()
	for _, name := range []string{results.StartSide, results.EndSide} {
		side := t.toolchain(name)
		// A stable cargo ignores the project's wish. A side whose own flags ask for build-std was pinned with the sources.
		prefersSources = prefersSources && strings.Contains(side.CargoRelease, "nightly")
		if !t.side(name).Toolchain.Needs.StdSource {
			targets[name] = t.project.Targets(side)
		}
	}
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Values(targets))...))))
	if len(all) == 0 && !prefersSources {
		return nil
	}
	order := []bool{prefersSources, !prefersSources}
	if slices.ContainsFunc(all, func(target string) bool { return strings.HasSuffix(target, ".json") }) {
		order = []bool{true}
	}
	var causes []string
	for _, fromSources := range order {
		err := t.equip(ctx, targets, fromSources)
		if err == nil && fromSources {
			log("the standard library is compiled from its sources")
		}
		if err == nil || ctx.Err() != nil || isDiskFull(err) {
			return err
		}
		causes = append(causes, err.Error())
	}
	return fmt.Errorf("%w for %s; install it or rust-src for both toolchains (%s)",
		cargo.ErrNoStd, strings.Join(all, " and "), strings.Join(causes, "; "))
}

// equip changes the sides only if all of them can have what they need.
func (t *Trial) equip(ctx context.Context, targets map[string][]string, fromSources bool) error {
	sides := map[string]equipped{}
	for _, name := range slices.Sorted(maps.Keys(targets)) {
		needs := toolchain.Needs{Targets: targets[name]}
		if fromSources {
			needs = toolchain.Needs{StdSource: true}
		}
		side := t.side(name)
		var err error
		side.Toolchain, err = t.checker.widen(ctx, side.Toolchain, needs)
		if err != nil {
			return err
		}
		sides[name] = equipped{side, fromSources}
	}
	t.equipped = sides
	return nil
}

// widen adds parts to a pinned toolchain. It asks once for each, since many subjects may want one that is not to be had.
func (c *Checker) widen(ctx context.Context, pinned toolchain.Resolved, needs toolchain.Needs) (toolchain.Resolved, error) {
	key := fmt.Sprint(pinned.Name, pinned.ID, needs)
	ask := sync.OnceValues(func() (toolchain.Resolved, error) {
		wider, err := c.Toolchains.Reopen(ctx, pinned, needs)
		if err != nil && (ctx.Err() != nil || isDiskFull(err)) {
			c.widened.Delete(key)
		}
		return wider, errors.Join(err, ctx.Err())
	})
	first, _ := c.widened.LoadOrStore(key, ask)
	return first.(func() (toolchain.Resolved, error))()
}
