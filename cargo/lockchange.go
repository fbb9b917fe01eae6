package cargo

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"cratequake/results"
)

// LockfileChange says how the lockfile that was built differs from the project's own, unless the given adjustments
// account for that. It compares the two, so that it also holds for a lockfile from a cache or from an earlier result.
func (p *Project) LockfileChange(built []byte, adjusted []results.Adjustment) (_ results.Adjustment, differs bool) {
	if p.ownLockfile == nil || built == nil || bytes.Equal(p.ownLockfile, built) {
		return results.Adjustment{}, false
	}
	detail := describeLockfileChange(p.ownLockfile, built, adjusted)
	return results.Adjustment{Kind: results.RewriteLockfile, Detail: detail}, detail != ""
}

func describeLockfileChange(own, built []byte, adjusted adjustments) string {
	before, after := Packages(own), Packages(built)
	if len(before) == 0 {
		return "generated a new lockfile, since the subject's own is damaged or empty"
	}
	added, removed := onlyIn(after, before), onlyIn(before, after)
	updated, dropped := adjusted.names(results.UpdateDependency), adjusted.names(results.DropDevDependency)
	switch {
	case len(updated) > 0, len(dropped) > 0 && len(added) == 0:
		return ""
	case len(added) > 0 && slices.Equal(added, removed):
		return "rewrote the lockfile, with another source or checksum for " + briefList(added)
	case len(added) > 0 && len(removed) > 0:
		return fmt.Sprintf("updated the lockfile: it now has %s, and no longer %s", briefList(added), briefList(removed))
	case len(added) > 0:
		return "updated the lockfile: it now has " + briefList(added)
	case len(removed) > 0:
		return "updated the lockfile: it no longer has " + briefList(removed)
	case !bytes.Equal(formatLine.Find(own), formatLine.Find(built)):
		return "rewrote the lockfile in a format that both sides read, with the same versions"
	}
	return "rewrote the lockfile to match the manifests, with the same versions"
}

// onlyIn names the packages of one list that another lacks. Formats differ in how they spell a git branch, so only the commit counts.
func onlyIn(list, other []Package) (names []string) {
	identity := func(p Package) Package {
		if _, commit, found := strings.Cut(p.Source, "#"); found {
			p.Source = commit
		}
		return p
	}
	known := map[Package]bool{}
	for _, p := range other {
		known[identity(p)] = true
	}
	for _, p := range list {
		if !known[identity(p)] {
			names = append(names, clip(p.Name+" "+p.Version, 100))
		}
	}
	return names
}

func briefList(names []string) string {
	const shown = 3
	if more := len(names) - shown; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), more)
	}
	return strings.Join(names, ", ")
}
