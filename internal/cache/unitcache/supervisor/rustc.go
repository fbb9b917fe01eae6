//go:build linux

package supervisor

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"cratequake/internal/cache/unitcache/confine"
	"cratequake/internal/cache/unitcache/entry"
	"cratequake/internal/cache/unitcache/wrapper"
)

// stem is what rustc builds the names of its files from.
func (u *unit) stem() string {
	stem := flagValues(u.args, "--crate-name")[0]
	for _, option := range flagValues(u.args, "-C") {
		if extra, found := strings.CutPrefix(option, "extra-filename="); found {
			return stem + extra
		}
	}
	return stem
}

// checkFiles keeps a macro from smuggling a file into the folder that all units share.
func (u *unit) checkFiles(files []entry.File) error {
	var expected []string
	switch u.kind {
	case scriptRun:
		return nil
	case compilation:
		stem := u.stem()
		expected = []string{stem, stem + ".d", stem + ".wasm", "lib" + stem + ".rmeta", "lib" + stem + ".rlib", "lib" + stem + ".so", "lib" + stem + ".a"}
	}
	for _, file := range files {
		if !file.Mode.IsRegular() || !slices.Contains(expected, file.Name) {
			return fmt.Errorf("it wrote the unexpected file %s", file.Name)
		}
	}
	return nil
}

func (u *unit) withRealPaths(text []byte) []byte {
	return bytes.ReplaceAll(text, []byte(u.out()), []byte(u.destination))
}

// correctDepInfo rewrites the file from which cargo learns what the unit read.
func (u *unit) correctDepInfo() error {
	path := filepath.Join(u.out(), u.stem()+".d")
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() || info.Size() > 16<<20 {
		return errors.New("it wrote no list of its inputs")
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	for line := range strings.Lines(string(text)) {
		setting, found := strings.CutPrefix(strings.TrimSpace(line), "# env-dep:")
		if name, _, _ := strings.Cut(setting, "="); found && (name == "TMPDIR" || slices.Contains(unkeyed, name)) {
			return fmt.Errorf("it read the variable %s", name)
		}
	}
	return os.WriteFile(path, u.withRealPaths(text), 0o644)
}

// notTheCode are the words of errors that the machine, the linker or a crash can be behind.
var notTheCode = []string{
	"os error", "internal compiler error", "panicked", "linking with", "linker", "No space left", "Permission denied",
	"memory allocation", "out of memory", privatePath,
}

// isCodeError tells whether rustc rejected the code, as it will every time.
func isCodeError(result confine.Result) bool {
	hasError := false
	for line := range bytes.Lines(result.Stderr) {
		var message struct{ Level, Message, Artifact string }
		if json.Unmarshal(line, &message) != nil {
			return false
		}
		// Cargo starts the dependents on hearing of the metadata, which a replay would not have.
		if strings.HasSuffix(message.Artifact, ".rmeta") {
			return false
		}
		if !strings.HasPrefix(message.Level, "error") {
			continue
		}
		if hasError = true; slices.ContainsFunc(notTheCode, func(words string) bool { return bytes.Contains(line, []byte(words)) }) {
			return false
		}
	}
	return result.Status == 1 && hasError
}

// moveNew fails where a rename would replace a file.
func moveNew(from, to string) error {
	if err := os.Link(from, to); err != nil {
		return err
	}
	return os.Remove(from)
}

func writeStandIn(path, key string) error {
	// A process forked meanwhile would hold the file open for writing, and cargo could not run it.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o755)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(file, "#!%s %s\n", wrapper.Script, key)
	return errors.Join(err, file.Close())
}

// installScripts puts each real build script in place of its stand-in, and of cargo's links to that. It takes the
// stand-in's time, so that cargo finds it and its runs fresh.
func (s *supervisor) installScripts() error {
	for _, script := range s.scripts {
		standIn, err := os.Stat(script.standIn)
		if err != nil {
			return err
		}
		siblings, err := os.ReadDir(script.destination)
		err = errors.Join(err, os.Chtimes(script.executable(), standIn.ModTime(), standIn.ModTime()))
		for _, sibling := range siblings {
			if info, _ := sibling.Info(); os.SameFile(info, standIn) {
				path := filepath.Join(script.destination, sibling.Name())
				err = errors.Join(err, os.Remove(path), os.Link(script.executable(), path))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
