package fleet

import (
	"cmp"
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats.go"

	"cratequake/internal/fault"
	"cratequake/internal/home"
	"cratequake/internal/wait"
	"cratequake/results"
)

// ServeOptions say how a coordinator is reached.
type ServeOptions struct {
	// Listen is the embedded server's address. TLS asks for that on loopback too.
	Listen string
	TLS    bool
	// Cluster, if it has a URL, is used instead of an embedded server.
	Cluster Access
	// Status is the address of the status page, or empty for none.
	Status string
	// Lease is how long a silent worker keeps a job. The default is DefaultLease.
	Lease  time.Duration
	Notice func(string)
	// Ready hears the addresses once the coordinator answers.
	Ready func(Addresses)
}

// Addresses say where a coordinator is.
type Addresses struct {
	Fleet  string `json:"fleet"`
	Status string `json:"status,omitempty"`
}

// hub is the coordinator.
type hub struct {
	dirs   home.Dirs
	store  *results.Store
	link   *Link
	server *embedded
	lease  time.Duration
	notice func(string)
	chores chores
	// wake tells the dispatcher that the queue may want filling.
	wake chan struct{}
	// submitting admits one change to the set of runs at a time.
	submitting sync.Mutex
	// answering is shared by the requests under way, and locked for good at shutdown.
	answering  sync.RWMutex
	background sync.WaitGroup

	mutex    sync.Mutex
	roles    map[string]Role
	runs     map[string]*run
	jobs     map[string]*job
	sessions map[string]*session
	// listening is when the coordinator last connected. Workers cannot be blamed for silence before that.
	listening time.Time
	turn      int64
	counts    counts
	// queueErr is what the last look at the queue met.
	queueErr error
}

type counts struct{ results, duplicates, requeued, deaths int64 }

