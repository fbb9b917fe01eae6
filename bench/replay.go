package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"sync"

	"cratequake/gitrepo"
	"cratequake/internal/cache/diskbudget"
	"cratequake/internal/cache/unitcache"
	lists "cratequake/internal/experiment"
	"cratequake/internal/experiment/planner"
	"cratequake/internal/experiment/schedule"
	"cratequake/internal/home"
	"cratequake/internal/registry"
	"cratequake/internal/registry/cargoconfig"
)

// replay simulates runs on a list's lockfiles. Each release of a package counts as one unit, of one cost and one size.
func replay(ctx context.Context, list, dir string) error {
	subjects, total, err := lockedPackages(ctx, list, home.At(dir))
	if err != nil {
		return err
	}
	if len(subjects) < 8 {
		return fmt.Errorf("only %d subjects have a lockfile with dependencies; give a list with at least 8", len(subjects))
	}
	all := distinct(subjects)
	fmt.Printf("A simulation: nothing was compiled. %d of %d subjects have a lockfile with dependencies.\n", len(subjects), total)
	fmt.Printf("They name %d packages, %d of them different. Below, 1.00 is compiling each of those once.\n", mentions(subjects), all)
	fmt.Print("\n| Store | List order | Planned order | Planned order and eviction |\n|--:|--:|--:|--:|\n")
	for _, percent := range []int{5, 10, 20} {
		room, planned := all*percent/100, inOrder(subjects)
		fmt.Printf("| %d%% | %.2f | %.2f | %.2f |\n", percent, float64(compiled(subjects, room, false))/float64(all),
			float64(compiled(planned, room, false))/float64(all), float64(compiled(planned, room, true))/float64(all))
	}
	fmt.Print("\n| Shards | Dealt in turn | Dealt by the planner |\n|--:|--:|--:|\n")
	for _, shards := range []int{2, 4, 8} {
		inTurn := planner.Deal(make([][]string, len(subjects)), shards)
		fmt.Printf("| %d | %.2f | %.2f |\n", shards, float64(distinctByShard(subjects, inTurn))/float64(all),
			float64(distinctByShard(subjects, planner.Deal(subjects, shards)))/float64(all))
	}
	printTrend(subjects)
	return nil
}

// lockedPackages leaves out the subjects of which the planner would know nothing.
func lockedPackages(ctx context.Context, list string, dirs home.Dirs) (known [][]string, total int, err error) {
	crates := sync.OnceValues(func() (*registry.Client, error) {
		config, err := cargoconfig.Load()
		if err != nil {
			return nil, err
		}
		return registry.New(config, dirs.Registry()), nil
	})
	source := lists.Subjects{List: list, Stdin: os.Stdin}
	source.ListOptions.Warn = func(text string) { log.Print(text) }
	spool, err := source.Read(ctx, crates, nil)
	if err != nil {
		return nil, 0, err
	}
	defer func() { err = errors.Join(err, spool.Close()) }()
	survey := planner.Survey{Crates: crates, Mirrors: &gitrepo.Mirrors{Dir: dirs.Mirrors()}}
	for window, err := range schedule.InWindows(spool.Entries()) {
		// The survey stops fetching after a while, so it gets few subjects at a time.
		for some := range slices.Chunk(window, 16) {
			packages, surveyErr := survey.Packages(ctx, some)
			known, err = append(known, packages...), cmp.Or(err, surveyErr)
		}
		if err != nil {
			return nil, 0, err
		}
	}
	return slices.DeleteFunc(known, func(packages []string) bool { return len(packages) == 0 }), spool.Count, nil
}

func mentions(subjects [][]string) int { return len(slices.Concat(subjects...)) }

func distinct(subjects [][]string) int {
	return len(slices.Compact(slices.Sorted(slices.Values(slices.Concat(subjects...)))))
}

func distinctByShard(subjects [][]string, dealt []int) (sum int) {
	hands := map[int][][]string{}
	for i, shard := range dealt {
		hands[shard] = append(hands[shard], subjects[i])
	}
	for _, hand := range hands {
		sum += distinct(hand)
	}
	return sum
}

func inOrder(subjects [][]string) (ordered [][]string) {
	for window := range slices.Chunk(subjects, schedule.WindowSize) {
		for _, i := range planner.Order(window) {
			ordered = append(ordered, window[i])
		}
	}
	return ordered
}

// compiled counts the units that one worker compiles with room for so many between subjects. It evicts as the disk budget does.
func compiled(subjects [][]string, room int, withForecast bool) (count int) {
	var forecast diskbudget.Forecast
	lastUse, position := map[string]int{}, 1
	for window := range slices.Chunk(subjects, schedule.WindowSize) {
		for i, uses := range planner.Uses(window, position) {
			for _, name := range window[i] {
				tag := unitcache.Tag(unitcache.AnyToolchain, name)
				if lastUse[tag] == 0 {
					count++
				}
				lastUse[tag] = uses.Position
			}
			if withForecast {
				forecast.Begin(uses)()
			}
			needed := forecast.Needed(nil)
			stored := slices.SortedFunc(maps.Keys(lastUse), func(a, b string) int {
				return cmp.Or(cmp.Compare(needed.Rank(a), needed.Rank(b)), cmp.Compare(lastUse[a], lastUse[b]), cmp.Compare(a, b))
			})
			for _, tag := range stored[:max(len(stored)-room, 0)] {
				delete(lastUse, tag)
			}
		}
		position += len(window)
	}
	return count
}

// printTrend extends to larger lists the power law by which the different packages grew over the list's last doubling.
func printTrend(subjects [][]string) {
	const draws = 50
	random := rand.New(rand.NewPCG(1, 1))
	meanDistinct := func(n int) (mean float64) {
		for range draws {
			shuffled := slices.Clone(subjects)
			random.Shuffle(len(shuffled), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
			mean += float64(distinct(shuffled[:n])) / draws
		}
		return mean
	}
	n, each := len(subjects), float64(mentions(subjects))/float64(len(subjects))
	fmt.Print("\n| Subjects | Packages that each names | Of those, new | |\n|--:|--:|--:|---|\n")
	for _, some := range []int{n / 8, n / 4, n / 2, n} {
		fmt.Printf("| %d | %.0f | %.1f | mean of %d random draws |\n", some, each, meanDistinct(some)/float64(some), draws)
	}
	all := float64(distinct(subjects))
	exponent := math.Log(all/meanDistinct(n/2)) / math.Log(float64(n)/float64(n/2))
	for _, more := range []int{1000, 10_000} {
		if more > n {
			grown := all * math.Pow(float64(more)/float64(n), exponent)
			fmt.Printf("| %d | %.0f | %.1f | extrapolated, with the exponent %.2f |\n", more, each, grown/float64(more), exponent)
		}
	}
}
