package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"cratequake/internal/testenv"
)

// inOwnMachine runs the calling test again in new namespaces for processes, mounts and the network, and tells whether
// this is that run. An engine started there sees no other's sockets or bridge, and nothing of it outlives the test.
func inOwnMachine(t *testing.T) bool {
	t.Helper()
	const variable = "CRATEQUAKE_TEST_OWN_MACHINE"
	if os.Getenv(variable) != "" && os.Getppid() == 1 {
		orFail(t, errors.Join(unix.Mount("proc", "/proc", "proc", 0, ""), unix.Mount("tmpfs", "/run", "tmpfs", 0, ""), raiseLoopback()))
		return true
	}
	testenv.Real(t)
	if os.Geteuid() != 0 {
		t.Skip("only root can start an engine")
	}
	if _, err := exec.LookPath("dockerd"); err != nil {
		t.Fatal("this test restarts an engine of its own; install dockerd")
	}
	executable, err := os.Executable()
	orFail(t, err)
	// The shell is the first process, because it collects the orphans of a killed engine.
	command := exec.Command("/bin/sh", "-c", `"$@"; exit $?`, "sh", executable, "-test.v", "-test.run=^"+t.Name()+"$")
	command.Env = append(os.Environ(), variable+"=1", "TMPDIR="+t.TempDir(), "DOCKER_HOST=unix://"+ownSocket)
	command.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWPID | unix.CLONE_NEWNET, Unshareflags: unix.CLONE_NEWNS}
	output, err := command.CombinedOutput()
	if t.Logf("%s", output); err != nil || !strings.Contains(string(output), "--- PASS: "+t.Name()) {
		t.Errorf("the test failed in its own machine: %v", err)
	}
	return false
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	request, err := unix.NewIfreq("lo")
	if err == nil {
		request.SetUint16(unix.IFF_UP)
		err = unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
	}
	return errors.Join(err, unix.Close(socket))
}

const ownSocket = "/run/own.sock"

// ownEngine is a dockerd that starts its own containerd, since it finds none in its /run.
type ownEngine struct {
	t       *testing.T
	dir     string
	process *exec.Cmd
}

func startOwnEngine(t *testing.T) *ownEngine {
	e := &ownEngine{t: t, dir: "/run/own"}
	testenv.WriteFiles(t, e.dir, map[string]string{"daemon.json": "{}"})
	e.start()
	t.Cleanup(func() { e.stop(syscall.SIGTERM) })
	return e
}

func (e *ownEngine) start() {
	e.t.Helper()
	at := func(name string) string { return filepath.Join(e.dir, name) }
	log, err := os.Create(at("log"))
	orFail(e.t, err)
	defer log.Close()
	e.process = exec.Command("dockerd", "--config-file", at("daemon.json"), "--data-root", at("data"), "--exec-root", at("exec"),
		"--pidfile", at("pid"), "--host", "unix://"+ownSocket, "--storage-driver=vfs", "--exec-opt", "native.cgroupdriver=cgroupfs",
		"--bridge=none", "--iptables=false", "--ip6tables=false", "--ip-forward=false", "--ip-masq=false")
	e.process.Stdout, e.process.Stderr = log, log
	orFail(e.t, e.process.Start())
	for deadline := time.Now().Add(3 * time.Minute); exec.Command("docker", "--host", "unix://"+ownSocket, "ps").Run() != nil; time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			text, _ := os.ReadFile(log.Name())
			e.t.Fatalf("the engine did not start:\n%s", text)
		}
	}
}

func (e *ownEngine) stop(signal syscall.Signal) {
	e.t.Helper()
	orFail(e.t, e.process.Process.Signal(signal))
	_ = e.process.Wait()
}

func TestFaultEngineRestarts(t *testing.T) {
	t.Parallel()
	if !inOwnMachine(t) {
		return
	}
	engine := startOwnEngine(t)
	undisturbed(t)
	restart := func(signal syscall.Signal) {
		engine.stop(signal)
		engine.start()
	}

	t.Run("in a build and in the cure", func(t *testing.T) {
		s, restarts := newScene(t), 0
		// The first restart makes app begin again.
		got := s.play(func(run *liveRun) {
			if signal, due := map[int]syscall.Signal{endBuild: syscall.SIGTERM, endBuild + cureBuild: syscall.SIGKILL}[run.builds]; due && run.waiting {
				restarts++
				restart(signal)
			}
		})
		if restarts != 2 {
			t.Errorf("%d restarts struck the run: %s", restarts, got)
		}
		s.wantNoFalseResult()
		s.wantRecovery()
	})
	t.Run("killed in a build and stopped in the confirmation", func(t *testing.T) {
		onlyWhenSoaking(t)
		s := newScene(t)
		s.play(func(run *liveRun) {
			during(endBuild, func(*liveRun) { restart(syscall.SIGKILL) })(run)
			during(endBuild+confirmBuild, func(*liveRun) { restart(syscall.SIGTERM) })(run)
		})
		s.wantNoFalseResult()
		s.wantRecovery()
	})
	t.Run("gone until the run has given up", func(t *testing.T) {
		onlyWhenSoaking(t)
		s := newScene(t)
		got := s.play(during(endBuild, func(*liveRun) { engine.stop(syscall.SIGKILL) }))
		engine.start()
		if wantText(t, got.stderr, "stopped answering", "same command again"); got.status != exitUnfinished {
			t.Errorf("got %s", got)
		}
		s.wantNoFalseResult()
		s.wantRecovery()
	})
}
