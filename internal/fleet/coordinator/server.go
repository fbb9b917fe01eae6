package coordinator

import (
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"golang.org/x/time/rate"

	"cratequake/internal/fault"
	"cratequake/internal/fleet/wire"
	"cratequake/internal/home"
)

// embedded is the coordinator's own NATS server. It is configured by the same text as an external one.
type embedded struct {
	*server.Server
	configFile, settings string
	secure               bool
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
	e := &embedded{configFile: filepath.Join(wire.Dir(dirs), "nats.conf")}
	var err error
	if e.settings, e.secure, err = listenSettings(listen, forceTLS, wire.RosterOf(dirs)); err != nil {
		return nil, err
	}
	e.settings += fmt.Sprintf("jetstream {store_dir: %s}\n", quoted(filepath.Join(wire.Dir(dirs), "queue")))
	if err := e.writeConfig(members); err != nil {
		return nil, err
	}
	options, err := server.ProcessConfigFile(e.configFile)
	if err != nil {
		return nil, err
	}
	options.NoSigs = true
	if e.Server, err = server.NewServer(options); err != nil {
		return nil, err
	}
	logger := &serverLog{log: log, fatal: make(chan string, 1), seldom: rate.Sometimes{Interval: time.Second}}
	e.SetLoggerV2(logger, false, false, false)
	e.Start()
	for !e.ReadyForConnections(100 * time.Millisecond) {
		select {
		case reason := <-logger.fatal:
			e.Shutdown()
			return nil, fault.Input("the queue cannot start (%s); choose another --listen or --home", reason)
		default:
		}
	}
	return e, nil
}

func (e *embedded) writeConfig(members []wire.Member) error {
	return wire.WriteFile(e.configFile, []byte(e.settings+"authorization {\ntimeout: 10\n"+wire.Authorization(members)+"}\n"))
}

// admit also closes the connections of those who are members no longer.
func (e *embedded) admit(members []wire.Member) error {
	if err := e.writeConfig(members); err != nil {
		return err
	}
	return e.Reload()
}

func (e *embedded) url() string {
	if e.secure {
		return "tls://" + e.Addr().String()
	}
	return "nats://" + e.Addr().String()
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
