// Package coordinator hands a run's subjects to workers, has differences confirmed, and stores the results.
package coordinator

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats.go"

	"cratequake/internal/fault"
	"cratequake/internal/fleet/wire"
	"cratequake/internal/home"
	"cratequake/internal/wait"
	"cratequake/results"
)

// Options say how a coordinator is reached.
type Options struct {
	// Listen is the embedded server's address. TLS asks for that on loopback too.
	Listen string
	TLS    bool
	// Cluster, if it has a URL, is used instead of an embedded server.
	Cluster wire.Access
	// Status is the address of the status page, or empty for none.
	Status string
	// Lease is how long a silent worker keeps a job. The default is DefaultLease.
	Lease time.Duration
	Log   *slog.Logger
	// Ready hears the addresses once the coordinator answers.
	Ready func(Addresses)
}

// Addresses say where a coordinator is.
type Addresses struct {
	Fleet  string `json:"fleet"`
	Status string `json:"status,omitempty"`
}

type coordinator struct {
	dirs   home.Dirs
	store  *results.Store
	link   *wire.Link
	server *embedded
	lease  time.Duration
	log    *slog.Logger
	// streamKey is needed to store in the streams: see wire.Stream.
	streamKey string
	// stopping ends when the coordinator begins to shut down.
	stopping context.Context
	// publishErr is why a job could not be queued since the last sweep. Only the dispatcher uses it.
	publishErr error
	// underWay holds, by key, a *func() error that waits for some slowWork.
	underWay sync.Map
	// wake tells the dispatcher that the queue may want filling.
	wake chan struct{}
	// submitting admits one change to the set of runs at a time.
	submitting sync.Mutex
	// answering is shared by the requests under way, and locked for good at shutdown.
	answering  sync.RWMutex
	background sync.WaitGroup

	mutex    sync.Mutex
	roles    map[string]wire.Role
	runs     map[string]*run
	jobs     map[string]*job
	sessions map[string]*session
	// listening is when the coordinator last connected. Workers cannot be blamed for silence before that.
	listening time.Time
	turn      int64
	counts    counts
	// queueErr is what the last look at the queue met.
	queueErr error
	// waitingForRoom counts the writes to the database that wait for disk space.
	waitingForRoom int
}

type counts struct{ results, duplicates, requeued, losses int64 }

// Serve coordinates a fleet until the context ends.
func Serve(ctx context.Context, dirs home.Dirs, store *results.Store, options Options) error {
	roster := wire.RosterOf(dirs)
	members, err := roster.Members()
	if err != nil {
		return err
	}
	lock := flock.New(filepath.Join(wire.Dir(dirs), "coordinator.lock"))
	if free, err := lock.TryLock(); err != nil || !free {
		return cmp.Or(err, fault.Input("a coordinator is already running with this home; stop it, or use another --home"))
	}
	defer func() { _ = lock.Close() }()

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	c := &coordinator{
		streamKey: rand.Text(), stopping: ctx,
		dirs: dirs, store: store, lease: cmp.Or(options.Lease, wire.DefaultLease), log: options.Log,
		wake: make(chan struct{}, 1), roles: rolesOf(members), listening: time.Now(),
		runs: map[string]*run{}, jobs: map[string]*job{}, sessions: map[string]*session{},
	}
	var addresses Addresses
	var status net.Listener
	if options.Status != "" {
		if status, err = net.Listen("tcp", options.Status); err != nil {
			return fault.Input("the status page cannot be served (%w); choose another --status", err)
		}
		defer func() { _ = status.Close() }()
		addresses.Status = "http://" + status.Addr().String()
	}
	defer c.disconnect()
	if addresses.Fleet, err = c.connect(options, members); err != nil {
		return err
	}
	if err := c.openQueue(ctx); err != nil {
		return err
	}
	resumed, err := c.loadRuns(ctx)
	defer c.closeRuns()
	if err != nil {
		return err
	}

	defer c.background.Wait()
	defer stop()
	c.background.Go(func() { c.watchRoster(ctx, members) })
	if status != nil {
		c.background.Go(func() { c.serveStatus(ctx, status) })
	}
	subscription, err := c.link.Listen(c.router(ctx))
	if err != nil {
		return err
	}
	defer func() { _ = subscription.Unsubscribe() }()
	options.Ready(addresses)
	if resumed {
		// Workers first say what they are still building, so that it is not given out again.
		wait.For(ctx, c.lease/3)
	}
	return c.dispatch(ctx)
}

