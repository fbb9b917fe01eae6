package sandbox_test

import (
	"context"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"cratequake/sandbox"
)

func connect(t *testing.T) *sandbox.Engine {
	t.Helper()
	engine, err := sandbox.Connect(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = engine.Close() })
	return engine
}

// stallingEngine plays a container that ends with status 3, and is still shown as running when first asked.
// It never answers a request that matches stalls, which may also name "output", "progress" or "exit".
func stallingEngine(t *testing.T, stalls string) *sandbox.Engine {
	describes, _ := playedEngine(t, "docker", "", "1.41")
	stall := func(what string) {
		if regexp.MustCompile(stalls).MatchString(what) {
			<-t.Context().Done()
		}
	}
	var inspections atomic.Int64
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	t.Setenv("DOCKER_HOST", listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		path := strings.TrimPrefix(r.URL.Path, "/v1.41")
		stall(r.Method + " " + path)
		switch path {
		case "/_ping", "/info":
			describes.ServeHTTP(w, r)
		case "/containers/create":
			_, _ = io.WriteString(w, `{"Id": "one"}`)
		case "/containers/one/attach":
			connection, input, _ := http.NewResponseController(w).Hijack()
			defer connection.Close()
			_, _ = io.WriteString(connection, "HTTP/1.1 101 UPGRADED\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n\r\n")
			_, _ = input.ReadByte()
			stall("output")
		case "/containers/one/json":
			if inspections.Add(1) == 1 || stalls == "exit" {
				_, _ = io.WriteString(w, `{"State": {"Running": true}}`)
			} else {
				_, _ = io.WriteString(w, `{"State": {"ExitCode": 3}}`)
			}
		case "/images/create", "/build":
			_, _ = io.WriteString(w, `{"status": "working"}`)
			_ = http.NewResponseController(w).Flush()
			stall("progress")
		}
	})))
	return connect(t)
}

func TestALostAnswerToWaitChangesNothing(t *testing.T) {
	got, err := stallingEngine(t, "/wait").Run(t.Context(), sandbox.Command{})
	if err != nil || got != (sandbox.Exit{Code: 3}) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestNoWaitOnTheEngineIsUnbounded(t *testing.T) {
	type call func(context.Context, *sandbox.Engine) error
	run := func(ctx context.Context, e *sandbox.Engine) error {
		_, err := e.Run(ctx, sandbox.Command{Limits: sandbox.Limits{Timeout: time.Millisecond}})
		return err
	}
	inspect := func(ctx context.Context, e *sandbox.Engine) error {
		_, err := e.ImageID(ctx, "a")
		return err
	}
	pull := func(ctx context.Context, e *sandbox.Engine) error { return e.PullImage(ctx, "a") }
	build := func(ctx context.Context, e *sandbox.Engine) error { return e.BuildImage(ctx, "a", http.NoBody) }
	for name, c := range map[string]struct {
		stalls string
		call   call
	}{
		"create": {"/containers/create", run}, "attach": {"/attach", run}, "start": {"/start", run},
		"output": {"output", run}, "kill": {"output|/kill", run}, "state": {"/one/json", run}, "exit": {"exit", run},
		"remove": {"DELETE", run}, "image": {"/images/a/json", inspect},
		"pull": {"/images/create", pull}, "half a pull": {"progress", pull}, "build": {"/build", build}, "half a build": {"progress", build},
		"import":       {"progress", func(ctx context.Context, e *sandbox.Engine) error { return e.ImportImage(ctx, "a", http.NoBody) }},
		"list":         {"/containers/json", func(ctx context.Context, e *sandbox.Engine) error { return e.RemoveOwned(ctx, "a") }},
		"remove image": {"DELETE", func(ctx context.Context, e *sandbox.Engine) error { return e.RemoveImage(ctx, "a") }},
	} {
		t.Run(name, func(t *testing.T) {
			engine := stallingEngine(t, c.stalls)
			sandbox.SetPatience(t, 30*time.Millisecond)
			if err := c.call(t.Context(), engine); err == nil || !strings.Contains(err.Error(), "the engine did not answer") {
				t.Errorf("got %v", err)
			}
		})
	}
}
