package main

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"cratequake/internal/testenv"
)

// soaking tells whether `make soak` runs the tests, which then try every variant.
func soaking() bool { return os.Getenv("CRATEQUAKE_SOAK") != "" }

func onlyWhenSoaking(t *testing.T) {
	t.Helper()
	if !soaking() {
		t.Skip("slow; `make soak` runs it")
	}
}

func orFail(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// scene is the experiment that every fault strikes. Its subjects are:
//
//	app   a folder, which regresses through a registry dependency that has a cure, and whose builds ask the test
//	repo  a git repository, with a dependency from the registry and one from git
//	base  a registry crate
type scene struct {
	*world
	crates, repositories *spoiler
	experiment           string
	// owners holds the labels of the containers of all runs so far.
	owners *sync.Map
	// tmp is the product's $TMPDIR.
	tmp string
}

// The builds of app, in their order.
const (
	endBuild     = 2
	confirmBuild = 4
	cureBuild    = 5
)

// paddingSize is about the size of base's archive.
const paddingSize = 256 << 10

func newScene(t *testing.T) *scene {
	t.Helper()
	s := &scene{world: newWorld(t), experiment: "x", owners: new(sync.Map), tmp: t.TempDir()}
	s.setenv("TMPDIR", s.tmp)
	s.serveCrates()
	git, err := exec.LookPath("git")
	orFail(t, err)
	s.repositories = newSpoiler(t, &cgi.Handler{
		Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + s.dir, "GIT_HTTP_EXPORT_ALL=1"},
	})

	noise := make([]byte, paddingSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	padding := hex.EncodeToString(noise)
	s.registry.Publish(map[string]string{"Cargo.toml": manifest("base"), "src/lib.rs": fine, "padding": padding})
	s.registry.PublishLibrary("words", "1.0.0", boxedWords)
	s.registry.PublishLibrary("words", "1.0.1", fine)
	s.write(map[string]string{
		"app/build.rs": asking, "app/Cargo.lock": pinning(s.world, "app", "words", "1.0.0"), "helper/padding": padding, "repo/padding": padding,
	})
	s.crate("helper", fine)
	s.commit("helper")
	s.crate("repo", "pub use base::one;\npub use helper::one as other;\n", `base = "0.1"`, fmt.Sprintf("helper = { git = %q }", s.repositories.URL+"/helper"))
	s.commit("repo")
	s.list(s.crate("app", "", `words = "1"`), s.repositories.URL+"/repo", "base")
	return s
}

// serveCrates puts a server before the registry. Like a real one it sends ETags, so cargo keeps what it was once sent.
func (s *scene) serveCrates() {
	registry := proxyTo(s.t, s.registry.URL)
	s.crates = newSpoiler(s.t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := httptest.NewRecorder()
		if registry.ServeHTTP(answer, r); answer.Code != http.StatusOK {
			w.WriteHeader(answer.Code)
			return
		}
		body := bytes.ReplaceAll(answer.Body.Bytes(), []byte(s.registry.URL), []byte("http://"+r.Host))
		w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(body)))
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(body))
	}))
	cargoHome := s.t.TempDir()
	testenv.WriteFiles(s.t, cargoHome, map[string]string{
		"config.toml": fmt.Sprintf("[source.crates-io]\nreplace-with = \"test\"\n[registries.test]\nindex = \"sparse+%s/index/\"\n", s.crates.URL),
	})
	s.setenv("CARGO_HOME", cargoHome)
}

// as is another experiment on the same subjects, in the same home.
func (s *scene) as(t *testing.T, experiment string) *scene {
	other := *s
	other.world, other.experiment = s.in(t), experiment
	return &other
}

func (s *scene) runArgs() []string {
	return comparing("run", s.experiment, "--list", "list.txt", "--jobs", "2")
}

// inHome lists the paths that match a pattern below the home.
func (s *scene) inHome(pattern string) []string {
	found, _ := filepath.Glob(filepath.Join(s.home, pattern))
	return found
}

func (s *scene) inArea(run *liveRun, pattern string) []string {
	return s.inHome(filepath.Join("cache", "scratch", run.owner, pattern))
}

// liveRun is a run of the scene, as a test that watches it sees it.
type liveRun struct {
	process *os.Process
	// owner names the process's scratch folder and labels its containers, once it has any.
	owner string
	// builds counts the builds of app so far. If waiting is set, the last waits until the watcher returns.
	builds  int
	waiting bool
}

// play runs or resumes the experiment, and lets every build of app pass. It calls watch every few milliseconds.
func (s *scene) play(watch func(*liveRun)) outcome {
	s.t.Helper()
	command := s.command(s.runArgs()...)
	wait, ended := s.start(command), make(chan outcome, 1)
	go func() { ended <- wait() }()
	run := &liveRun{process: command.Process}
	for {
		select {
		case got := <-ended:
			return got
		case <-time.After(15 * time.Millisecond):
		}
		if run.owner == "" {
			if run.owner = ownerOf(run.process); run.owner == "" {
				continue
			}
			s.owners.Store(run.owner, true)
		}
		asked := s.inArea(run, "*/*/work/tmp/question")
		if run.waiting = len(asked) > 0 && os.Remove(asked[0]) == nil; run.waiting {
			run.builds++
			// The fault may leave no room for an answer, or take the build's folder away.
			_ = os.WriteFile(asked[0]+".reply", []byte("pass"), 0o644)
		}
		if watch != nil {
			watch(run)
		}
		if run.waiting {
			_ = os.Rename(asked[0]+".reply", filepath.Join(filepath.Dir(asked[0]), "answer"))
		}
	}
}

// during makes a watcher that strikes in the middle of one build of app.
func during(build int, strike func(*liveRun)) func(*liveRun) {
	return func(run *liveRun) {
		if run.waiting && run.builds == build {
			strike(run)
		}
	}
}

// ownerOf finds a process's scratch folder by the lock that it holds open.
func ownerOf(process *os.Process) string {
	files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", process.Pid))
	for _, file := range files {
		path, _ := os.Readlink(file)
		// The process also opens the locks of dead runs, but only while it holds this one.
		if filepath.Base(path) == "scratch.lock" {
			return ""
		}
		if filepath.Base(path) == "alive" {
			return filepath.Base(filepath.Dir(path))
		}
	}
	return ""
}

// docker talks to the engine that the product uses.
func (s *scene) docker(args ...string) string {
	s.t.Helper()
	command := exec.Command("docker", args...)
	command.Env = s.env
	output, err := command.CombinedOutput()
	if err != nil {
		s.t.Fatalf("docker %v: %v\n%s", args, err, output)
	}
	return string(bytes.TrimSpace(output))
}
