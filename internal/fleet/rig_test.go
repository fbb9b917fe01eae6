package fleet

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"cratequake/cargo"
	"cratequake/internal/check"
	"cratequake/internal/check/checktest"
	"cratequake/internal/experiment"
	"cratequake/internal/fleet/coordinator"
	"cratequake/internal/fleet/submitter"
	"cratequake/internal/fleet/wire"
	"cratequake/internal/fleet/worker"
	"cratequake/internal/home"
	"cratequake/internal/subject"
	"cratequake/results"
)

// rig is a real coordinator, server and store on loopback. Only its workers' builds are simulated.
type rig struct {
	tb    testing.TB
	dirs  home.Dirs
	store *results.Store
	at    coordinator.Addresses
	stop  func()
	lease time.Duration
}

const testLease = 2 * time.Second

func must(tb testing.TB, err error) {
	if tb.Helper(); err != nil {
		tb.Fatal(err)
	}
}

func newHome(tb testing.TB) *rig { return openHome(tb, home.At(tb.TempDir())) }

func openHome(tb testing.TB, dirs home.Dirs) *rig {
	r := &rig{tb: tb, dirs: dirs}
	var err error
	r.store, err = results.Open(tb.Context(), r.dirs.Database())
	must(tb, err)
	tb.Cleanup(func() { _ = r.store.Close() })
	return r
}

func newRig(t *testing.T) *rig { return newRigWithLease(t, testLease) }

func newRigWithLease(t *testing.T, lease time.Duration) *rig {
	t.Parallel()
	r := newHome(t)
	r.lease = lease
	r.serve("127.0.0.1:0")
	return r
}

func (r *rig) options(listen string, ready func(coordinator.Addresses)) coordinator.Options {
	return coordinator.Options{Listen: listen, Status: "127.0.0.1:0", Lease: cmp.Or(r.lease, testLease), Log: quiet, Ready: ready}
}

func (r *rig) serve(listen string) {
	ctx, cancel := context.WithCancel(context.Background())
	ready, ended := make(chan coordinator.Addresses, 1), make(chan error, 1)
	go func() {
		ended <- coordinator.Serve(ctx, r.dirs, r.store, r.options(listen, func(at coordinator.Addresses) { ready <- at }))
	}()
	select {
	case r.at = <-ready:
	case err := <-ended:
		r.tb.Fatal(err)
	}
	r.stop = sync.OnceFunc(func() {
		cancel()
		<-ended
	})
	r.tb.Cleanup(r.stop)
}

func (r *rig) credentials(name string) string {
	return filepath.Join(r.dirs.Data, name+".credentials")
}

// join connects with a worker's credentials, which it makes if there are none, once the server knows of them.
func (r *rig) join(name string) (link *wire.Link) {
	if _, err := os.Stat(r.credentials(name)); err != nil {
		must(r.tb, wire.RosterOf(r.dirs).Add(name, wire.Worker, r.credentials(name)))
	}
	r.await("the new credentials", func() bool {
		link, _ = wire.Dial(r.dirs, wire.Access{URL: r.at.Fleet, Credentials: r.credentials(name), Log: quiet}, wire.Worker)
		return link != nil
	})
	r.tb.Cleanup(link.Close)
	return link
}

func (r *rig) submitter() *wire.Link {
	link, err := wire.Dial(r.dirs, wire.Access{URL: r.at.Fleet, Log: quiet}, wire.Submitter)
	must(r.tb, err)
	r.tb.Cleanup(link.Close)
	return link
}

func (r *rig) await(what string, reached func() bool) {
	r.tb.Helper()
	for deadline := time.Now().Add(time.Minute); !reached(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.tb.Fatalf("waited in vain for %s", what)
		}
	}
}

type simulation func(ctx context.Context, link *wire.Link, given *wire.Assignment) results.Record

// simulated is a Builder that builds nothing.
type simulated struct {
	build  func(context.Context, *wire.Assignment) (results.Record, error)
	health func() error
}

func (s simulated) Build(ctx context.Context, given *wire.Assignment) (results.Record, error) {
	return s.build(ctx, given)
}
func (s simulated) Health(context.Context) error { return s.health() }

func healthy() error { return nil }

func (r *rig) worker(name string, slots int, build simulation) {
	link := r.join(name)
	r.start(link, slots, simulated{health: healthy, build: func(ctx context.Context, given *wire.Assignment) (results.Record, error) {
		return build(ctx, link, given), nil
	}})
}

func (r *rig) start(link *wire.Link, slots int, builder worker.Builder) {
	var running sync.WaitGroup
	running.Go(func() {
		_ = worker.Run(r.tb.Context(), link, worker.Options{Builder: builder, Slots: slots, Finished: func(results.Result) {}})
	})
	r.tb.Cleanup(func() {
		link.Close()
		running.Wait()
	})
}

// create stores an experiment of n registry crates.
func (r *rig) create(name string, n int) submitter.Submission {
	options := experiment.Options{Name: name, Request: request(r.tb), Elsewhere: true}
	for i := range n {
		options.Subjects.Typed = append(options.Subjects.Typed, subject.Subject{Kind: subject.Crate, Name: crateName(i)})
	}
	host := r.host(new(checktest.Backend))
	run, err := experiment.Open(r.tb.Context(), host, options)
	must(r.tb, err)
	return submitter.Submission{Store: r.store, Experiment: run.Experiment, Pinner: host.Pinner}
}

func request(tb testing.TB) experiment.Request {
	return experiment.Request{Start: checktest.Toolchain(tb, "1.90.0"), End: checktest.Toolchain(tb, "1.91.0"), Mode: cargo.Check}
}

func (r *rig) host(backend *checktest.Backend) experiment.Host {
	machine := backend.Machine(r.tb, r.dirs)
	return experiment.Host{Dirs: r.dirs, Store: r.store, Pinner: machine.Pinner, Machine: func() (*check.Machine, error) { return machine, nil }}
}

func unchanged(context.Context, *wire.Link, *wire.Assignment) results.Record {
	return results.Record{Result: results.Unbuilt(results.Unchanged, "", "")}
}

func crateName(i int) string { return fmt.Sprint("c", i) }

// submit returns a function that waits for the results, and fails the test if one comes twice.
func (r *rig) submit(s submitter.Submission) func() (map[string]results.Result, error) {
	link, got, ended := r.submitter(), map[string]results.Result{}, make(chan error, 1)
	ctx, cancel := context.WithTimeout(r.tb.Context(), 2*time.Minute)
	go func() {
		defer cancel()
		ended <- submitter.Work(ctx, link, s, func(result results.Result) {
			if _, repeated := got[result.Subject]; repeated {
				r.tb.Errorf("%s came twice", result.Subject)
			}
			got[result.Subject] = result
		})
	}()
	return func() (map[string]results.Result, error) {
		err := <-ended
		return got, err
	}
}

func (r *rig) wantAll(n int, wait func() (map[string]results.Result, error)) map[string]results.Result {
	r.tb.Helper()
	got, err := wait()
	if err != nil || len(got) != n {
		r.tb.Fatalf("want %d results, got %d and %v", n, len(got), err)
	}
	return got
}

// admin connects with the coordinator's own credentials.
func (r *rig) admin() *wire.Link {
	credentials, err := wire.RosterOf(r.dirs).Own(wire.Coordinator)
	must(r.tb, err)
	link, err := wire.Connect(r.dirs, wire.Access{URL: r.at.Fleet, Log: quiet}, credentials)
	must(r.tb, err)
	r.tb.Cleanup(func() { link.Close() })
	return link
}

var quiet = slog.New(slog.DiscardHandler)
