package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"

	"cratequake/internal/fleet/wire"
	"cratequake/internal/testenv"
	"cratequake/results"
)

// breaksAfter builds only without --cfg=after, so that one compiler serves for both sides and travels once.
const breaksAfter = "#[cfg(after)]\npub fn one() -> u32 {\n    \"one\"\n}\n"

// fleetCase is a list with its local results, which every fleet must repeat.
type fleetCase struct {
	*world
	local map[string]results.Result
}

func (c fleetCase) in(t *testing.T) fleetCase { return fleetCase{c.world.in(t), c.local} }

func fleetRun(name string, args ...string) []string {
	sides := []string{name, "--list", "list.txt", "--end", oldRust + "+rustflags=--cfg=after", "--no-cache", "--json"}
	return comparing("run", append(sides, args...)...)
}

func (w *world) gate(name string) string {
	w.write(map[string]string{name + "/build.rs": asking})
	return w.crate(name, fine)
}

func newFleetCase(t *testing.T) fleetCase {
	w := newBareWorld(t)
	w.want(0, "toolchain", "link", oldRust, testenv.Rust(t, oldRust))
	w.registry.PublishLibrary("plain", "1.0.0", fine)
	w.registry.PublishLibrary("brittle", "1.0.0", breaksAfter)
	w.registry.PublishLibrary("brittle", "1.0.1", fine)
	w.crate("user", fine, `brittle = "=1.0.0"`)
	generate := w.command()
	generate.Path, generate.Dir = filepath.Join(testenv.Rust(t, oldRust), "bin", "cargo"), filepath.Join(w.dir, "user")
	generate.Args, generate.Env = []string{"cargo", "generate-lockfile"}, append(w.env[:len(w.env):len(w.env)], "PATH="+filepath.Dir(generate.Path))
	if got := w.start(generate)(); got.status != 0 {
		t.Fatal(got)
	}
	w.crate("user", fine, `brittle = "1"`)
	repository, _ := w.commit("user")
	w.list(w.gate("gate"), repository, "plain", "./absent")

	if got := w.passing(w.start(w.command(fleetRun("local")...))); got.status != exitRegressed {
		t.Fatal(got)
	}
	local := w.wantVerdicts("local", map[string]results.Verdict{
		"gate": results.Unchanged, "user": results.Regressed, "plain": results.Unchanged, "absent": results.Broken,
	})
	if cause := local["user"].Cause; cause.Remedy == "" || !local["user"].Confirmed {
		t.Fatalf("the regression is not confirmed and cured: %+v", cause)
	}
	return fleetCase{w, local}
}

// wantLocal insists that a command printed each local result once, that the store has them, and that it ended alike.
func (c fleetCase) wantLocal(name string, got outcome) map[string]results.Result {
	c.t.Helper()
	lines, printed := decodeLines[results.Result](c.t, got.stdout), map[string]results.Result{}
	for _, result := range lines {
		printed[filepath.Base(result.Subject)] = result
	}
	if got.status != exitRegressed || len(lines) != len(c.local) {
		c.t.Fatalf("want %d results and a regression, got %s", len(c.local), got)
	}
	alike := cmp.Options{cmpopts.IgnoreFields(results.Result{}, "Worker", "ConfirmingWorker"), cmpopts.IgnoreFields(results.Side{}, "Seconds")}
	if diff := cmp.Diff(c.local, printed, alike); diff != "" {
		c.t.Errorf("the results differ from the local ones (-local +got):\n%s", diff)
	}
	if diff := cmp.Diff(printed, c.results(name)); diff != "" {
		c.t.Errorf("the stored results differ from the printed ones (-printed +stored):\n%s", diff)
	}
	if diff := cmp.Diff(c.causes("local"), c.causes(name)); diff != "" {
		c.t.Errorf("the causes differ (-local +got):\n%s", diff)
	}
	wantText(c.t, c.want(0, "log", name, printed["user"].Subject).stdout, "mismatched types", "confirm", "== end cure (")
	return printed
}

func TestFleet(t *testing.T) {
	testenv.Real(t)
	c := newFleetCase(t)
	t.Run("a worker of another machine is killed", func(t *testing.T) { c.in(t).killWorker() })
	t.Run("the coordinator is killed and the queue lost", func(t *testing.T) { c.in(t).killCoordinator() })
	t.Run("a cluster loses a node", func(t *testing.T) { c.in(t).killNode() })
	t.Run("priority, cancel and drain", func(t *testing.T) { c.in(t).overtakeAndCancel() })
	t.Run("shards", func(t *testing.T) { c.in(t).shards() })
}

