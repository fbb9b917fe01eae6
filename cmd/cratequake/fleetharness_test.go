package main

import (
	"bufio"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"cratequake/internal/fleet/coordinator"
	"cratequake/internal/fleet/wire"

	"github.com/nats-io/nats-server/v2/server"
)

// With this variable naming a configuration, the test binary is one server of an external cluster.
const asNATS = "CRATEQUAKE_TEST_AS_NATS"

func init() {
	if config := os.Getenv(asNATS); config != "" {
		options, err := server.ProcessConfigFile(config)
		if err != nil {
			panic(err)
		}
		node, err := server.NewServer(options)
		if err != nil {
			panic(err)
		}
		node.Start()
		select {}
	}
}

const testLease = "4s"

// daemon is a process that runs until the test stops it.
type daemon struct {
	*exec.Cmd
	wait func() outcome
}

func (w *world) daemon(args ...string) daemon {
	w.t.Helper()
	command := w.command(args...)
	d := daemon{command, w.start(command)}
	// A worker that is asked to stop would wait for a build that a failed test never answers.
	w.t.Cleanup(func() {
		if w.t.Failed() {
			w.t.Logf("cratequake %s: %s", strings.Join(args, " "), d.kill())
		}
	})
	return d
}

func (d daemon) kill() outcome {
	_ = d.Process.Kill()
	return d.wait()
}

// elsewhere is the same world as another machine sees it: with a home of its own.
func (w *world) elsewhere() *world {
	other := w.in(w.t)
	other.home, other.env = filepath.Join(w.t.TempDir(), "other home"), slices.Clone(w.env)
	other.setenv("CRATEQUAKE_HOME", other.home)
	return other
}

func (w *world) withoutDocker() *world {
	other := w.in(w.t)
	other.env = slices.Clone(w.env)
	other.setenv("DOCKER_HOST", "unix://"+filepath.Join(w.t.TempDir(), "none"))
	return other
}

// serve starts a coordinator and waits until it answers.
func (w *world) serve(args ...string) (daemon, coordinator.Addresses) {
	w.t.Helper()
	command := w.withoutDocker().command(append([]string{"serve", "--json", "--lease", testLease, "--status", "127.0.0.1:0"}, args...)...)
	var log strings.Builder
	command.Stderr = &log
	stdout, err := command.StdoutPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		w.t.Fatal(err)
	}
	d := daemon{command, func() outcome {
		_ = command.Wait()
		return outcome{status: command.ProcessState.ExitCode(), stderr: log.String()}
	}}
	w.t.Cleanup(func() {
		if got := d.kill(); w.t.Failed() {
			w.t.Logf("the coordinator: %s", got)
		}
	})
	var at coordinator.Addresses
	line, _ := bufio.NewReader(stdout).ReadBytes('\n')
	if err := json.Unmarshal(line, &at); err != nil {
		w.t.Fatalf("the coordinator did not start: %v", err)
	}
	return d, at
}

func (w *world) worker(at coordinator.Addresses, args ...string) daemon {
	w.t.Helper()
	return w.daemon(append([]string{"worker", "--fleet", at.Fleet, "--jobs", "1", "--min-free", "1m"}, args...)...)
}

func httpText(t *testing.T, address string) string {
	t.Helper()
	response, err := http.Get(address)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s, %v: %s", address, response.Status, err, body)
	}
	return string(body)
}

func awaitStatus(t *testing.T, at coordinator.Addresses, what string, reached func(wire.Status) bool) wire.Status {
	t.Helper()
	var status wire.Status
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		if status = decodeOne[wire.Status](t, outcome{stdout: httpText(t, at.Status+"/status.json")}); reached(status) {
			return status
		}
	}
	t.Fatalf("waited in vain for %s: %+v", what, status)
	return status
}

func workersIn(state string, n int) func(wire.Status) bool {
	return func(status wire.Status) bool {
		return len(slices.DeleteFunc(status.Workers, func(w wire.WorkerStatus) bool { return w.State != state })) == n
	}
}

// builderOf names the worker that is building a subject.
func builderOf(status wire.Status, subject string) string {
	for _, w := range status.Workers {
		if slices.ContainsFunc(w.Building, func(name string) bool { return filepath.Base(name) == subject }) {
			return w.Name
		}
	}
	return ""
}

// passing answers every build that asks, until a command ends.
func (w *world) passing(wait func() outcome) outcome {
	w.t.Helper()
	done := make(chan outcome, 1)
	go func() { done <- wait() }()
	for deadline := time.After(4 * time.Minute); ; {
		select {
		case got := <-done:
			return got
		case <-deadline:
			w.t.Fatal("the command did not end")
		case <-time.After(20 * time.Millisecond):
		}
		asked, _ := filepath.Glob(filepath.Join(w.home, "cache", "scratch", "*", "*", "*", "work", "tmp", "question"))
		for _, question := range asked {
			_ = os.Remove(question)
			_ = os.WriteFile(filepath.Join(filepath.Dir(question), "answer"), []byte("pass"), 0o644)
		}
	}
}

func freeAddresses(t *testing.T, n int) (addresses []string) {
	t.Helper()
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = listener.Close() }()
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses
}

// cluster starts three NATS servers, configured as the manual says, that admit this home's members.
func (w *world) cluster() (nodes map[string]daemon, urls string) {
	w.t.Helper()
	w.write(map[string]string{"cratequake-users.conf": w.want(0, "fleet", "nats-config").stdout})
	w.writeCertificate()
	addresses := freeAddresses(w.t, 6)
	clients, routes := addresses[:3], addresses[3:]
	nodes = map[string]daemon{}
	for i := range 3 {
		name := fmt.Sprint("n", i)
		w.write(map[string]string{name + ".conf": fmt.Sprintf(`server_name: %s
listen: %s
tls {cert_file: "ca.pem", key_file: "key.pem", timeout: 10}
jetstream {store_dir: %q}
cluster {name: fleet, listen: %s, routes: ["nats://%s"]}
accounts {
  CRATEQUAKE {
    jetstream: enabled
    include cratequake-users.conf
  }
}
`, name, clients[i], w.t.TempDir(), routes[i], strings.Join(routes, `", "nats://`))})
		node := w.in(w.t)
		node.env = []string{asNATS + "=" + filepath.Join(w.dir, name+".conf")}
		nodes[name] = node.daemon()
		w.t.Cleanup(func() { nodes[name].kill() })
	}
	for _, address := range clients {
		for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
			if connection, err := net.Dial("tcp", address); err == nil {
				_ = connection.Close()
				break
			}
		}
	}
	return nodes, "tls://" + strings.Join(clients, ",tls://")
}

// writeCertificate borrows the one that httptest has for loopback, which is its own authority.
func (w *world) writeCertificate() {
	lender := httptest.NewTLSServer(nil)
	defer lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	if err != nil {
		w.t.Fatal(err)
	}
	w.write(map[string]string{
		"ca.pem":  string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw})),
		"key.pem": string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
	})
}
