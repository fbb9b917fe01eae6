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
	"sync/atomic"
	"testing"

	"cratequake/internal/testenv"
	"cratequake/results"
)

// interceptEngine puts a TCP listener before the real engine. Its handler may answer a request, or change it and pass it on.
func (w *world) interceptEngine(handle func(answer http.ResponseWriter, request *http.Request, engine http.Handler)) {
	network, address, _ := strings.Cut(cmp.Or(os.Getenv("DOCKER_HOST"), "unix:///var/run/docker.sock"), "://")
	engine := &httputil.ReverseProxy{
		FlushInterval: -1,
		Transport: &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, address)
		}},
		Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", "engine" },
	}
	server := httptest.NewServer(http.HandlerFunc(func(answer http.ResponseWriter, request *http.Request) { handle(answer, request, engine) }))
	w.t.Cleanup(server.Close)
	w.setenv("DOCKER_HOST", "tcp://"+server.Listener.Addr().String())
}

// misfitEngine rewrites each request for a container. So real containers show what those of another kind of engine would.
func (w *world) misfitEngine(pattern, replacement string) {
	wanted := regexp.MustCompile(pattern)
	w.interceptEngine(func(answer http.ResponseWriter, request *http.Request, engine http.Handler) {
		if strings.HasSuffix(request.URL.Path, "/containers/create") {
			body, _ := io.ReadAll(request.Body)
			body = wanted.ReplaceAll(body, []byte(replacement))
			request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		}
		engine.ServeHTTP(answer, request)
	})
}

func TestTheFallbackToHostGivesItsCause(t *testing.T) {
	t.Parallel()
	testenv.Real(t)
	w := newBareWorld(t)
	var builds atomic.Int64
	w.interceptEngine(func(answer http.ResponseWriter, request *http.Request, engine http.Handler) {
		switch path := request.URL.Path; {
		case strings.Contains(path, "/images/cratequake-slim"):
			http.NotFound(answer, request)
		case strings.HasSuffix(path, "/build"):
			builds.Add(1)
			_, _ = io.WriteString(answer, `{"errorDetail": {"message": "toomanyrequests: You have reached your pull rate limit."}}`)
		default:
			engine.ServeHTTP(answer, request)
		}
	})
	for range 2 {
		wantText(t, w.want(0, "doctor").stderr, "using the host image", "slim cannot be built: toomanyrequests")
	}
	if builds.Load() != 1 {
		t.Errorf("slim was tried %d times within an hour", builds.Load())
	}
}

func TestARootlessEngineWithoutTheCPUControllerIsUsed(t *testing.T) {
	t.Parallel()
	testenv.Real(t)
	if os.Geteuid() != 0 {
		t.Skip("another user's containers would be started as root, as on a rootless engine")
	}
	w := newBareWorld(t)
	w.interceptEngine(func(answer http.ResponseWriter, request *http.Request, engine http.Handler) {
		if !strings.HasSuffix(request.URL.Path, "/info") {
			engine.ServeHTTP(answer, request)
			return
		}
		info := httptest.NewRecorder()
		engine.ServeHTTP(info, request)
		// Of two fields with one name, the later counts.
		const changes = `, "SecurityOptions": ["name=rootless"], "CgroupVersion": "2", "CpuCfsQuota": false}`
		_, _ = io.WriteString(answer, strings.TrimSuffix(strings.TrimSpace(info.Body.String()), "}")+changes)
	})
	wantText(t, w.want(0, "doctor", "--image", "host").stdout, "ok    sandbox", "cannot limit cores", "Delegate=cpu")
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
		"has another loopback":    {`"NetworkMode":"host"`, `"NetworkMode":"none"`, "cannot reach cratequake's localhost"},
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
