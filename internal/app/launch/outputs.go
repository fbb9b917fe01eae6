package launch

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// output is a file or folder that the command may write, with what was there before.
type output struct {
	path   string
	before map[string]fs.FileInfo
}

func watchOutput(path string) output { return output{path, listOutput(path)} }

// listOutput keeps to one file system, since the folder may lie above the volume or /proc.
func listOutput(top string) map[string]fs.FileInfo {
	found := map[string]fs.FileInfo{}
	_ = filepath.Walk(top, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return nil //nolint:nilerr // The command did not write what cannot be read.
		}
		if path != top && info.IsDir() && device(info) != device(found[top]) {
			return fs.SkipDir
		}
		found[path] = info
		return nil
	})
	return found
}

func device(info fs.FileInfo) int64 { return int64(info.Sys().(*syscall.Stat_t).Dev) }

// sendBack makes on the user's machine the changes that the command made here. In the order of names
// a report's index.html follows the files that it leads to, and removals come last.
func (o output) sendBack(launcher dialer) error {
	now := listOutput(o.path)
	top, exists := now[o.path]
	if !exists {
		return nil
	}
	dir := o.path
	if !top.IsDir() {
		dir = filepath.Dir(o.path)
	}
	send := func(c *channel) error {
		for _, path := range slices.Sorted(maps.Keys(now)) {
			info, old := now[path], o.before[path]
			if old != nil && os.SameFile(info, old) && (info.IsDir() || info.Size() == old.Size() && info.ModTime().Equal(old.ModTime())) {
				continue
			}
			name, _ := filepath.Rel(dir, path)
			if err := c.sendEntry(name, path, info); err != nil {
				return err
			}
		}
		for path, old := range o.before {
			if name, _ := filepath.Rel(dir, path); now[path] == nil && !old.IsDir() {
				if err := c.encoder.Encode(message{Entry: &entry{Name: name, Removed: true}}); err != nil {
					return err
				}
			}
		}
		return nil
	}
	_, err := launcher.ask(context.Background(), request{Operation: returnOutput, Name: dir}, send, "")
	return err
}
