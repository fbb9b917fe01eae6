package wire

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"

	"cratequake/internal/fault"
	"cratequake/internal/home"
	"cratequake/internal/wait"
)

const (
	// DefaultAddress is where a coordinator listens unless told otherwise.
	DefaultAddress = "127.0.0.1:4222"
	// DefaultLease is how long a silent worker keeps a job.
	DefaultLease = 30 * time.Second
)

// Access says how to reach a fleet.
type Access struct {
	// URL names one server, or several with commas between.
	URL string
	// Credentials is a file that `fleet add` wrote. On loopback the home's own serve without one.
	Credentials string
	// CA is a file of certificates to trust instead of the coordinator's own.
	CA  string
	Log *slog.Logger
}

// Link is a connection to a fleet. It reconnects for as long as its credentials are accepted.
type Link struct {
	Conn        *nats.Conn
	JetStream   jetstream.JetStream
	Credentials Credentials
	Dirs        home.Dirs
	Log         *slog.Logger
	lease       atomic.Int64
	// inOutage is set from the warning about an outage to its end.
	inOutage atomic.Bool
}

// IsLoopback tells whether a host is this machine.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}

// readURL tells whether all the servers are on loopback, and whether TLS is to be used.
func readURL(text string) (local, secure bool, err error) {
	local = true
	for server := range strings.SplitSeq(text, ",") {
		if server = strings.TrimSpace(server); !strings.Contains(server, "://") {
			server = "nats://" + server
		}
		parsed, err := url.Parse(server)
		if err != nil || parsed.Hostname() == "" || parsed.Scheme != "nats" && parsed.Scheme != "tls" || parsed.User != nil {
			return false, false, fault.Input("%q is not a fleet address; use nats://%s, or tls://HOST:PORT with --credentials FILE",
				server, DefaultAddress)
		}
		local = local && IsLoopback(parsed.Hostname())
		secure = secure || parsed.Scheme == "tls"
	}
	return local, secure || !local, nil
}

// Dial connects in a role. While no server answers its error is a fault.Transient.
func Dial(dirs home.Dirs, access Access, role Role) (*Link, error) {
	local, _, err := readURL(access.URL)
	if err != nil {
		return nil, err
	}
	var credentials Credentials
	switch {
	case access.Credentials != "":
		credentials, err = ReadCredentials(access.Credentials)
	case local:
		credentials, err = RosterOf(dirs).Own(role)
	default:
		err = fault.Input("a fleet that is not on localhost needs --credentials FILE; "+
			"make it on the coordinator with `cratequake fleet add NAME --role %s`",
			role)
	}
	if err != nil {
		return nil, err
	}
	if credentials.Role != role {
		return nil, fault.Input("the credentials of %s are for a %s; make some for a %s with `cratequake fleet add NAME --role %[3]s`",
			credentials.Name, credentials.Role, role)
	}
	// A script may come here just after starting the coordinator, or before that has read the new credentials.
	for deadline := time.Now().Add(2 * time.Second); ; time.Sleep(250 * time.Millisecond) {
		link, err := Connect(dirs, access, credentials)
		if early := fault.IsTransient(err) || errors.As(err, new(RefusedError)); !early || time.Now().After(deadline) {
			return link, err
		}
	}
}

// Connect makes one attempt to connect with the given credentials.
func Connect(dirs home.Dirs, access Access, credentials Credentials, more ...nats.Option) (*Link, error) {
	_, secure, err := readURL(access.URL)
	if err != nil {
		return nil, err
	}
	trust, err := trustOf(access, credentials)
	if err != nil {
		return nil, err
	}
	key, err := nkeys.FromSeed([]byte(credentials.Seed))
	if err != nil {
		return nil, fault.Input("the credentials of %s are damaged (%w); make new ones with `cratequake fleet add`", credentials.Name, err)
	}
	public, _ := key.PublicKey()
	l := &Link{Credentials: credentials, Dirs: dirs, Log: access.Log}
	l.SetLease(DefaultLease)
	options := []nats.Option{
		nats.Name(credentials.Name), nats.Nkey(public, key.Sign), nats.CustomInboxPrefix(InboxOf(credentials.Name)),
		nats.MaxReconnects(-1), nats.ReconnectWait(500 * time.Millisecond), nats.Timeout(10 * time.Second), nats.PingInterval(10 * time.Second),
		// Nothing is buffered during an outage, because every request is repeated anyway.
		nats.ReconnectBufSize(-1),
		// Each request has an inbox, and the default length would cost it half a megabyte.
		nats.SyncQueueLen(2 * maxParts),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			// The caller of a forbidden operation sees only a time-out.
			if errors.Is(err, nats.ErrPermissionViolation) {
				l.Log.Warn(err.Error())
			}
		}),
	}
	if !secure {
		// A server on loopback may name others that are not.
		l.Conn, err = nats.Connect(access.URL, slices.Concat(options, more, []nats.Option{nats.IgnoreDiscoveredServers()})...)
		// One that listens beyond loopback too requires TLS there as well.
		secure = errors.As(err, new(*tls.CertificateVerificationError))
	}
	if secure {
		l.Conn, err = nats.Connect(access.URL, slices.Concat(options, more, []nats.Option{nats.Secure(trust)})...)
	}
	if err != nil {
		return nil, explainDialing(err, access.URL, credentials)
	}
	l.JetStream, err = jetstream.New(l.Conn)
	return l, err
}

