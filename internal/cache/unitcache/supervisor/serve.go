//go:build linux

package supervisor

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"cratequake/internal/cache/unitcache/confine"
	"cratequake/internal/cache/unitcache/entry"
	"cratequake/internal/cache/unitcache/wrapper"
)

// answer serves one call. Whatever goes wrong, the unit is refused, and the plain pass builds it and its dependents.
//
// A unit is answered only when it is complete, so rustc's notice that the metadata is ready never comes before
// the files that a dependent's key stands for.
func (s *supervisor) answer(call wrapper.Call) wrapper.Reply {
	event := Event{Outcome: LeftPlain, Package: variable(call.Env, "CARGO_PKG_NAME"), Script: call.Role == wrapper.Script}
	u, err := s.describe(call)
	if errors.Is(err, errNotShared) {
		return wrapper.Refused
	}
	var output *entry.Unit
	if err == nil {
		event.Key = u.key
		if output, event.Outcome, err = s.obtain(u); err == nil && output.Status == 0 {
			err = s.place(u, output)
		}
		if err != nil {
			_ = empty(u.out())
		}
	}
	if err != nil {
		event.Outcome, event.Why = LeftPlain, err.Error()
		s.note(event)
		return wrapper.Refused
	}
	if u.kind != question {
		s.note(event)
	}
	reply := wrapper.Reply{Status: output.Status, Stdout: output.Stdout, Stderr: output.Stderr}
	if reply.Status == 0 {
		return reply
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.failures = append(s.failures, wrapper.Join(call.Identity(), reply.Encode())...)
	return wrapper.Refused
}

// obtain fills the unit's output folder. A key is locked only while its unit runs, and a unit waits for a lock
// without a slot, so builds can neither deadlock nor idle while cargo has other work.
func (s *supervisor) obtain(u *unit) (*entry.Unit, Outcome, error) {
	if err := os.MkdirAll(u.out(), 0o755); err != nil {
		return nil, "", err
	}
	if s.Rerun && u.runsForeignCode() {
		defer s.slots.acquire()()
		output, err := s.run(u)
		if err == nil {
			// The stored one stays, since the keys of its dependents stand for it.
			err = output.Write(io.Discard, u.out())
		}
		return output, Compiled, err
	}
	for {
		if output, outcome, err := s.reuse(u); output != nil || err != nil {
			return output, outcome, err
		}
		release := s.slots.acquire()
		unlock, err := s.shelf.Lock(u.key)
		if errors.Is(err, entry.ErrBusy) && time.Now().Before(s.waitsUntil) {
			release()
			s.awaitUnlocked(u.key)
			continue
		}
		defer release()
		// The lock only saves work, so a unit that cannot have it goes on without.
		if err == nil {
			defer unlock()
		}
		if output, outcome, err := s.reuse(u); output != nil || err != nil {
			return output, outcome, err
		}
		output, err := s.run(u)
		if err == nil {
			err = s.shelf.Put(output, u.out())
		}
		return output, Compiled, err
	}
}

// awaitUnlocked polls, because the kernel's wait for a lock cannot be given a deadline.
func (s *supervisor) awaitUnlocked(key string) {
	for pause := 2 * time.Millisecond; time.Now().Before(s.waitsUntil); pause = min(2*pause, 25*time.Millisecond) {
		time.Sleep(pause)
		unlock, err := s.shelf.Lock(key)
		if err == nil {
			unlock()
		}
		if !errors.Is(err, entry.ErrBusy) {
			return
		}
	}
}

// reuse returns no output if the entry is missing, damaged or unreadable.
func (s *supervisor) reuse(u *unit) (*entry.Unit, Outcome, error) {
	output, err := s.shelf.Get(u.key, u.out())
	switch {
	case errors.Is(err, fs.ErrNotExist) && isEmpty(u.out()):
		return nil, "", nil
	case err != nil:
		return nil, "", empty(u.out())
	case output.Status != 0:
		return output, Replayed, nil
	}
	return output, Reused, nil
}

// run returns an error unless the unit's output is fit to be given to every other subject.
func (s *supervisor) run(u *unit) (*entry.Unit, error) {
	if err := errors.Join(starved(), os.MkdirAll(u.tmp(), 0o755)); err != nil {
		return nil, err
	}
	unpacked := unpackedAt(u.sources)
	run := confine.Run
	if u.kind == scriptRun {
		run = func(command confine.Command) (confine.Result, error) { return s.runSharingC(u, command) }
	}
	result, err := run(s.command(u))
	if err := errors.Join(err, starved()); err != nil {
		return nil, err
	}
	if result.Trespass != "" {
		return nil, errors.New("it " + result.Trespass)
	}
	if slices.Contains(unpacked, 0) || !slices.Equal(unpacked, unpackedAt(u.sources)) {
		return nil, errors.New("its source was being unpacked or removed")
	}
	if !isEmpty(u.tmp()) {
		return nil, errors.New("it left files in its temporary folder")
	}
	output := &entry.Unit{Key: u.key, Status: result.Status, Stdout: result.Stdout, Stderr: result.Stderr}
	if u.kind == compilation {
		output.Stderr = u.withRealPaths(output.Stderr)
	}
	if u.kind == compilation && result.Status == 0 {
		output.Stderr = append(output.Stderr, wrapper.CostLine(wrapper.Call{Args: u.args, Env: u.env}, result.CPU, result.PeakMemory)...)
	}
	switch {
	case result.Status != 0 && u.kind == compilation && isCodeError(result):
		return output, nil
	case result.Status != 0:
		return nil, fmt.Errorf("it ended with status %d", result.Status)
	case bytes.Contains(output.Stdout, []byte(privatePath)):
		return nil, errors.New("it named its temporary folder")
	case namesCStandIn.Match(output.Stdout):
		return nil, errors.New("it passed on the path of the C compiler")
	case u.kind == compilation:
		if err := u.correctDepInfo(); err != nil {
			return nil, err
		}
	}
	if output.Files, err = entry.List(u.out()); err != nil {
		return nil, err
	}
	if u.kind == scriptRun && steersLoader(output) {
		return nil, errors.New("it could make the loader run its code")
	}
	return output, u.checkFiles(output.Files)
}

var (
	loaderSetting = regexp.MustCompile(`rustc-env=\s*(LD_|GLIBC_)|rustc-(link-search|flags)=.*\.\.`)
	sharedLibrary = regexp.MustCompile(`\.so(\.|$)`)
)

// steersLoader tells whether a build script's output could get code into a program that cargo starts next: cargo
// passes on its variables, and puts its search folders on the library path. Our wrapper is such a program,
// runs unconfined, and may be linked dynamically.
func steersLoader(output *entry.Unit) bool {
	return loaderSetting.Match(output.Stdout) || slices.ContainsFunc(output.Files, func(file entry.File) bool {
		return sharedLibrary.MatchString(file.Name) || filepath.IsAbs(file.Link) || strings.Contains(file.Link, "..")
	})
}

// place puts a unit's files where cargo expects them, and lets later units depend on it.
func (s *supervisor) place(u *unit, output *entry.Unit) error {
	u.id = fmt.Sprintf("%s-%x", u.key, output.Digest)
	if u.kind == scriptRun {
		u.paths = []string{u.destination}
	} else {
		for _, file := range output.Files {
			if err := u.placeFile(file.Name); err != nil {
				for _, path := range u.paths {
					_ = os.Remove(path)
				}
				return err
			}
		}
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, path := range u.paths {
		s.outputs[path] = u
	}
	if u.standIn != "" {
		s.scripts[u.key], u.paths = u, append(u.paths, u.executable())
	}
	return nil
}

// placeFile never replaces a file, which would be another unit's. Cargo runs build scripts without a wrapper,
// so in place of a program it gets a stand-in that calls us.
func (u *unit) placeFile(name string) error {
	path := filepath.Join(u.destination, name)
	if name != u.stem() {
		if err := moveNew(filepath.Join(u.out(), name), path); err != nil {
			return err
		}
	} else {
		if err := writeStandIn(path, u.key); err != nil {
			return err
		}
		u.standIn = path
	}
	u.paths = append(u.paths, path)
	return nil
}
