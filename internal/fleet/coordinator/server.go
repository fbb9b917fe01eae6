package coordinator

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"golang.org/x/time/rate"

	"cratequake/internal/fault"
	"cratequake/internal/files/disk"
	"cratequake/internal/fleet/wire"
	"cratequake/internal/home"
)

// embedded is the coordinator's own NATS server. It is configured by the same text as an external one.
type embedded struct {
	configFile, queueDir, settings string
	secure                         bool
	log                            *slog.Logger

	// mutex guards what a repair changes. A restart keeps the address, and emptied is set until it has succeeded.
	mutex   sync.Mutex
	server  *server.Server
	address *net.TCPAddr
	emptied bool
}

// listenSettings is the part of the configuration that says where and how the server listens.
func listenSettings(listen string, forceTLS bool, roster wire.Roster) (settings string, secure bool, err error) {
	host, portText, err := net.SplitHostPort(listen)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if err != nil || portErr != nil {
		return "", false, fault.Input("--listen cannot be %q; use HOST:PORT, such as 0.0.0.0:4222", listen)
	}
	if portText = strconv.Itoa(int(port)); port == 0 {
		portText = strconv.Itoa(server.RANDOM_PORT)
	}
	settings = fmt.Sprintf("host: %q\nport: %s\n", host, portText)
	if secure = forceTLS || !wire.IsLoopback(host); secure {
		settings += fmt.Sprintf("tls {cert_file: %s, key_file: %s, timeout: 10}\n", quoted(roster.Path(wire.CertificateFile)), quoted(roster.Path(wire.PrivateKeyFile)))
	}
	return settings, secure, nil
}

var unquotable = regexp.MustCompile(`[\x00-\x1f"\\]`)

// quoted escapes bytes, since the server's parser knows no \u.
func quoted(path string) string {
	return `"` + unquotable.ReplaceAllStringFunc(path, func(b string) string { return fmt.Sprintf(`\x%02x`, b) }) + `"`
}

func startEmbedded(dirs home.Dirs, listen string, forceTLS bool, members []wire.Member, log *slog.Logger) (*embedded, error) {
	e := &embedded{configFile: filepath.Join(wire.Dir(dirs), "nats.conf"), queueDir: filepath.Join(wire.Dir(dirs), "queue"), log: log}
	var err error
	if e.settings, e.secure, err = listenSettings(listen, forceTLS, wire.RosterOf(dirs)); err != nil {
		return nil, err
	}
	// The default limit is a share of the space that is free at the start, and would stay low after room was made.
	e.settings += fmt.Sprintf("jetstream {store_dir: %s, max_file_store: %d}\n", quoted(e.queueDir), int64(1<<50))
	if err := e.writeConfig(members); err != nil {
		return nil, err
	}
	if err := e.start(); err != nil {
		return nil, err
	}
	return e, nil
}

func (e *embedded) start() error {
	options, err := server.ProcessConfigFile(e.configFile)
	if err != nil {
		return err
	}
	options.NoSigs = true
	if e.address != nil {
		options.Port = e.address.Port
	}
	started, err := server.NewServer(options)
	if err != nil {
		return err
	}
	logger := &serverLog{log: e.log, fatal: make(chan string, 1), seldom: rate.Sometimes{Interval: time.Second}}
	started.SetLoggerV2(logger, false, false, false)
	started.Start()
	for !started.ReadyForConnections(100 * time.Millisecond) {
		select {
		case reason := <-logger.fatal:
			started.Shutdown()
			return fault.Input("the queue cannot start (%s); choose another --listen or --home", reason)
		default:
		}
	}
	e.server, e.address = started, started.Addr().(*net.TCPAddr)
	return nil
}

func (e *embedded) stop() {
	e.server.Shutdown()
	e.server.WaitForShutdown()
}

// InProcessConn connects the coordinator to the present server.
func (e *embedded) InProcessConn() (net.Conn, error) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	return e.server.InProcessConn()
}

// repair restarts a server that has failed to write, since that stores nothing more. The queue is removed at once,
// because it may be what fills the disk and the coordinator can fill it again. The restart waits for room.
func (e *embedded) repair() error {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if !e.emptied {
		failure := e.storageFailure()
		if failure == "" {
			return nil
		}
		e.log.Warn("the queue has failed, and is emptied and started again: " + failure)
		if err := errors.Join(e.server.ShutdownJetStream(), os.RemoveAll(e.queueDir)); err != nil {
			return err
		}
		e.emptied = true
	}
	if dir := filepath.Dir(e.queueDir); disk.IsFull(dir) {
		return fmt.Errorf("the queue is stopped, because %w", fullDisk(dir))
	}
	e.stop()
	err := e.start()
	e.emptied = err != nil
	return err
}

// storageFailure leaves out the server's check of its listeners, which a busy machine can fail.
func (e *embedded) storageFailure() string {
	for _, failure := range e.server.Healthz(&server.HealthzOptions{Details: true}).Errors {
		if failure.Type == server.HealthzErrorJetStream || failure.Type == server.HealthzErrorStream {
			return failure.Error
		}
	}
	return ""
}

func (e *embedded) writeConfig(members []wire.Member) error {
	return wire.WriteFile(e.configFile, []byte(e.settings+"authorization {\ntimeout: 10\n"+wire.Authorization(members)+"}\n"))
}

// admit also closes the connections of those who are members no longer.
func (e *embedded) admit(members []wire.Member) error {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if err := e.writeConfig(members); err != nil {
		return err
	}
	return e.server.Reload()
}

func (e *embedded) url() string {
	if e.secure {
		return "tls://" + e.address.String()
	}
	return "nats://" + e.address.String()
}

// serverLog passes on the server's errors, at most one a second, because strangers can cause them.
type serverLog struct {
	log    *slog.Logger
	fatal  chan string
	seldom rate.Sometimes
}

func (*serverLog) Noticef(string, ...any) {}
func (*serverLog) Warnf(string, ...any)   {}
func (*serverLog) Debugf(string, ...any)  {}
func (*serverLog) Tracef(string, ...any)  {}

func (l *serverLog) Errorf(format string, args ...any) {
	l.seldom.Do(func() { l.log.Warn("NATS: " + fmt.Sprintf(format, args...)) })
}

func (l *serverLog) Fatalf(format string, args ...any) {
	select {
	case l.fatal <- fmt.Sprintf(format, args...):
	default:
	}
}
