package httpclient_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"cratequake/gitrepo"
	"cratequake/internal/fault"
	"cratequake/internal/github"
	"cratequake/internal/httpclient"
	"cratequake/internal/registry"
	"cratequake/internal/registry/cargoconfig"
	"cratequake/internal/report/publish"
	"cratequake/internal/subject"
	"cratequake/internal/testenv"
	"cratequake/internal/toolchain"
)

// The hosts do not exist and their certificate is private, so a request arrives only if both settings apply to it.
var hosts = []string{"dist.invalid", "github.invalid", "registry.invalid", "list.invalid", "git.invalid", "s3.invalid"}

const childVariable = "CRATEQUAKE_TEST_ASK_EVERY_HOST"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// askEveryHost ignores the errors, since every answer is 404.
func askEveryHost(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	_, _ = (&toolchain.Manager{Dir: t.TempDir()}).Current(ctx, "stable")
	_, _ = github.NewClient().LastTryBuild(ctx, must(github.ParsePullRequest("1")), github.Usable{})
	_, _ = registry.New(must(cargoconfig.Load()), t.TempDir()).Resolve(ctx, "demo", "")
	for _, err := range subject.ReadList(ctx, "https://list.invalid/list", nil, subject.ListOptions{}) {
		t.Log(err)
	}
	_, _ = gitrepo.Mirrors{Dir: t.TempDir()}.Pin(ctx, "https://git.invalid/o/r", "")
	testenv.WriteFiles(t, dir, map[string]string{"index.html": "report"})
	_, _ = publish.Publish(ctx, dir, must(publish.ParseDestination("s3://bucket/report")), "index.html")
}

// behindProxy starts a server for hosts, and a proxy that tunnels every connection to it.
func behindProxy(t *testing.T, handler http.HandlerFunc) (proxyURL, authority string) {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	template := &x509.Certificate{DNSNames: hosts, NotAfter: time.Now().Add(24 * time.Hour)}
	certificate := must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}}}
	server.StartTLS()
	t.Cleanup(server.Close)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		near, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		defer near.Close()
		far := must(net.Dial("tcp", server.Listener.Addr().String()))
		defer far.Close()
		fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(near, far) }()
		_, _ = io.Copy(far, near)
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}))
}

// A wrong setting must not be taken for a server's fault, which is retried and which blames the network.
func TestABrokenSettingIsBadInput(t *testing.T) {
	if os.Getenv(childVariable) != "" {
		server := httptest.NewServer(http.NotFoundHandler())
		defer server.Close()
		_, gitErr := gitrepo.Mirrors{Dir: t.TempDir()}.Pin(t.Context(), server.URL+"/o/r", "")
		for _, err := range []error{gitErr, httpclient.New("").Fetch(t.Context(), http.MethodGet, server.URL, nil)} {
			if !fault.IsInput(err) || fault.IsTransient(err) || !strings.HasPrefix(err.Error(), "cannot read the certificates") {
				t.Errorf("got %v", err)
			}
		}
		return
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestABrokenSettingIsBadInput$")
	child.Env = []string{childVariable + "=1", "CARGO_HTTP_CAINFO=" + t.TempDir() + "/missing.pem"}
	if output, err := child.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, output)
	}
}

// The settings are read once, so each case has a process of its own.
func TestProxyAndCertificatesReachEveryUser(t *testing.T) {
	if os.Getenv(childVariable) != "" {
		askEveryHost(t)
		return
	}
	const mirror = "source.crates-io.replace-with = 'mirror'\nsource.mirror.registry = 'sparse+https://registry.invalid/'\n"
	for name, c := range map[string]struct{ config, env string }{
		"cargo's file":        {config: "http.proxy = 'PROXY_URL'\nhttp.cainfo = 'CA_FILE'\n"},
		"cargo's variables":   {env: "CARGO_HTTP_PROXY=PROXY_URL\nCARGO_HTTP_CAINFO=CA_FILE\n"},
		"the usual variables": {env: "HTTPS_PROXY=PROXY_URL\nSSL_CERT_FILE=CA_FILE\n"},
		"curl's variables":    {env: "all_proxy=PROXY_URL\nCURL_CA_BUNDLE=CA_FILE\n"},
	} {
		t.Run(name, func(t *testing.T) {
			var asked sync.Map
			proxy, authority := behindProxy(t, func(w http.ResponseWriter, r *http.Request) {
				asked.Store(r.Host, true)
				http.NotFound(w, r)
			})
			home := t.TempDir()
			fill := strings.NewReplacer("PROXY_URL", proxy, "CA_FILE", home+"/ca.pem").Replace
			testenv.WriteFiles(t, home, map[string]string{"config.toml": mirror + fill(c.config), "ca.pem": authority})
			child := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^TestProxyAndCertificatesReachEveryUser$")
			child.Env = append(strings.Split(fill(c.env), "\n"), childVariable+"=1", "HOME="+home, "CARGO_HOME="+home,
				"RUSTUP_DIST_SERVER=https://dist.invalid", "GITHUB_API_URL=https://github.invalid",
				"AWS_ENDPOINT_URL=https://s3.invalid", "AWS_ACCESS_KEY_ID=id", "AWS_SECRET_ACCESS_KEY=key", "AWS_REGION=here",
				"AWS_EC2_METADATA_DISABLED=true")
			output, err := child.CombinedOutput()
			if err != nil {
				t.Fatalf("%v: %s", err, output)
			}
			for _, host := range hosts {
				if _, ok := asked.Load(host); !ok {
					t.Errorf("no request reached %s", host)
				}
			}
		})
	}
}
