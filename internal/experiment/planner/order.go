// Package planner arranges subjects so that those with the same dependencies follow each other, and says when each
// dependency is needed next. Local runs, shards and fleets all use it. A plan changes how much is compiled, and never a result.
package planner

import (
	"slices"

	"cratequake/internal/cache/diskbudget"
)

// Order arranges subjects, each given as its packages, and returns their indexes. The same input gives the same order
// on every machine. Subjects of which nothing is known come first, as they were: they mostly get the newest
// releases and so share them, and nothing that is planned is in their way yet.
func Order(subjects [][]string) []int {
	var order, known []int
	ids, sets := map[string]int{}, make([][]int, len(subjects))
	for i, packages := range subjects {
		for _, name := range packages {
			if _, seen := ids[name]; !seen {
				ids[name] = len(ids)
			}
			sets[i] = append(sets[i], ids[name])
		}
		slices.Sort(sets[i])
		if sets[i] = slices.Compact(sets[i]); len(packages) == 0 {
			order = append(order, i)
		} else {
			known = append(known, i)
		}
	}
	s := splitter{sets: sets, counts: make([]int, len(ids))}
	return append(order, s.arrange(known)...)
}

type splitter struct {
	sets [][]int
	// counts is all zero between calls.
	counts []int
}

// arrange halves a group by the package that parts it most evenly, and then each half alike. Releases come out
// together, so that package also stands for the others of its time.
func (s splitter) arrange(group []int) []int {
	for _, i := range group {
		for _, id := range s.sets[i] {
			s.counts[id]++
		}
	}
	best, bestPairs := 0, 0
	for _, i := range group {
		for _, id := range s.sets[i] {
			if pairs := (s.counts[id] - 1) * (len(group) - s.counts[id]); pairs > bestPairs {
				best, bestPairs = id, pairs
			}
			s.counts[id] = 0
		}
	}
	if bestPairs == 0 {
		return group
	}
	var with, without []int
	for _, i := range group {
		if _, has := slices.BinarySearch(s.sets[i], best); has {
			with = append(with, i)
		} else {
			without = append(without, i)
		}
	}
	return append(s.arrange(with), s.arrange(without)...)
}

// Uses describes subjects in their final order, the first of which has the given position.
func Uses(ordered [][]string, first int) []diskbudget.Uses {
	uses, next := make([]diskbudget.Uses, len(ordered)), map[string]int{}
	for i, packages := range slices.Backward(ordered) {
		uses[i] = diskbudget.Uses{Position: first + i, Next: map[string]int{}}
		for _, name := range packages {
			if position, found := next[name]; found && position != first+i {
				uses[i].Next[name] = position
			}
			next[name] = first + i
		}
	}
	return uses
}

// Deal gives each subject one of several shards, counted from 0, whose sizes differ by one at most. Each gets a
// stretch of the order. Subjects of which nothing is known are dealt in turn, so that shards share a list's heavy head.
func Deal(subjects [][]string, shards int) []int {
	dealt := make([]int, len(subjects))
	var places, known []int
	for turn, i := range Order(subjects) {
		if dealt[i] = turn % shards; len(subjects[i]) > 0 {
			places, known = append(places, dealt[i]), append(known, i)
		}
	}
	slices.Sort(places)
	for n, i := range known {
		dealt[i] = places[n]
	}
	return dealt
}
