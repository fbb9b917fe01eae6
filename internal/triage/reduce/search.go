package reduce

import (
	"fmt"
	"slices"
)

// search holds the best state so far. After its first error every step does nothing.
type search struct {
	options  Options
	disk     disk
	ask      func() (bool, error)
	expired  func() error
	best     snapshot
	parsed   *project // of best, made on demand
	asked    map[digest]bool
	accepted int
	stats    Stats
	err      error
}

func (s *search) run() {
	if !s.try(s.best.withoutStrayLinks()) {
		if s.err == nil {
			s.err = ErrNotInteresting
		}
		return
	}
	// Denied lints would reject every cut that leaves something unused or undocumented.
	s.minimise((*project).lintLevels)
	s.minimise((*project).comments)
	s.repeat(s.guess)
	s.minimise((*project).lintLevels)
	s.minimise((*project).comments)
	s.repeat(s.polish)
}

// guess tries only the cuts that the names in the code make likely.
func (s *search) guess() {
	s.minimise((*project).unusedPackages)
	s.minimise((*project).targets)
	s.minimise((*project).folders)
	s.minimise((*project).plainBodies)
	if !s.slice() {
		s.minimise(func(p *project) []cut { return p.unreached(piecemeal) })
	}
	s.minimise((*project).modules)
	if s.minimise((*project).besideFocus) {
		s.slice()
	}
	s.minimise((*project).unusedDependencies)
	if s.minimise((*project).largeItems) {
		s.slice()
	}
	if s.minimise((*project).opaqueBodies) {
		s.slice()
	}
	if s.descend(statement) {
		s.slice()
	}
	if s.descend(entry) {
		s.slice()
	}
	s.descend(item)
}

// polish asks about everything that is left, since names and the focus can both mislead.
func (s *search) polish() {
	s.minimise((*project).tails)
	s.minimise((*project).clauses)
	s.repeat(func() { s.minimise((*project).inlinings) })
	s.minimise((*project).flattenings)
	s.minimise((*project).packages)
	s.minimise((*project).settings)
	s.minimise((*project).files)
	s.minimise((*project).anyNodes)
}

func (s *search) repeat(step func()) {
	for before := -1; before != s.accepted && s.err == nil; {
		before = s.accepted
		step()
	}
}

func (s *search) project() *project {
	if s.parsed == nil {
		s.parsed = parseProject(s.best, s.options)
	}
	return s.parsed
}

// slice removes at one stroke all that the focus does not reach, by the boldest guess that holds.
func (s *search) slice() bool {
	for _, r := range []reach{namesOnly, withImpls, withMacroCalls} {
		if s.err != nil {
			return false
		}
		p := s.project()
		cuts := p.unreached(r)
		if len(cuts) == 0 {
			return r <= withImpls
		}
		if next, ok := p.apply(cuts); ok && s.try(next) {
			return true
		}
	}
	return false
}

// descend is hierarchical delta debugging: outer nodes first, so that what they hold is never asked about.
func (s *search) descend(k kind) (shrunk bool) {
	for depth := 0; s.err == nil && depth <= s.project().depth; depth++ {
		shrunk = s.minimise(func(p *project) []cut { return p.nodesAt(k, depth) }) || shrunk
	}
	return shrunk
}

// minimise makes as many of the listed cuts as it can. It tries all at once, bisects a rejected batch down to
// one cut that must not be made, and sizes the next batch by the distance between the last two such cuts.
// So it needs about log n questions where few cuts fail, and about n where most do.
func (s *search) minimise(list func(*project) []cut) (shrunk bool) {
	if s.err != nil {
		return false
	}
	p := s.project()
	var made []cut
	attempt := func(batch []cut) bool {
		if s.err == nil {
			s.err = s.expired()
		}
		all := slices.Concat(made, batch)
		next, ok := p.apply(all)
		if ok = ok && (next.digest() == s.best.digest() || s.try(next)); ok {
			made = all
		}
		return ok
	}
	before, cuts := s.accepted, list(p)
	for size, run := len(cuts), 0; len(cuts) > 0 && s.err == nil; {
		size = min(size, len(cuts))
		if attempt(cuts[:size]) {
			cuts, run, size = cuts[size:], run+size, size*2
			continue
		}
		for size > 1 && s.err == nil {
			half := size / 2
			if attempt(cuts[:half]) {
				cuts, run, size = cuts[half:], run+half, size-half
			} else {
				size = half
			}
		}
		cuts, size, run = cuts[1:], max(run, 1), 0
	}
	return s.accepted > before
}

// try asks the oracle about a state that it has not seen yet, and keeps the state if it is interesting.
func (s *search) try(next snapshot) bool {
	if s.err == nil {
		s.err = s.expired()
	}
	id := next.digest()
	if s.err != nil || s.asked[id] {
		return false
	}
	s.asked[id] = true
	if err := s.disk.write(next); err != nil {
		s.err = fmt.Errorf("write a candidate: %w", err)
		return false
	}
	s.stats.Attempts++
	interesting, err := s.ask()
	if err != nil {
		s.err = err
		return false
	}
	if interesting {
		s.best, s.parsed = next, nil
		s.accepted++
		s.stats.LinesAfter = next.lines()
	}
	if s.options.Progress != nil {
		s.options.Progress(s.stats)
	}
	return interesting
}