// killWorker has the submitter, the coordinator and the workers in three homes, with TLS, and Docker only for the workers.
func (c fleetCase) killWorker() {
	t, center, far := c.t, c.elsewhere(), c.elsewhere()
	names := []string{"w1", "w2", "w3"}
	for _, name := range names {
		center.want(0, "fleet", "add", name)
	}
	center.want(0, "fleet", "add", "me", "--role", "submitter")
	_, at := center.serve("--listen", "127.0.0.1:0", "--tls", "--lease", "10s")
	workers := map[string]daemon{}
	for _, name := range names {
		workers[name] = far.worker(at, "--credentials", name+".credentials")
	}
	awaitStatus(t, at, "three workers", workersIn("ready", 3))
	run := c.withoutDocker().daemon(fleetRun("far", "--fleet", at.Fleet, "--credentials", "me.credentials")...)

	far.question()
	victim := builderOf(awaitStatus(t, at, "the gate", func(s wire.Status) bool { return builderOf(s, "gate") != "" }), "gate")
	workers[victim].kill()
	delete(workers, victim)
	got := c.wantLocal("far", far.passing(run.wait))
	if by := got["gate"].Worker; by == victim || workers[by].Cmd == nil {
		t.Errorf("%s was killed, and the result is by %q", victim, by)
	}
	if user := got["user"]; user.ConfirmingWorker == "" || user.ConfirmingWorker == user.Worker {
		t.Errorf("built by %q and confirmed by %q", user.Worker, user.ConfirmingWorker)
	}
	if n := strings.Count(run.wait().stderr, "sending toolchain"); n != 1 {
		t.Errorf("the toolchain was sent %d times", n)
	}

	wantText(t, center.want(0, "fleet", "status", "--fleet", strings.Replace(at.Fleet, "tls:", "nats:", 1)).stdout, "finished")
	wantText(t, httpText(t, at.Status), "far", "4 of 4", victim, "lost")
	wantText(t, httpText(t, at.Status+"/metrics"), "cratequake_results_total 4", "cratequake_lost_builds_total 1", `cratequake_subjects{experiment="far",verdict="regressed"} 1`)
	wantText(t, httpText(t, at.Status+"/healthz"), "ok")
	wantText(t, httpText(t, at.Status+"/reports/far/"), "<script")

	c.write(map[string]string{
		"fork/Cargo.toml": strings.Replace(manifest("plain"), "0.1.0", "1.0.1", 1), "fork/src/lib.rs": "pub fn two() {}\n",
		"patched.txt": c.crate("caller", "pub use plain::one;\n", `plain = "1"`) + "\n",
	})
	patched := c.withoutDocker().want(exitRegressed, comparing("run", "patched", "--list", "patched.txt", "--end", oldRust+"+patch=plain=./fork",
		"--fleet", at.Fleet, "--credentials", "me.credentials")...)
	if wantText(t, patched.stdout, "unresolved import"); strings.Contains(patched.stderr, "sending toolchain") {
		t.Errorf("the toolchain was sent again: %s", patched)
	}
	if kept, _ := filepath.Glob(filepath.Join(far.home, "cache", "builds", "*")); len(kept) > 0 {
		t.Errorf("a worker keeps the builds of a difference that another might have found flaky: %v", kept)
	}

	for name, worker := range workers {
		center.want(0, "fleet", "revoke", name)
		if got := worker.wait(); got.status != exitBadInput || !strings.Contains(got.stderr, "revoked") {
			t.Errorf("a revoked worker: %s", got)
		}
	}
	// The next start in a home removes the killed worker's container.
	far.run("gc")
}

func (c fleetCase) killCoordinator() {
	coordinator, at := c.serve("--listen", "127.0.0.1:0")
	c.worker(at)
	c.worker(at)
	run := c.daemon(fleetRun("restarted", "--fleet", at.Fleet)...)
	_, answer := c.question()
	awaitStatus(c.t, at, "a result", func(s wire.Status) bool { return len(s.Experiments) > 0 && s.Experiments[0].Done > 0 })
	coordinator.kill()
	if err := os.RemoveAll(filepath.Join(c.home, "fleet", "queue")); err != nil {
		c.t.Fatal(err)
	}
	answer("pass")
	c.serve("--listen", strings.TrimPrefix(at.Fleet, "nats://"))
	c.wantLocal("restarted", c.passing(run.wait))
}

func (c fleetCase) killNode() {
	nodes, urls := c.cluster()
	wantText(c.t, c.want(exitBadInput, "worker", "--fleet", urls).stderr, "name its authority with --ca")
	_, at := c.serve("--nats", urls, "--ca", "ca.pem")
	c.worker(at, "--ca", "ca.pem")
	c.worker(at, "--ca", "ca.pem")
	run := c.daemon(fleetRun("clustered", "--fleet", urls, "--ca", "ca.pem")...)
	_, answer := c.question()
	nodes[c.queueLeader(urls)].kill()
	answer("pass")
	c.wantLocal("clustered", c.passing(run.wait))
}

