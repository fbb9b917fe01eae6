//go:build linux

package supervisor

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"time"

	"cratequake/internal/cache/unitcache/confine"
	"cratequake/internal/cache/unitcache/cwrapper"
	"cratequake/internal/cache/unitcache/entry"
	"cratequake/internal/cache/unitcache/wrapper"
	"cratequake/internal/files/fileio"
	"cratequake/internal/files/tree"
)

// The variables by which the first pass differs. Build scripts ask to be run again when the better known
// RUSTC_WRAPPER and RUSTDOC change.
const (
	wrapperVariable = wrapper.Variable
	rustdocVariable = "CARGO_BUILD_RUSTDOC"
	jobsVariable    = "CARGO_BUILD_JOBS"
)

// lookAhead is how many more units cargo offers than can run, so that there is other work while some are locked.
const lookAhead = 6

func init() {
	if len(os.Args) == 0 {
		return
	}
	switch os.Args[0] {
	case Build:
		fmt.Fprintln(os.Stderr, "cratequake:", build(os.Args[1:]))
		os.Exit(126)
	case Check:
		if err := check(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		os.Exit(0)
	}
}

type supervisor struct {
	Plan
	shelf   entry.Shelf
	sources sources
	jobs    int
	slots   *slots
	journal *os.File
	// cCompilers are the paths of those that have a stand-in.
	cCompilers []string
	// waitsUntil is when Patience ends.
	waitsUntil time.Time

	mutex sync.Mutex
	// outputs finds a finished unit by one of its files, or by its OUT_DIR.
	outputs map[string]*unit
	// claimed holds the OUT_DIRs that a script has been given.
	claimed map[string]bool
	// scripts finds a compiled build script by its key.
	scripts  map[string]*unit
	failures []byte
}

// build returns only if the plain command could not be started.
func build(plain []string) error {
	s := &supervisor{shelf: StorePath, outputs: map[string]*unit{}, claimed: map[string]bool{}, scripts: map[string]*unit{}}
	if err := s.firstPass(); err != nil {
		s.note(Event{Outcome: LeftPlain, Why: err.Error()})
		// The plain pass can do without all of it, but must not trust a part.
		if err := empty(targetPath); err != nil {
			return err
		}
		s.failures = nil
	}
	if len(s.failures) > 0 {
		// Without the file, those units are compiled again.
		_ = os.WriteFile(wrapper.Failures, s.failures, 0o644)
	}
	readable := []string{wrapper.Executable, wrapper.Failures}
	return confine.ExecWithout(wrapper.Root, readable, wrapper.LookPath(plain[0], os.Getenv("PATH")), plain, os.Environ())
}

func (s *supervisor) firstPass() (err error) {
	if s.journal, err = os.OpenFile(JournalPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644); err != nil {
		return err
	}
	if err := fileio.ReadJSON(PlanPath, &s.Plan); err != nil {
		return err
	}
	s.sources, s.waitsUntil = newSources(s.Packages), time.Now().Add(s.Patience)
	if s.jobs, err = strconv.Atoi(os.Getenv(jobsVariable)); err != nil || s.jobs < 1 {
		s.jobs = runtime.GOMAXPROCS(0)
	}
	if s.slots, err = newSlots(s.jobs); err != nil {
		return err
	}
	if err := os.Mkdir(privatePath, 0o755); err != nil {
		return err
	}
	if s.cCompilers, err = cwrapper.Install(systemPath); err != nil {
		return err
	}
	stop, err := s.listen()
	if err != nil {
		return err
	}
	cargo := exec.Command(s.FirstPass[0], s.FirstPass[1:]...)
	cargo.Env = slices.Concat(os.Environ(), []string{
		wrapperVariable + "=" + wrapper.Compiler, rustdocVariable + "=" + wrapper.Refuser, jobsVariable + "=" + strconv.Itoa(s.jobs+lookAhead),
	})
	err = cargo.Run()
	stop()
	// Cargo fails because the subject's own units are refused.
	if cargo.ProcessState == nil || !cargo.ProcessState.Exited() {
		return err
	}
	return errors.Join(s.installScripts(), tree.Remove(privatePath))
}

// listen serves calls until stop, which waits for those under way.
func (s *supervisor) listen() (stop func(), err error) {
	listener, err := net.Listen("unix", wrapper.Socket)
	if err != nil {
		return nil, err
	}
	var serving sync.WaitGroup
	serving.Go(func() {
		// Closing makes a caller fail that would otherwise wait for ever.
		defer func() { _ = listener.Close() }()
		for {
			connection, err := listener.Accept()
			if err != nil {
				return
			}
			serving.Go(func() {
				if message, err := wrapper.Receive(connection); err == nil {
					_ = wrapper.Send(connection, s.answer(wrapper.DecodeCall(message)).Encode())
				}
				_ = connection.Close()
			})
		}
	})
	return func() {
		_ = listener.Close()
		serving.Wait()
	}, nil
}

func (s *supervisor) note(event Event) {
	if line, err := json.Marshal(event); err == nil {
		_, _ = s.journal.Write(append(line, '\n'))
	}
}

// check tries, without a compiler, all that a build needs of the kernel and the engine.
func check() error {
	if err := confine.Available(); err != nil {
		return err
	}
	if _, err := limitHits(); err != nil {
		return err
	}
	unlock, err := entry.Shelf(StorePath).Lock(Check + strconv.FormatInt(time.Now().UnixNano(), 10))
	if err != nil {
		return fmt.Errorf("its folder cannot be locked (%w); put --home on a local disk", err)
	}
	unlock()
	result, err := confine.Run(confine.Command{
		Program: "/bin/sh", Args: []string{"sh", "-c", "echo started; : <" + PlanPath}, Policy: confine.Policy{Guarded: []string{wrapper.Root}},
	})
	if err != nil {
		return err
	}
	if string(result.Stdout) != "started\n" || result.Trespass != "used "+PlanPath {
		return fmt.Errorf("a confined program cannot be watched here (status %d: %s%s); kernel.yama.ptrace_scope must be 0 or 1",
			result.Status, result.Trespass, result.Stderr)
	}
	return nil
}
