package results

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
)

// Change is the causes that one change in the toolchain is behind. Its Cause is the most helpful of them, under the
// change's own ID and Title. A change that is all of one cause has that cause's ID.
type Change struct {
	Group
	// Causes holds ids. A cause whose wording is generic may be part of several changes.
	Causes []string `json:"causes"`
	// Evidence says why the causes are taken for one change.
	Evidence []string `json:"evidence,omitempty"`
	// Parts has each cause with those of its subjects that belong here.
	Parts []Group `json:"-"`
	// LongID is the ID that the change has when it is more than one cause.
	LongID string `json:"-"`
}

// Changes groups an experiment's differences by the change in the toolchain, in the order of Causes.
// With verdicts given, it reads only the results that have one of them. Slowdowns come last.
func (s *Store) Changes(ctx context.Context, experiment string, verdicts ...Verdict) ([]Change, error) {
	about, err := s.Experiment(ctx, experiment)
	if err != nil {
		return nil, err
	}
	if len(verdicts) == 0 {
		verdicts = []Verdict{Regressed, Fixed, Changed, Flaky}
	}
	g := grouping{experiment: about}
	for result, err := range s.Results(ctx, experiment, verdicts...) {
		if err != nil {
			return nil, err
		}
		g.add(result)
	}
	slower, err := s.slowerChanges(ctx, experiment)
	return append(g.changes(), slower...), err
}

// grouping joins the causes that share a clue.
type grouping struct {
	experiment Experiment
	nodes      []*node
	byIdentity map[string]*node
	subjects   int
}

// node is a cause in all the subjects where it has the same evidence. Nodes form sets, each under one root.
type node struct {
	evidence
	cause   Cause
	verdict Verdict
	members []member
	// varied means that the members' messages differ.
	varied bool

	parent *node
	// These are a root's, and speak for its whole set.
	setItem   string
	bisection *Bisection
	joinedBy  []clueKind
}

func (g *grouping) add(result Result) {
	if g.byIdentity == nil {
		g.byIdentity = map[string]*node{}
	}
	g.subjects++
	verdict := result.Verdict
	if verdict == Flaky {
		// A flaky result keeps the causes of its first verdict.
		verdict = Regressed
		if result.Start.Outcome == Fail && result.End.Outcome == Pass {
			verdict = Fixed
		}
	}
	for _, cause := range result.Causes() {
		found := evidenceOf(result.Subject, cause, g.experiment)
		found.addDerives(result, cause)
		identity := fmt.Sprint(verdict, cause.ID, found.clues, cause.Bisection)
		n := g.byIdentity[identity]
		if n == nil {
			found.addBisection(cause.Bisection, g.experiment)
			n = &node{evidence: found, cause: cause, verdict: verdict, setItem: found.item.name, bisection: cause.Bisection}
			g.byIdentity[identity], g.nodes = n, append(g.nodes, n)
		}
		n.cause, n.varied = moreUseful(n.cause, cause), n.varied || n.message != found.message
		n.members = append(n.members, member{g.subjects, result.Subject, result.Verdict, result.Confirmed, result.Downloads})
	}
}

func (n *node) root() *node {
	root := n
	for root.parent != nil {
		root = root.parent
	}
	if n != root {
		n.parent = root
	}
	return root
}

// join merges two sets, unless their items or their first bad toolchains show them to be two changes.
func (n *node) join(other *node, why clueKind) bool {
	a, b := n.root(), other.root()
	// One merge can stabilize several methods, and the macros of one attribute go away together.
	itemsDiffer := a.setItem != "" && b.setItem != "" && a.setItem != b.setItem && why != sameMerge && why != sameDerive
	if a != b && (itemsDiffer || a.bisection.excludes(b.bisection)) {
		return false
	}
	if a != b {
		b.parent, a.setItem, a.bisection = a, cmp.Or(a.setItem, b.setItem), a.bisection.narrower(b.bisection)
		a.joinedBy = append(a.joinedBy, b.joinedBy...)
	}
	if n.cause.ID != other.cause.ID {
		a.joinedBy = append(a.joinedBy, why)
	}
	slices.Sort(a.joinedBy)
	a.joinedBy = slices.Compact(a.joinedBy)
	return true
}

// joinBy joins the nodes that share a clue of one kind.
func (g *grouping) joinBy(why clueKind) {
	holders := map[string][]*node{}
	for _, n := range g.nodes {
		for _, key := range n.keys(why) {
			key = string(n.verdict) + key
			if !slices.ContainsFunc(holders[key], func(holder *node) bool { return holder.join(n, why) }) {
				holders[key] = append(holders[key], n)
			}
		}
	}
}

func (n *node) keys(kind clueKind) []string {
	var keys []string
	for _, c := range n.clues {
		if c.kind == kind {
			keys = append(keys, c.key)
		}
	}
	return keys
}