// queueLeader names the server whose loss hurts most.
func (c fleetCase) queueLeader(urls string) string {
	must := func(err error) {
		if c.t.Helper(); err != nil {
			c.t.Fatal(err)
		}
	}
	credentials, err := wire.ReadCredentials(filepath.Join(c.home, "fleet", "roster", "local-coordinator.credentials"))
	must(err)
	key, err := nkeys.FromSeed([]byte(credentials.Seed))
	must(err)
	public, err := key.PublicKey()
	must(err)
	conn, err := nats.Connect(urls, nats.Nkey(public, key.Sign), nats.RootCAs(filepath.Join(c.dir, "ca.pem")))
	must(err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	must(err)
	// An election may be under way.
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(200 * time.Millisecond) {
		stream, err := js.Stream(c.t.Context(), "CRATEQUAKE_JOBS")
		if err != nil || stream.CachedInfo().Cluster == nil || stream.CachedInfo().Cluster.Leader == "" {
			continue
		}
		if replicas := stream.CachedInfo().Config.Replicas; replicas != 3 {
			c.t.Errorf("the queue has %d replicas", replicas)
		}
		return stream.CachedInfo().Cluster.Leader
	}
	c.t.Fatal("the queue has no leader")
	return ""
}

func (c fleetCase) overtakeAndCancel() {
	t := c.t
	var asked, authorized atomic.Bool
	forge := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		asked.Store(true)
		authorized.CompareAndSwap(false, request.Header.Get("Authorization") != "")
		http.NotFound(w, request)
	}))
	defer forge.Close()
	private := "http://me:typed-secret@" + forge.Listener.Addr().String() + "/private.git"
	c.write(map[string]string{"long.txt": c.gate("first") + "\n" + c.gate("second") + "\n", "urgent.txt": "plain\n" + private + "\n"})
	_, at := c.serve("--listen", "127.0.0.1:0")
	worker := c.worker(at)
	long := c.daemon(fleetRun("long", "--fleet", at.Fleet, "--list", "long.txt", "--regressions-only")...)
	_, answer := c.question()
	urgent := c.daemon(fleetRun("urgent", "--fleet", at.Fleet, "--list", "urgent.txt", "--regressions-only", "--priority", "5")...)
	awaitStatus(t, at, "the urgent run", func(s wire.Status) bool { return len(s.Experiments) > 0 && s.Experiments[0].Name == "urgent" })
	answer("pass")
	// Nobody answers the long run's second subject, so the urgent run ends only if it goes before that.
	if got := urgent.wait(); got.status != 0 || !strings.Contains(got.stderr, "are not sent") {
		t.Fatal(got)
	}
	if !asked.Load() || authorized.Load() {
		t.Errorf("the worker asked for the private repository: %t, with the typed credentials: %t", asked.Load(), authorized.Load())
	}

	c.question()
	wantText(t, c.want(0, "fleet", "status", "--fleet", at.Fleet).stdout, "long", "1/2", "running", "ready")
	c.want(0, "fleet", "cancel", "long", "--fleet", at.Fleet)
	if got := long.wait(); got.status != exitUnfinished || !strings.Contains(got.stderr, "cancelled") || strings.Count(got.stdout, "\n") != 1 {
		t.Fatal(got)
	}
	awaitStatus(t, at, "the build's end", func(s wire.Status) bool { return len(s.Workers[0].Building) == 0 })

	resumed := c.daemon("run", "long", "--fleet", at.Fleet, "--json")
	_, answer = c.question()
	_ = worker.Process.Signal(syscall.SIGTERM)
	awaitStatus(t, at, "the drain", workersIn("draining", 1))
	answer("pass")
	if got := worker.wait(); got.status != 0 {
		t.Errorf("a drained worker: %s", got)
	}
	if got := resumed.wait(); got.status != 0 || decodeOne[results.Result](t, got).Subject == decodeOne[results.Result](t, long.wait()).Subject {
		t.Error(got)
	}

	c.worker(at, "--min-free", "1000t")
	if status := awaitStatus(t, at, "a full disk", workersIn("sick", 1)); !strings.Contains(httpText(t, at.Status), "less than --min-free") {
		t.Errorf("no reason is shown: %+v", status)
	}
}