// Serve coordinates a fleet until the context ends.
func Serve(ctx context.Context, dirs home.Dirs, store *results.Store, options ServeOptions) error {
	roster := RosterOf(dirs)
	members, err := roster.Members()
	if err != nil {
		return err
	}
	lock := flock.New(filepath.Join(fleetDir(dirs), "coordinator.lock"))
	if free, err := lock.TryLock(); err != nil || !free {
		return cmp.Or(err, fault.Input("a coordinator is running under this home already; stop it, or use another --home"))
	}
	defer func() { _ = lock.Close() }()

	h := &hub{
		dirs: dirs, store: store, lease: cmp.Or(options.Lease, DefaultLease), notice: options.Notice,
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
	defer h.disconnect()
	if addresses.Fleet, err = h.connect(options, members); err != nil {
		return err
	}
	if err := h.openQueue(ctx); err != nil {
		return err
	}
	resumed, err := h.loadRuns(ctx)
	defer h.closeRuns()
	if err != nil {
		return err
	}

	ctx, stop := context.WithCancel(ctx)
	defer h.background.Wait()
	defer stop()
	h.background.Go(func() { h.watchRoster(ctx, members) })
	if status != nil {
		h.background.Go(func() { h.serveStatus(ctx, status) })
	}
	requests := &listener{conn: h.link.conn, answer: h.router(ctx), partial: map[string]*assembly{}}
	subscription, err := h.link.conn.Subscribe(requestPrefix+"*.*", requests.receive)
	if err != nil {
		return err
	}
	defer func() { _ = subscription.Unsubscribe() }()
	if err := errors.Join(subscription.SetPendingLimits(-1, 256<<20), h.link.conn.Flush()); err != nil {
		return err
	}
	options.Ready(addresses)
	if resumed {
		// Workers first say what they are still building, so that it is not given out again.
		wait.For(ctx, h.lease/3)
	}
	return h.dispatch(ctx)
}

func (h *hub) connect(options ServeOptions, members []Member) (address string, err error) {
	credentials, err := RosterOf(h.dirs).own(coordinator)
	if err != nil {
		return "", err
	}
	access := options.Cluster
	access.Notice, address = h.notice, access.URL
	more := []nats.Option{nats.ReconnectHandler(func(*nats.Conn) {
		h.mutex.Lock()
		defer h.mutex.Unlock()
		h.listening = time.Now()
	})}
	if access.URL == "" {
		if h.server, err = startEmbedded(h.dirs, options.Listen, options.TLS, members, h.notice); err != nil {
			return "", err
		}
		// The address is not dialled.
		access.URL, address, more = DefaultAddress, h.server.url(), append(more, nats.InProcessServer(h.server.Server))
	}
	h.link, err = connect(h.dirs, access, credentials, more...)
	if errors.As(err, new(refusedError)) {
		err = fault.Input("the cluster refuses this coordinator; give its servers the users that `cratequake fleet nats-config` prints")
	}
	return address, err
}

func (h *hub) disconnect() {
	if h.link != nil {
		h.link.Close()
	}
	if h.server != nil {
		h.server.Shutdown()
		h.server.WaitForShutdown()
	}
}

func (h *hub) router(ctx context.Context) func(credentials, op string, data []byte) []byte {
	handlers := map[string]handler{
		opBeat: handle(h.beat), opClaim: handle(h.claim), opResult: handle(h.deliver), opBrief: handle(h.brief), opProvide: handle(h.provide),
		opOffer: handle(h.offer), opSubmit: handle(h.submit), opFollow: handle(h.follow), opRecord: handle(h.record),
		opCancel: handle(h.cancel), opStatus: handle(func(ctx context.Context, _ string, _ nothing) (Status, error) { return h.status(ctx) }),
	}
	return func(credentials, op string, data []byte) []byte {
		if !h.answering.TryRLock() {
			return failure(errNotYet)
		}
		defer h.answering.RUnlock()
		h.mutex.Lock()
		role := h.roles[credentials]
		h.mutex.Unlock()
		// An external cluster lets a revoked member in until its servers are reloaded.
		if !slices.Contains(operationsOf(role), op) {
			return failure(refusal(credentials))
		}
		return handlers[op](ctx, credentials, data)
	}
}

func rolesOf(members []Member) map[string]Role {
	roles := map[string]Role{}
	for _, member := range members {
		roles[member.Name] = member.Role
	}
	return roles
}

// watchRoster applies what `fleet add` and `fleet revoke` change.
func (h *hub) watchRoster(ctx context.Context, admitted []Member) {
	roster := RosterOf(h.dirs)
	var seen os.FileInfo
	for wait.For(ctx, 200*time.Millisecond) {
		info, err := os.Stat(roster.at(membersFile))
		if err != nil || seen != nil && os.SameFile(seen, info) && seen.ModTime().Equal(info.ModTime()) {
			continue
		}
		seen = info
		members, err := roster.Members()
		if err == nil && !slices.Equal(members, admitted) {
			h.mutex.Lock()
			h.roles, admitted = rolesOf(members), members
			h.mutex.Unlock()
			if h.server != nil {
				err = h.server.admit(members)
			}
		}
		if err != nil {
			h.notice("the changed credentials cannot be applied: " + err.Error())
		}
	}
}

func (h *hub) nudge() {
	select {
	case h.wake <- struct{}{}:
	default:
	}
}

// chores runs work that may outlast a request, once for all who ask.
type chores struct {
	mutex   sync.Mutex
	running map[string]*chore
}

type chore struct {
	done chan struct{}
	err  error
}

// do gives the work's error, or errNotYet. A failure is kept until someone has heard of it.
func (c *chores) do(key string, work func() error) error {
	c.mutex.Lock()
	current := c.running[key]
	if current == nil {
		if c.running == nil {
			c.running = map[string]*chore{}
		}
		current = &chore{done: make(chan struct{})}
		c.running[key] = current
		go func() {
			current.err = work()
			close(current.done)
		}()
	}
	c.mutex.Unlock()
	select {
	case <-time.After(time.Second):
		return errNotYet
	case <-current.done:
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.running[key] == current {
		delete(c.running, key)
	}
	return current.err
}
