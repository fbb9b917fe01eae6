package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"cratequake/internal/check/pin"
	"cratequake/internal/home"
	"cratequake/internal/subject"
	"cratequake/results"
)

// rig is a real coordinator, server and store on loopback. Only its workers' builds are simulated.
type rig struct {
	tb    testing.TB
	dirs  home.Dirs
	store *results.Store
	at    Addresses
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

func (r *rig) options(listen string, ready func(Addresses)) ServeOptions {
	return ServeOptions{Listen: listen, Lease: cmp.Or(r.lease, testLease), Notice: func(string) {}, Ready: ready}
}

func (r *rig) serve(listen string) {
	ctx, cancel := context.WithCancel(context.Background())
	ready, ended := make(chan Addresses, 1), make(chan error, 1)
	go func() {
		ended <- Serve(ctx, r.dirs, r.store, r.options(listen, func(at Addresses) { ready <- at }))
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
func (r *rig) join(name string) (link *Link) {
	if _, err := os.Stat(r.credentials(name)); err != nil {
		must(r.tb, RosterOf(r.dirs).Add(name, Worker, r.credentials(name)))
	}
	r.await("the new credentials", func() bool {
		link, _ = Dial(r.dirs, Access{URL: r.at.Fleet, Credentials: r.credentials(name), Notice: func(string) {}}, Worker)
		return link != nil
	})
	r.tb.Cleanup(link.Close)
	return link
}

func (r *rig) submitter() *Link {
	link, err := Dial(r.dirs, Access{URL: r.at.Fleet, Notice: func(string) {}}, Submitter)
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

type simulation func(ctx context.Context, link *Link, given *assignment) results.Record

func (r *rig) worker(name string, slots int, build simulation) {
	link := r.join(name)
	w := &worker{
		link: link, slots: slots, health: func(context.Context) error { return nil }, finished: func(results.Result) {},
		build: func(ctx context.Context, given *assignment) (results.Record, error) {
			return build(ctx, link, given), nil
		},
	}
	r.start(w)
}

func (r *rig) start(w *worker) {
	var running sync.WaitGroup
	running.Go(func() { _ = w.run(r.tb.Context()) })
	r.tb.Cleanup(func() {
		w.link.Close()
		running.Wait()
	})
}

func unchanged(context.Context, *Link, *assignment) results.Record {
	return results.Record{Result: results.Unbuilt(results.Unchanged, "", "")}
}

func crateName(i int) string { return fmt.Sprint("c", i) }

func (r *rig) create(name string, n int) Submission {
	about := results.Experiment{Name: name, Created: time.Now().UTC().Truncate(time.Second), Plan: json.RawMessage("{}")}
	must(r.tb, r.store.Create(r.tb.Context(), about, func(yield func(results.Entry, error) bool) {
		for i := range n {
			spec, err := json.Marshal(subject.Subject{Kind: subject.Crate, Name: crateName(i)})
			if !yield(results.Entry{Subject: crateName(i), Spec: spec}, err) {
				return
			}
		}
	}))
	return Submission{Store: r.store, Experiment: about, Pinner: &pin.Pinner{Dirs: r.dirs}}
}

// submit returns a function that waits for the results, and fails the test if one comes twice.
func (r *rig) submit(s Submission) func() (map[string]results.Result, error) {
	link, got, ended := r.submitter(), map[string]results.Result{}, make(chan error, 1)
	ctx, cancel := context.WithTimeout(r.tb.Context(), 2*time.Minute)
	go func() {
		defer cancel()
		ended <- link.work(ctx, s, func() (brief, error) { return brief{Experiment: s.Experiment}, nil }, func(result results.Result) {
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
func (r *rig) admin() *Link {
	credentials, err := RosterOf(r.dirs).own(coordinator)
	must(r.tb, err)
	link, err := connect(r.dirs, Access{URL: r.at.Fleet}, credentials)
	must(r.tb, err)
	r.tb.Cleanup(func() { link.Close() })
	return link
}