// shards runs both under one home, for its pinned toolchain, and sets each database aside as a CI job would.
func (c fleetCase) shards() {
	database := filepath.Join(c.home, "cratequake.db")
	for _, shard := range []string{"1", "2"} {
		c.passing(c.start(c.command(fleetRun("parts", "--shard", shard+"/2")...)))
		content, err := os.ReadFile(database)
		if err != nil {
			c.t.Fatal(err)
		}
		c.write(map[string]string{"shard" + shard + "/cratequake.db": string(content)})
		wantText(c.t, c.want(exitBadInput, fleetRun("parts", "--shard", "3/3")...).stderr, "--shard was "+shard+"/2")
		c.want(0, "delete", "parts")
	}
	wantText(c.t, c.want(exitBadInput, "merge", "parts", "shard2").stderr, "shard 1/2 is missing")
	wantText(c.t, c.want(exitBadInput, "merge", "parts", "shard2", "shard2").stderr, "both shard 2/2")
	wantText(c.t, c.want(exitBadInput, "merge", "local", "shard1").stderr, "not a shard")
	c.write(map[string]string{"short.txt": "plain\n"})
	c.want(0, fleetRun("parts", "--shard", "2/2", "--list", "short.txt")...)
	wantText(c.t, c.want(exitBadInput, "merge", "parts", "--as", "mixed", "shard1", c.home).stderr, "its list is different")
	c.want(0, "delete", "parts")
	merged := c.run("merge", "parts", "shard2", "shard1/cratequake.db", "--json")
	c.wantLocal("parts", merged)
	if order := decodeLines[results.Result](c.t, merged.stdout); order[2].Subject != "plain" {
		c.t.Errorf("the list's order is lost: %s", merged)
	}
}

func TestFleetRefusesStrangersAndMistakes(t *testing.T) {
	w := newBareWorld(t)
	w.list("a", "b", "c")
	w.want(0, "fleet", "add", "w1")
	_, at := w.serve("--listen", "127.0.0.1:0")
	plain := strings.TrimPrefix(at.Fleet, "nats://")
	wantText(t, w.elsewhere().want(exitBadInput, "worker", "--fleet", at.Fleet).stderr, "refuses the credentials", "fleet add")
	for want, args := range map[string][]string{
		"are for a worker":           {"run", "x", "--list", "list.txt", "--fleet", at.Fleet, "--credentials", "w1.credentials"},
		"does not use TLS":           {"worker", "--fleet", "tls://" + plain},
		"as credentials":             {"worker", "--fleet", at.Fleet, "--credentials", "list.txt"},
		"not a fleet address":        {"worker", "--fleet", "http://" + plain},
		"is already running":         {"serve", "--listen", "127.0.0.1:0", "--status", ""},
		"has credentials":            {"fleet", "add", "w1", "--out", "again"},
		"is not a valid member name": {"fleet", "add", "a.>"},
		"no credentials are":         {"fleet", "revoke", "w2"},
		"has no experiment":          {"fleet", "cancel", "x", "--fleet", at.Fleet},
		"add --fleet":                {"run", "x", "--list", "list.txt", "--priority", "1"},
		"I from 1 to N":              {"run", "x", "--list", "list.txt", "--shard", "0/2"},
	} {
		wantText(t, w.want(exitBadInput, args...).stderr, want)
	}
	wantText(t, w.elsewhere().want(exitBadInput, "serve", "--listen", plain, "--status", "").stderr, "the queue cannot start")
	if got := w.want(0, "run", "x", "--list", "list.txt", "--shard", "1/2", "--dry-run").stdout; got != "a\nc\n" {
		t.Errorf("shard 1/2 is %q", got)
	}
}

func TestAWorkerWithASickEngineSaysSoAndRecovers(t *testing.T) {
	var sick atomic.Bool
	engine := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Api-Version", "1.44")
		w.Header().Set("Content-Type", "application/json")
		switch path := request.URL.Path; {
		case sick.Load():
			http.Error(w, "the storage driver is stuck", http.StatusInternalServerError)
		case strings.Contains(path, "/images/"):
			http.NotFound(w, request)
		case strings.HasSuffix(path, "/containers/json"):
			_, _ = io.WriteString(w, "[]")
		default:
			_, _ = io.WriteString(w, `{"OSType": "linux", "NCPU": 2, "MemTotal": 8000000000, "MemoryLimit": true, "PidsLimit": true, "CpuCfsQuota": true}`)
		}
	}))
	t.Cleanup(engine.Close)
	w := newBareWorld(t)
	w.setenv("DOCKER_HOST", "tcp://"+engine.Listener.Addr().String())
	_, at := w.serve("--listen", "127.0.0.1:0")
	w.worker(at)
	awaitStatus(t, at, "the worker", workersIn("ready", 1))
	sick.Store(true)
	awaitStatus(t, at, "its sickness", workersIn("sick", 1))
	wantText(t, httpText(t, at.Status), "the Docker engine does not answer", "the storage driver is stuck")
	sick.Store(false)
	awaitStatus(t, at, "its recovery", workersIn("ready", 1))
}
