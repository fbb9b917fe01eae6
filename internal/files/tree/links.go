package tree

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"
)

const (
	mostHops  = 40  // as in Linux
	mostSteps = 512 // path parts for one link, so that checking stays cheap however links nest
)

// Link notes a symbolic link. Finish makes it, unless it leads out of the tree.
func (w *Writer) Link(ctx context.Context, name, target string) error {
	name, err := cleanName(name)
	if err != nil {
		return err
	}
	if err := w.admit(ctx, int64(len(target))); err != nil {
		return err
	}
	if target == "" || len(target) > longestPath || strings.ContainsRune(target, 0) {
		w.Logf("dropped the link %q: its target is not a path", name)
		return nil
	}
	w.bytes += int64(len(target))
	w.links[name] = target
	return w.makeFolder(path.Dir(name))
}

// Finish makes the links that stay inside. Only now is it known where each one leads.
func (w *Writer) Finish(ctx context.Context) error {
	for _, name := range slices.Sorted(maps.Keys(w.links)) {
		if _, err := w.root.Lstat(name); err == nil {
			w.Logf("dropped the link %q: a file or folder has the same name", name)
			delete(w.links, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(w.links)) {
		if err := ctx.Err(); err != nil {
			return err
		}
		target := w.links[name]
		if objection := w.follow(name); objection != "" {
			w.Logf("dropped the link %q to %q: %s", name, target, objection)
		} else if err := w.root.Symlink(target, name); err != nil {
			return writeError(name, err)
		}
	}
	if w.notes > mostNotes && w.options.Log != nil {
		w.options.Log("more entries were left out than are listed here")
	}
	return nil
}

// follow resolves a link as the kernel would, and says what is wrong with it, if anything.
// A part that does not exist counts as a folder, because a build may create it.
func (w *Writer) follow(name string) (objection string) {
	const leadsOut, endless = "it leads out of the tree", "it loops or is nested too deeply"
	at, rest := path.Dir(name), path.Base(name)
	for steps, hops := 0, 0; rest != ""; steps++ {
		if steps > mostSteps || hops > mostHops {
			return endless
		}
		var part string
		part, rest, _ = strings.Cut(rest, "/")
		if part == ".." && at == "." {
			return leadsOut
		}
		next := path.Join(at, part)
		target, isLink := w.links[next]
		switch {
		case !isLink:
			at = next
		case path.IsAbs(target):
			return leadsOut
		default:
			hops++
			rest = target + "/" + rest
		}
	}
	return ""
}