func trustOf(access Access, credentials Credentials) (*tls.Config, error) {
	trust := &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: x509.NewCertPool()}
	if access.CA == "" {
		trust.ServerName = coordinatorHost
		trust.RootCAs.AppendCertsFromPEM([]byte(credentials.Certificate))
		return trust, nil
	}
	if text, err := os.ReadFile(access.CA); err != nil || !trust.RootCAs.AppendCertsFromPEM(text) {
		return nil, fault.Input("%s holds no readable certificate; give --ca a PEM file", access.CA)
	}
	return trust, nil
}

func explainDialing(err error, address string, credentials Credentials) error {
	switch {
	case errors.Is(err, nats.ErrAuthorization) || strings.Contains(strings.ToLower(err.Error()), "authorization violation"):
		return Refusal(credentials.Name)
	case errors.Is(err, nats.ErrSecureConnWanted):
		return fault.Input("%s does not use TLS, which every address except localhost needs; turn it on there", address)
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return fault.Input("%s is not the coordinator that made these credentials (%w); for a cluster of your own, name its authority with --ca",
			address, err)
	default:
		return fault.Transient(fmt.Errorf("no fleet answers at %s (%w); start `cratequake serve`, or check the address", address, err))
	}
}

// RefusedError says that the fleet does not accept some credentials.
type RefusedError struct{ credentials string }

func (e RefusedError) Error() string {
	return "the fleet refuses the credentials of " + e.credentials + ", as unknown or revoked"
}

// Refusal is a RefusedError with its remedy.
func Refusal(credentials string) error {
	return fault.Input("%w; make some on the coordinator with `cratequake fleet add`, and pass --credentials FILE", RefusedError{credentials})
}

// Close ends the connection.
func (l *Link) Close() { l.Conn.Close() }

// SetLease notes the lease that the coordinator announced.
func (l *Link) SetLease(lease time.Duration) { l.lease.Store(int64(lease)) }

// Lease is how long a silent worker keeps a job. All the intervals of a member follow from it.
func (l *Link) Lease() time.Duration { return time.Duration(l.lease.Load()) }

// ReplyTimeout is how long a reply may take.
func (l *Link) ReplyTimeout() time.Duration {
	return min(max(l.Lease()/2, 3*time.Second), 10*time.Second)
}

// Lost returns an error once the connection has ended for good.
func (l *Link) Lost() error {
	if !l.Conn.IsClosed() {
		return nil
	}
	if err := l.Conn.LastError(); err != nil {
		return explainDialing(err, "its address", l.Credentials)
	}
	return nats.ErrConnectionClosed
}

// Retry repeats work until it succeeds or is refused, and says so once if that takes a while.
func (l *Link) Retry(ctx context.Context, work func() error) error {
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		err := work()
		if err == nil && l.inOutage.CompareAndSwap(true, false) {
			l.Log.Info("the fleet answers again")
		}
		if err == nil || fault.IsInput(err) {
			return err
		}
		if lost := l.Lost(); lost != nil {
			return lost
		}
		if pause == time.Second && !errors.Is(err, ErrBusy) && ctx.Err() == nil && l.inOutage.CompareAndSwap(false, true) {
			l.Log.Warn(err.Error() + "; still trying")
		}
		if !wait.For(ctx, pause) {
			return context.Cause(ctx)
		}
	}
}
