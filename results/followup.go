package results

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
)

// Bisection is the narrowest range of toolchains in which a cause was found to begin.
type Bisection struct {
	LastGood string `json:"last_good"`
	FirstBad string `json:"first_bad"`
	// Undecided are the toolchains between the two that gave no answer.
	Undecided []string `json:"undecided,omitempty"`
	// Commits is the range of rust-lang/rust between the two, as OLD...NEW. Commit is set when one merge is to blame.
	Commits string `json:"commits,omitempty"`
	Commit  string `json:"commit,omitempty"`
}

// Reduction is a small crate that shows a cause.
type Reduction struct {
	Files []File `json:"files"`
	// Folder leads from the root of the files to the crate.
	Folder string `json:"folder"`
}

// File is a text file, with its path in a tree.
type File struct {
	Path string `json:"path"`
	Text string `json:"text"`
}

var (
	releaseName = regexp.MustCompile(`^1\.(\d+)(?:\.(\d+))?(?:$|\+)`)
	nightlyName = regexp.MustCompile(`^nightly-\d{4}-\d\d-\d\d`)
)

// releaseOf reads 1.80.1 as 80 and 1.
func releaseOf(toolchain string) (minor, patch int, ok bool) {
	_, _ = fmt.Sscanf(toolchain, "1.%d.%d", &minor, &patch)
	return minor, patch, releaseName.MatchString(toolchain)
}

// notAfter tells whether toolchain a is known to be b, or older than it.
func notAfter(a, b string) bool {
	minorA, patchA, isReleaseA := releaseOf(a)
	minorB, patchB, isReleaseB := releaseOf(b)
	if isReleaseA && isReleaseB {
		return cmp.Or(minorA-minorB, patchA-patchB) <= 0
	}
	return a == b || nightlyName.MatchString(a) && nightlyName.MatchString(b) && a < b
}

// excludes tells whether no one change can lie in both ranges.
func (b *Bisection) excludes(other *Bisection) bool {
	switch {
	case b == nil || other == nil:
		return false
	case b.Commit != "" && other.Commit != "":
		return b.Commit != other.Commit
	}
	return notAfter(b.FirstBad, other.LastGood) || notAfter(other.FirstBad, b.LastGood)
}

// narrower picks one of two ranges that do not exclude each other. Either may be nil.
func (b *Bisection) narrower(other *Bisection) *Bisection {
	switch {
	case b == nil || other == nil:
		return cmp.Or(b, other)
	case b.Commit == "" && other.Commit != "", !b.isOneStep() && other.isOneStep():
		return other
	}
	return b
}

// isOneStep tells whether the range is no more than one release or one nightly.
func (b *Bisection) isOneStep() bool {
	good, _, goodIsRelease := releaseOf(b.LastGood)
	bad, _, badIsRelease := releaseOf(b.FirstBad)
	if goodIsRelease && badIsRelease {
		return bad-good <= 1
	}
	return b.Commit != "" || nightlyName.MatchString(b.LastGood) && nightlyName.MatchString(b.FirstBad) && len(b.Undecided) == 0
}

func (b *Bisection) spans(e Experiment) bool {
	is := func(name string, side Toolchain) bool {
		return name == side.Name || name == side.Pinned || strings.HasPrefix(side.Version, "rustc "+name+" ")
	}
	return is(b.LastGood, e.Start) && is(b.FirstBad, e.End)
}

// Annotate adds to one cause of a stored result the Bisection and the Reduction that found has.
// An earlier bisection stays only if it is a narrower form of the same answer.
func (s *Store) Annotate(ctx context.Context, experiment, subject string, found Cause) error {
	annotate := func(c *Cause) {
		if c != nil && c.ID == found.ID {
			if found.Bisection.excludes(c.Bisection) {
				c.Bisection = nil
			}
			c.Bisection, c.Reduction = found.Bisection.narrower(c.Bisection), cmp.Or(found.Reduction, c.Reduction)
		}
	}
	return s.write(ctx, func(w *writer) {
		var result Result
		var example Cause
		w.decode(&result, w.tx.QueryRowContext(ctx, "SELECT result FROM results WHERE subject = "+subjectID, experiment, subject))
		w.decode(&example, w.tx.QueryRowContext(ctx, "SELECT cause FROM causes WHERE experiment = "+experimentID+" AND id = ?", experiment, found.ID))
		annotate(&example)
		annotate(result.Cause)
		for i := range result.OtherCauses {
			annotate(&result.OtherCauses[i])
		}
		w.exec("UPDATE results SET result = ? WHERE subject = "+subjectID, w.encode(result), experiment, subject)
		w.exec("UPDATE causes SET cause = ? WHERE experiment = "+experimentID+" AND id = ?", w.encode(example), experiment, found.ID)
	})
}

func (w *writer) decode(value any, row *sql.Row) {
	var text []byte
	if !w.failed(row.Scan(&text)) {
		w.failed(json.Unmarshal(text, value))
	}
}
