package explain

import "strings"

// How long a cause stays current, in steps that the build went on to take and in lines of any kind.
// After a tool has given up, parallel jobs still finish and wrappers print their own long tracebacks.
var (
	fragilePatience   = patience{steps: 1, lines: 25}
	ordinaryPatience  = patience{steps: 4, lines: 150}
	confirmedPatience = patience{steps: 60, lines: 1000}
)

// How far, in lines, last words and a fresh start may be from what they belong to.
const nearby = 5

type patience struct{ steps, lines int }

type candidate struct {
	event
	line    int
	context []line
	since   patience // what has passed since the failure was last heard of
	// confirmed is set once a tool gave up over it, and final if that tool never recovers.
	confirmed, final bool
	forgiven         bool
}

// stale tells that the build went on as if nothing had happened.
func (c *candidate) stale() bool {
	limit := ordinaryPatience
	switch {
	case c.forgiven:
		return true
	case c.final:
		return false
	case c.confirmed:
		limit = confirmedPatience
	case c.fragile:
		limit = fragilePatience
	}
	return c.since.steps >= limit.steps || c.since.lines >= limit.lines
}

// sufficient tells an error of no known kind that still gave a reason and stopped the build.
func (c *candidate) sufficient() bool { return c.confirmed && c.rank == weak && c.traits.has(concrete) }

// chooser keeps the first cause of the failure that the build did not get over.
type chooser struct {
	best *candidate
	// rival says less than a stale best, and replaces it only if the build stops over it.
	rival *candidate
	// lastWords is the latest line that may be a cause in words we do not know.
	lastWords *candidate
	script    *script
	warning   *line // the heading of the CMake warning being skipped
	announced int   // the line that says that the output below it is that of a failure
	stopped   bool  // A tool gave up after the last success.
}

// script is cargo's replay of a failed build script's output. The cause is in there, whatever came before.
type script struct {
	before   *candidate
	indent   int
	inStderr bool
}

func (c *chooser) see(w *window) {
	l := w.at(0)
	if l.text == "" {
		return
	}
	c.followScript(l)
	var e event
	if !c.inWarning(l) {
		e = classify(w)
	}
	if e.frame {
		return
	}
	c.age(e)
	if e.rank == noise {
		c.noteLastWords(w, e)
		return
	}
	if e.stops {
		c.stop(e)
	}
	if e.traits.has(announces) {
		c.stopped, c.announced = true, w.number
		if c.best != nil && !c.best.confirmed {
			c.best = nil
		}
	}
	c.offer(w, e)
	if c.announced > 0 && c.best.rank == strong && c.best.line > c.announced {
		c.best.confirmed, c.announced = true, 0
	}
	if c.best.stale() || !e.stops {
		return
	}
	c.best.confirmed = true
	if c.script == nil && c.best.rank >= weak &&
		(strings.HasPrefix(l.text, "error: could not compile") || strings.Contains(l.text, "Waiting for unfinished jobs")) {
		c.best.final = true
	}
}

func (c *chooser) inWarning(l line) bool {
	if c.warning != nil && l.indent > c.warning.indent {
		return true
	}
	c.warning = nil
	if strings.HasPrefix(l.text, "CMake Warning") || strings.HasPrefix(l.text, "CMake Deprecation") {
		heading := l
		c.warning = &heading
	}
	return c.warning != nil
}

func (c *chooser) followScript(l line) {
	heading := l.text == "--- stdout" || l.text == "--- stderr" // Old releases do not indent these.
	if c.script != nil && l.indent < c.script.indent && !heading {
		c.endScript()
	}
	switch {
	case c.script == nil && strings.HasPrefix(l.text, "error: failed to run custom build command") && (c.best == nil || !c.best.final):
		c.script = &script{before: c.best}
		c.best, c.rival, c.lastWords = nil, nil, nil
	case c.script == nil:
	case heading, c.script.indent == 0 && strings.HasPrefix(l.text, "process didn't exit successfully"):
		c.script.indent, c.script.inStderr = l.indent, l.text == "--- stderr"
	}
}

func (c *chooser) endScript() {
	c.settle()
	if c.best == nil {
		c.best, c.script = c.script.before, nil
		return
	}
	if before := c.script.before; before != nil && before.title == c.best.title {
		c.best = before // Cargo shows a script's warnings ahead of the replay.
	}
	c.best.confirmed, c.best.final, c.best.forgiven = true, true, false
	c.script = nil
}