func (g *grouping) joinAll() {
	// A subject that was not bisected goes with its like that was, before any other clue can claim it.
	g.joinBy(sameCause)
	g.joinBy(sameCode)
	for kind := range nearItem {
		g.joinBy(kind)
	}
	inStd := map[string]*node{}
	for _, n := range g.nodes {
		if n.item.inStd {
			inStd[string(n.verdict)+n.item.name] = n
		}
	}
	// Cargo silences a dependency's warnings, so its error may show no more than the call.
	for _, n := range g.nodes {
		called := slices.DeleteFunc(slices.Clone(n.calls), func(name string) bool { return inStd[string(n.verdict)+name] == nil })
		called = slices.Compact(called)
		if len(called) == 1 && n.item.name == "" && slices.Contains(typeErrors, n.cause.Code) {
			inStd[string(n.verdict)+called[0]].join(n, nearItem)
		}
	}
}

func (g *grouping) changes() []Change {
	g.joinAll()
	var roots []*node
	sets := map[*node][]*node{}
	for _, n := range g.nodes {
		root := n.root()
		if sets[root] == nil {
			roots = append(roots, root)
		}
		sets[root] = append(sets[root], n)
	}
	changes, uses, taken := make([]Change, len(roots)), map[string]int{}, map[string]bool{}
	for i, root := range roots {
		changes[i] = changeOf(root, sets[root])
		for taken[changes[i].LongID] {
			changes[i].LongID = causeID(root.verdict, "change", changes[i].LongID)
		}
		taken[changes[i].LongID] = true
		for _, id := range changes[i].Causes {
			uses[id]++
		}
	}
	for i := range changes {
		change := &changes[i]
		if len(change.Causes) > 1 || uses[change.ID] > 1 {
			change.ID, change.FormerIDs = change.LongID, nil
		}
	}
	slices.SortFunc(changes, func(a, b Change) int { return compareImpact(a.Group, b.Group) })
	return changes
}

func changeOf(root *node, set []*node) Change {
	var change Change
	var all []member
	lead, strongest := set[0], set[0].clues[0]
	causes, members := map[string]Cause{}, map[string][]member{}
	for _, n := range set {
		id := n.cause.ID
		if members[id] == nil {
			causes[id] = n.cause
		}
		causes[id], members[id], all = moreUseful(causes[id], n.cause), append(members[id], n.members...), append(all, n.members...)
		if cmp.Or(n.standing()-lead.standing(), len(n.members)-len(lead.members)) > 0 {
			lead = n
		}
		strongest = slices.MinFunc(append([]clue{strongest}, n.clues...), func(a, b clue) int {
			return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.key, b.key))
		})
	}
	for id, cause := range causes {
		change.Parts = append(change.Parts, groupOf(cause, members[id]))
	}
	slices.SortFunc(change.Parts, compareImpact)
	change.Group = groupOf(lead.cause, all)
	for _, part := range change.Parts {
		change.Causes, change.Reduction = append(change.Causes, part.ID), cmp.Or(change.Reduction, part.Reduction)
	}
	const mostEvidence = 2
	// Some clues only say more precisely that the errors are the same.
	implied := func(kind clueKind) bool {
		return (kind == sameCode || kind == sameDependency) && slices.Contains(root.joinedBy, sameWording)
	}
	kinds := slices.DeleteFunc(slices.Clone(root.joinedBy), implied)
	for _, kind := range kinds[:min(len(kinds), mostEvidence)] {
		change.Evidence = append(change.Evidence, clueTexts[kind])
	}
	change.Title, change.Bisection = titleOf(lead, set), root.bisection
	change.LongID = causeID(root.verdict, "change", strongest.key)
	return change
}

// standing is highest for the node that says most about its change.
func (n *node) standing() int {
	const aboveUsefulness = 1 << 10
	if n.item.name != "" {
		return aboveUsefulness + n.cause.usefulness()
	}
	return n.cause.usefulness()
}

// titleOf says what holds for the whole set, with as few names masked as that allows.
func titleOf(lead *node, set []*node) string {
	var items []string
	oneCause, oneMessage, warnedBy := true, true, ""
	for _, n := range set {
		oneCause, oneMessage = oneCause && n.cause.ID == lead.cause.ID, oneMessage && !n.varied && n.message == lead.message
		if warnedBy != collisionLint && n.cause.WarnedBy != n.cause.Code {
			warnedBy = cmp.Or(n.cause.WarnedBy, warnedBy)
		}
		if name := "`" + n.item.name + "`"; n.item.name != "" && !slices.Contains(items, name) {
			items = append(items, name)
		}
	}
	title := lead.message
	switch {
	case warnedBy == collisionLint && lead.verdict == Regressed && len(items) > 0:
		return firstLine("calls of " + strings.Join(items, ", ") + " now resolve to the standard library")
	case oneCause && lead.cause.Reason == ReasonDependency:
		title = lead.cause.Title
	case len(items) > 1:
		title += "; likewise " + strings.Join(slices.DeleteFunc(items, func(name string) bool { return name == "`"+lead.item.name+"`" }), ", ")
	case oneCause && !oneMessage && (lead.cause.Reason == ReasonLint || lead.verdict == Changed || lead.item.name != ""):
		title = lead.cause.Title
	}
	if warnedBy != "" && warnedBy != collisionLint {
		title += " (was the lint `" + warnedBy + "`)"
	}
	return title
}