func (c *coordinator) connect(options Options, members []wire.Member) (address string, err error) {
	credentials, err := wire.RosterOf(c.dirs).Own(wire.Coordinator)
	if err != nil {
		return "", err
	}
	access := options.Cluster
	access.Log, address = c.log, access.URL
	more := []nats.Option{nats.ReconnectHandler(func(*nats.Conn) {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		c.listening = time.Now()
	})}
	if access.URL == "" {
		if c.server, err = startEmbedded(c.dirs, options.Listen, options.TLS, members, c.log); err != nil {
			return "", err
		}
		// The address is not dialled.
		access.URL, address, more = wire.DefaultAddress, c.server.url(), append(more, nats.InProcessServer(c.server))
	}
	c.link, err = wire.Connect(c.dirs, access, credentials, more...)
	if errors.As(err, new(wire.RefusedError)) {
		err = fault.Input("the cluster refuses this coordinator; give its servers the users that `cratequake fleet nats-config` prints")
	}
	return address, err
}

func (c *coordinator) disconnect() {
	if c.link != nil {
		c.link.Close()
	}
	if c.server != nil {
		c.server.stop()
	}
}

func (c *coordinator) router(ctx context.Context) func(credentials, op string, data []byte) []byte {
	handlers := map[string]wire.Handler{
		wire.OpHeartbeat: wire.Handle(c.heartbeat), wire.OpClaim: wire.Handle(c.claim), wire.OpResult: wire.Handle(c.deliver), wire.OpSpec: wire.Handle(c.spec),
		wire.OpProvide: wire.Handle(c.provide), wire.OpOffer: wire.Handle(c.offer), wire.OpSubmit: wire.Handle(c.submit),
		wire.OpFollow: wire.Handle(c.follow), wire.OpRecord: wire.Handle(c.record), wire.OpCancel: wire.Handle(c.cancel),
		wire.OpStatus: wire.Handle(func(ctx context.Context, _ string, _ wire.Empty) (wire.Status, error) { return c.status(ctx) }),
	}
	return func(credentials, op string, data []byte) []byte {
		if !c.answering.TryRLock() {
			return wire.Failure(wire.ErrBusy)
		}
		defer c.answering.RUnlock()
		c.mutex.Lock()
		role := c.roles[credentials]
		c.mutex.Unlock()
		// An external cluster lets a revoked member in until its servers are reloaded.
		if !slices.Contains(wire.OperationsOf(role), op) {
			return wire.Failure(wire.Refusal(credentials))
		}
		return handlers[op](ctx, credentials, data)
	}
}

func rolesOf(members []wire.Member) map[string]wire.Role {
	roles := map[string]wire.Role{}
	for _, member := range members {
		roles[member.Name] = member.Role
	}
	return roles
}

// watchRoster applies what `fleet add` and `fleet revoke` change.
func (c *coordinator) watchRoster(ctx context.Context, admitted []wire.Member) {
	roster := wire.RosterOf(c.dirs)
	var seen os.FileInfo
	for wait.For(ctx, 200*time.Millisecond) {
		info, err := os.Stat(roster.Path(wire.MembersFile))
		if err != nil || seen != nil && os.SameFile(seen, info) && seen.ModTime().Equal(info.ModTime()) {
			continue
		}
		seen = info
		members, err := roster.Members()
		if err == nil && !slices.Equal(members, admitted) {
			c.mutex.Lock()
			c.roles, admitted = rolesOf(members), members
			c.mutex.Unlock()
			if c.server != nil {
				err = c.server.admit(members)
			}
		}
		if err != nil {
			c.log.Warn("the changed credentials cannot be applied: " + err.Error())
		}
	}
}

func (c *coordinator) wakeDispatcher() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// slowWork runs work that may outlast a request, once for all who ask under one key. It gives the work's error or,
// after a second, ErrBusy. The outcome is kept until a request has collected it.
func (c *coordinator) slowWork(key string, work func() error) error {
	entry, _ := c.underWay.LoadOrStore(key, new(sync.OnceValue(work)))
	done := make(chan error, 1)
	go func() { done <- (*entry.(*func() error))() }()
	select {
	case <-time.After(time.Second):
		return wire.ErrBusy
	case err := <-done:
		c.underWay.CompareAndDelete(key, entry)
		return err
	}
}