func (c *chooser) age(e event) {
	if e.traits.has(succeeded) {
		c.stopped = false
	}
	if e.traits.has(succeeded) || e.work && c.best != nil && c.best.since.steps > 1 {
		c.announced = 0
	}
	for _, old := range [...]*candidate{c.best, c.rival, c.lastWords} {
		if old == nil {
			continue
		}
		if e.traits.has(succeeded) || e.traits.has(recovered) && !old.final && old.since.lines < nearby && old.since.steps == 0 {
			old.forgiven, old.final = true, false
		}
		old.since.lines++
		if e.work {
			old.since.steps++
		}
	}
}

func (c *chooser) noteLastWords(w *window, e event) {
	if e.title == "" || e.traits.has(harmless|recovered|succeeded) || c.best != nil && c.best.rank >= hint && !c.best.stale() {
		return
	}
	bare := c.script != nil && c.script.inStderr && (c.best == nil || c.best.rank == wrapper) && e.title != "--- stderr"
	if e.traits.has(negative|concrete) || bare && (c.lastWords == nil || !c.lastWords.traits.has(negative|concrete) || c.lastWords.stale()) {
		e.rank, e.fragile = hint, true
		c.lastWords = newCandidate(w, e)
	}
}

func newCandidate(w *window, e event) *candidate {
	return &candidate{event: e, line: w.number + e.offset, context: w.around(e.offset)}
}

// stop handles a tool that gives up: the error just before it now counts.
func (c *chooser) stop(e event) {
	c.stopped = true
	if e.rank < strong {
		c.settle()
	}
	c.rival, c.lastWords = nil, nil
}

// settle lets the latest sign of trouble stand for the failure, unless a better one is still current.
func (c *chooser) settle() {
	for _, late := range [...]*candidate{c.rival, c.lastWords} {
		if late == nil || late.stale() || late.rank == hint && late.since.lines > nearby {
			continue
		}
		switch best := c.best; {
		case best == nil, best.rank < late.rank && (best.rank == wrapper || !best.confirmed), best.forgiven && late.rank >= weak:
			c.best = late
		case best.stale() && !best.confirmed && (late.rank >= weak || best.fragile || best.since.lines >= ordinaryPatience.lines):
			c.best = late
		}
	}
}

func (c *chooser) offer(w *window, e event) {
	best := c.best
	switch {
	case best == nil:
	case best.final:
		return
	case best.title == e.title && !best.forgiven && e.rank >= weak:
		best.since = patience{}
		return
	case best.stale() && e.rank < best.rank:
		// A failure with no word of explanation is still more to the point than an error that was got over.
		if e.stops && (best.rank == weak && !best.confirmed && best.since.lines >= ordinaryPatience.lines || best.forgiven && e.panic) {
			break
		}
		if e.rank == weak && (c.rival == nil || c.rival.since.lines > 1) {
			c.rival = newCandidate(w, e)
		}
		return
	case best.stale(), e.rank > best.rank && (e.panic || !best.sufficient()):
	case e.rank == strong && e.panic && best.rustc && !best.confirmed: // Build scripts probe the compiler.
	case e.rank == weak && best.rank == weak && !best.confirmed && outdoes(e, best):
	default:
		if e.rank == strong && !e.fragile || e.stops {
			best.since = patience{}
		}
		return
	}
	c.best, c.rival = newCandidate(w, e), nil
}

// outdoes compares two lines that only call themselves errors: the first of a block counts, unless it gives no reason.
func outdoes(e event, earlier *candidate) bool {
	return earlier.since.lines > nearby || e.traits.has(concrete) && !earlier.traits.has(concrete)
}

func (c *chooser) finish() *candidate {
	if c.script != nil {
		c.endScript()
	}
	if c.best == nil || c.best.rank < hint || c.best.stale() {
		if c.lastWords != nil && (c.stopped || c.lastWords.since.lines > 0 || !c.lastWords.traits.has(concrete)) {
			c.lastWords = nil
		}
		c.settle()
	}
	if best := c.best; best != nil && !c.stopped && !best.confirmed && (best.forgiven || best.stale() && best.rank < strong) {
		return nil
	}
	return c.best
}
