package cargoconfig

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"

	"cratequake/internal/fault"
)

var proxyVariables = []string{
	"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy", "NO_PROXY", "no_proxy",
}

// Where Debian, Fedora, SUSE and Alpine keep the certificates that they trust.
var systemBundles = []string{
	"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
}

// certificateVariables makes a container trust what this machine trusts, whatever its image holds.
func (c *Config) certificateVariables() map[string]string {
	env := map[string]string{}
	for _, key := range []string{"SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO"} {
		var paths []string
		for _, path := range filepath.SplitList(c.env[key]) {
			if _, err := os.Stat(path); err == nil {
				paths = append(paths, withoutLinks(absolute(path)))
			}
		}
		if len(paths) > 0 {
			env[key] = strings.Join(paths, ":")
		}
	}
	for _, bundle := range systemBundles {
		if _, err := os.Stat(bundle); err == nil && env["SSL_CERT_FILE"] == "" {
			env["SSL_CERT_FILE"] = withoutLinks(bundle)
		}
	}
	return env
}

// Transport reaches servers through the proxy, and with the certificates, that cargo would use.
func (c *Config) Transport(connectTimeout time.Duration) (*http.Transport, error) {
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	variables := c.certificateVariables()
	for _, path := range []string{c.HTTP.CAInfo, c.HTTP.ProxyCAInfo, variables["SSL_CERT_FILE"], variables["CURL_CA_BUNDLE"]} {
		if path == "" {
			continue
		}
		bundle, err := os.ReadFile(path)
		if err != nil {
			return nil, fault.Input("cannot read the certificates that cargo is told to trust (%w); correct http.cainfo", err)
		}
		roots.AppendCertsFromPEM(bundle)
	}
	proxy := c.proxies().ProxyFunc()
	return &http.Transport{
		Proxy:               func(r *http.Request) (*url.URL, error) { return proxy(r.URL) },
		TLSClientConfig:     &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
		DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout: connectTimeout,
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: 16,
		// Without pings, each retry would go down the same dead connection.
		HTTP2:           &http.HTTP2Config{SendPingTimeout: 15 * time.Second},
		IdleConnTimeout: time.Minute,
	}, nil
}

func (c *Config) proxies() *httpproxy.Config {
	either := func(key string) string { return cmp.Or(c.env[key], c.env[strings.ToUpper(key)]) }
	return &httpproxy.Config{
		HTTPSProxy: cmp.Or(c.HTTP.Proxy, either("https_proxy"), either("all_proxy")),
		HTTPProxy:  cmp.Or(c.HTTP.Proxy, either("http_proxy"), either("all_proxy")),
		NoProxy:    either("no_proxy"),
	}
}

// LoopbackServer returns the host and port by which cargo reaches the default registry, a proxy's or a mirror's, if that is on loopback.
func (c *Config) LoopbackServer() string {
	mirror, _ := c.Replacement()
	if c.Offline() || mirror.LocalRegistry != "" || mirror.Directory != "" {
		return ""
	}
	// Without a mirror there is no host for no_proxy to exempt.
	server, err := url.Parse(cmp.Or(strings.TrimPrefix(mirror.Index, "sparse+"), "https://"+defaultName))
	if err != nil {
		return ""
	}
	if proxy, _ := c.proxies().ProxyFunc()(server); proxy != nil {
		server = proxy
	}
	if server.Hostname() == "localhost" || net.ParseIP(server.Hostname()).IsLoopback() {
		return server.Host
	}
	return ""
}

// Timeout is how long a server may stay silent: http.timeout, 30 seconds by default.
func (c *Config) Timeout() time.Duration {
	return time.Duration(cmp.Or(c.number("CARGO_HTTP_TIMEOUT", c.HTTP.Timeout, 30), 30)) * time.Second
}

// Retries is how often a failed request is repeated: net.retry, 3 by default.
func (c *Config) Retries() int { return c.number("CARGO_NET_RETRY", c.Net.Retry, 3) }

// Offline tells whether net.offline forbids using the network.
func (c *Config) Offline() bool {
	if value, set := c.env["CARGO_NET_OFFLINE"]; set {
		return value == "true"
	}
	return c.Net.Offline != nil && *c.Net.Offline
}

func (c *Config) number(variable string, setting *int, fallback int) int {
	if n, err := strconv.Atoi(c.env[variable]); err == nil && n >= 0 {
		return n
	}
	if setting != nil && *setting >= 0 {
		return *setting
	}
	return fallback
}
