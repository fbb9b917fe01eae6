package diskbudget

import (
	"maps"
	"slices"
	"strings"
	"sync"
)

// Uses is one subject's part of a plan. A fleet sends and stores it as JSON.
type Uses struct {
	// Position is the subject's place in the plan, from 1. It is zero for a subject outside any.
	Position int `json:"position"`
	// Next maps each of its packages, as "NAME VERSION", to the position of the next subject that has it, if one does.
	Next map[string]int `json:"next,omitempty"`
}

// Needed maps the lease name of a stored unit or a download to the position of the next subject that can use it.
type Needed map[string]int

// afterAllUnits is added to the positions of downloads, which cost far less to get again than units of the same size.
const afterAllUnits = 1 << 30

// Forecast gathers the Uses of the subjects that begin on one machine. Its zero value is ready, and safe for concurrent use.
type Forecast struct {
	mutex sync.Mutex
	// positions lists, for each package, the unfinished subjects that are known to have it.
	positions map[string][]int
	running   []int
}

// Begin notes that a subject is under way, until end is called.
func (f *Forecast) Begin(uses Uses) (end func()) {
	if uses.Position == 0 {
		return func() {}
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.positions == nil {
		f.positions = map[string][]int{}
	}
	f.running = append(f.running, uses.Position)
	for name, next := range uses.Next {
		f.positions[name] = append(f.positions[name], next)
	}
	return func() { f.end(uses.Position) }
}

// end also forgets the subjects before all running ones, which went to other machines.
func (f *Forecast) end(position int) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	first := slices.Min(f.running)
	at := slices.Index(f.running, position)
	f.running = slices.Delete(f.running, at, at+1)
	for name, positions := range f.positions {
		f.positions[name] = slices.DeleteFunc(positions, func(p int) bool { return p == position || p < first })
	}
	maps.DeleteFunc(f.positions, func(_ string, positions []int) bool { return len(positions) == 0 })
}

// Needed says when the downloads, and the units that these toolchains compile, are needed next.
func (f *Forecast) Needed(toolchainIDs []string) Needed {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	needed := Needed{}
	for release, positions := range f.positions {
		next := slices.Min(positions)
		for _, unit := range unitLeases(release, toolchainIDs) {
			needed[unit] = next
		}
		name, version, _ := strings.Cut(release, " ")
		needed[crateLease(name+"-"+version)] = afterAllUnits + next
		needed[indexLease(name)] = afterAllUnits
	}
	return needed
}

// Rank orders what is needed by how soon it may go: first what no subject is known to need, then what is needed last.
func (n Needed) Rank(tag string) int {
	const unneeded = -1 << 62
	if position, found := n[tag]; found {
		return -position
	}
	return unneeded
}
