package sandbox_test

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"testing"
	"time"

	"cratequake/images"
	"cratequake/internal/testenv"
	"cratequake/sandbox"
)

func shell(t *testing.T, script string) (*sandbox.Engine, sandbox.Command) {
	t.Helper()
	t.Parallel()
	testenv.Real(t)
	engine := connect(t)
	image, err := images.Ensure(t.Context(), engine, images.Host, func(string) {})
	if err != nil {
		t.Fatal(err)
	}
	return engine, sandbox.Command{
		Image: image.ID, Mounts: image.Mounts, Args: []string{"/bin/sh", "-c", script}, Owner: rand.Text(),
		Limits: sandbox.Limits{Memory: 64 << 20, Processes: 32, CPUs: 1000, Timeout: 2 * time.Minute},
	}
}

func TestExits(t *testing.T) {
	for name, c := range map[string]struct {
		script string
		want   sandbox.Exit
	}{
		"a failure is a value":               {"exit 3", sandbox.Exit{Code: 3}},
		"the root is read-only":              {"touch /usr/x || touch /etc/x", sandbox.Exit{Code: 1}},
		"a limit's status cannot be forged":  {"exit 250", sandbox.Exit{Code: 1}},
		"being killed is not a memory limit": {"kill -9 $$", sandbox.Exit{Code: 137}},
		"a leftover process is not awaited":  {"sleep 600 & exit 0", sandbox.Exit{}},
		"a child can be signalled":           {"sleep 600 & kill $! && wait $!", sandbox.Exit{Code: 143}},
		"the engine adds no secrets":         {`[ -z "$(ls -A /run/secrets)" ]`, sandbox.Exit{}},
		"memory":                             {"head -c 500M /dev/zero | tail", sandbox.Exit{Code: 250, Limit: sandbox.Memory}},
		"processes":                          {"while :; do sleep 600 & done", sandbox.Exit{Code: 251, Limit: sandbox.Processes}},
	} {
		t.Run(name, func(t *testing.T) {
			engine, command := shell(t, c.script)
			if got, err := engine.Run(t.Context(), command); err != nil || got != c.want {
				t.Errorf("got %+v, %v", got, err)
			}
		})
	}
}

func TestTimeLimit(t *testing.T) {
	engine, command := shell(t, "sleep 600")
	command.Limits.Timeout = time.Millisecond
	if got, err := engine.Run(t.Context(), command); err != nil || got != (sandbox.Exit{Code: 137, Limit: sandbox.Time}) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestStreamsStayApart(t *testing.T) {
	engine, command := shell(t, "echo out; echo err >&2; cat")
	var stdout, stderr strings.Builder
	command.Stdout, command.Stderr = &stdout, &stderr
	if _, err := engine.Run(t.Context(), command); err != nil || stdout.String() != "out\n" || stderr.String() != "err\n" {
		t.Errorf("got %q and %q, %v", &stdout, &stderr, err)
	}
}

type cancelling struct{ cancel func() }

func (c cancelling) Write(data []byte) (int, error) {
	c.cancel()
	return len(data), nil
}

func TestCancellingEndsEndlessOutput(t *testing.T) {
	engine, command := shell(t, "yes")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	command.Stdout = cancelling{cancel}
	if _, err := engine.Run(ctx, command); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestMissingMountIsAnError(t *testing.T) {
	engine, command := shell(t, "true")
	command.Mounts = append(command.Mounts, sandbox.Mount{Source: t.TempDir() + "/absent", Target: "/absent"})
	if _, err := engine.Run(t.Context(), command); err == nil {
		t.Error("it ran")
	}
}

func TestCommandWaitsForReady(t *testing.T) {
	engine, command := shell(t, "cat /shared/word")
	shared := t.TempDir()
	if err := sandbox.Grant(shared); err != nil {
		t.Fatal(err)
	}
	var stdout strings.Builder
	command.Stdout, command.Mounts = &stdout, append(command.Mounts, sandbox.Mount{Source: shared, Target: "/shared"})
	command.Ready = func() error {
		// A command that did not wait would have failed by now.
		time.Sleep(500 * time.Millisecond)
		testenv.WriteFiles(t, shared, map[string]string{"word": "go"})
		return nil
	}
	if exit, err := engine.Run(t.Context(), command); err != nil || exit != (sandbox.Exit{}) || stdout.String() != "go" {
		t.Errorf("got %+v, %v and %q", exit, err, &stdout)
	}
	refusal := errors.New("no turn")
	command.Ready = func() error { return refusal }
	if _, err := engine.Run(t.Context(), command); !errors.Is(err, refusal) || stdout.String() != "go" {
		t.Errorf("got %v and %q", err, &stdout)
	}
}
