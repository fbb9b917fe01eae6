package main

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"regexp"
	"strings"
	"testing"

	"cratequake/results"
)

// misfitEngine puts a TCP listener before the real engine, which rewrites each request for a container.
// So real containers show what those of another kind of engine would.
func (w *world) misfitEngine(pattern, replacement string) {
	network, address, _ := strings.Cut(cmp.Or(os.Getenv("DOCKER_HOST"), "unix:///var/run/docker.sock"), "://")
	wanted := regexp.MustCompile(pattern)
	server := httptest.NewServer(&httputil.ReverseProxy{
		FlushInterval: -1,
		Transport: &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, address)
		}},
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = "http", "engine"
			if strings.HasSuffix(r.In.URL.Path, "/containers/create") {
				body, _ := io.ReadAll(r.In.Body)
				body = wanted.ReplaceAll(body, []byte(replacement))
				r.Out.Body, r.Out.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
			}
		},
	})
	w.t.Cleanup(server.Close)
	w.setenv("DOCKER_HOST", "tcp://"+server.Listener.Addr().String())
}

func TestAnEngineThatDoesNotFitGivesNoVerdict(t *testing.T) {
	t.Parallel()
	shared := newWorld(t)
	shared.setenv("CRATEQUAKE_LAUNCH", "native")
	app := shared.crate("app", fine)
	empty := t.TempDir()
	if err := os.Chmod(empty, 0o755); err != nil {
		t.Fatal(err)
	}
	const scratch = `"Source":"[^"]*/scratch/[^"]*"`
	for name, c := range map[string]struct{ pattern, replacement, says string }{
		"lacks our folders":       {scratch, `"Source":"` + empty + `/absent"`, "must share this machine's files"},
		"has folders of its own":  {scratch, `"Source":"` + empty + `"`, "sees other files"},
		"maps us to a stranger":   {`"User":"[0-9:]+"`, `"User":"54322:54322"`, "cannot write to"},
		"drops the memory limit":  {`"(Memory|MemorySwap)":[0-9]+`, `"$1":0`, "cannot enforce limits (memory)"},
		"drops the process limit": {`"PidsLimit":[0-9]+`, `"PidsLimit":-1`, "cannot enforce limits (pids)"},
		"drops the cpu limit":     {`"NanoCpus":[0-9]+`, `"NanoCpus":0`, "cannot enforce limits (cpu)"},
		"has another loopback":    {`"NetworkMode":"host"`, `"NetworkMode":"none"`, "another loopback"},
	} {
		t.Run(name, func(t *testing.T) {
			w := shared.in(t)
			w.misfitEngine(c.pattern, c.replacement)
			got := w.want(exitBadInput, comparing("check", app, "--json")...)
			if wantText(t, got.stderr, c.says); got.stdout != "" {
				t.Errorf("there is a result: %s", got)
			}
		})
	}
	t.Run("doctor says the same", func(t *testing.T) {
		w := shared.in(t)
		w.misfitEngine(`"PidsLimit":[0-9]+`, `"PidsLimit":-1`)
		wantText(t, w.want(exitUnfinished, "doctor", "--image", "host").stdout, "FAIL  sandbox", "cannot enforce limits (pids)")
	})
	t.Run("TCP alone is no misfit", func(t *testing.T) {
		w := shared.in(t)
		w.misfitEngine("^$", "")
		w.check(results.Unchanged, app)
	})
}
