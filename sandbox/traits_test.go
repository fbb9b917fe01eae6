package sandbox_test

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/sys/unix"

	"cratequake/internal/testenv"
	"cratequake/sandbox"
)

// created is the part of a request for a container that depends on the engine.
type created struct {
	User       string
	HostConfig struct {
		UsernsMode, CgroupnsMode string
		NanoCPUs                 int64
		MemorySwappiness         *int64
		SecurityOpt              []string
		Tmpfs                    map[string]string
	}
}

// playedEngine answers /info with the fields recorded from a real engine in testdata/info, and then the changes.
// Like Docker 29.0, it refuses API versions before its own. It reports a request for a container, and refuses it.
func playedEngine(t *testing.T, recording, changes, api string) (http.Handler, <-chan created) {
	t.Helper()
	var system unix.Utsname
	text, err := os.ReadFile(filepath.Join("testdata", "info", recording+".json"))
	info := map[string]json.RawMessage{}
	if err := cmp.Or(err, unix.Uname(&system)); err != nil {
		t.Fatal(err)
	}
	for _, part := range []string{strings.ReplaceAll(string(text), "@KERNEL@", unix.ByteSliceToString(system.Release[:])), "{" + changes + "}"} {
		if err := json.Unmarshal([]byte(part), &info); err != nil {
			t.Fatal(err)
		}
	}
	requests := make(chan created, 1)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Api-Version", api)
		version, path, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/v"), "/")
		switch {
		case r.URL.Path == "/_ping":
		case version > api || version < min(api, "1.44"):
			http.Error(w, "client version "+version+" is not supported", http.StatusBadRequest)
		case path == "info":
			_ = json.NewEncoder(w).Encode(info)
		case path == "containers/create":
			var request created
			_ = json.NewDecoder(r.Body).Decode(&request)
			requests <- request
			http.Error(w, "only played", http.StatusNotImplemented)
		}
	}), requests
}

func listen(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return "tcp://" + server.Listener.Addr().String()
}

// connecting returns what the engine is called, or why it is refused.
func connecting(t *testing.T) string {
	engine, err := sandbox.Connect(t.Context())
	if err != nil {
		return "refused: " + err.Error()
	}
	defer func() { _ = engine.Close() }()
	return engine.String()
}

func wantParts(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from %q", part, text)
		}
	}
}

const (
	cgroupV2  = `"CgroupVersion": "2", "CgroupDriver": "systemd"`
	appArmor  = `"SecurityOptions": ["name=apparmor"]`
	snap      = `"DockerRootDir": "/var/snap/docker/common/var-lib-docker"`
	delegated = cgroupV2 + `, "MemoryLimit": true, "PidsLimit": true`
)

func TestEnginesThatAreRefused(t *testing.T) {
	for name, c := range map[string]struct {
		recording, changes string
		want               []string
	}{
		"rootless on cgroup v1":        {"rootless-cgroup-v1", "", []string{"cannot enforce limits", "needs cgroup v2"}},
		"rootless Podman on cgroup v1": {"podman", `"SecurityOptions": ["name=rootless"]`, []string{"needs cgroup v2"}},
		"rootless without systemd":     {"rootless-cgroup-v1", `"CgroupVersion": "2"`, []string{"(cpu, memory, pids)", "under systemd"}},
		"root without cpu":             {"docker", `"CpuCfsQuota": false`, []string{"(cpu)", "enable those cgroup controllers"}},
		"the snap":                     {"docker", appArmor + "," + snap, []string{"snap", "apt install"}},
		"no memory controller":         {"docker", `"MemoryLimit": false`, []string{"(memory)", "enable those cgroup controllers"}},
		"Docker Desktop":               {"docker", `"KernelVersion": "6.10.14-linuxkit"`, []string{"another machine or in a virtual one", "linuxkit"}},
		"Windows containers":           {"docker", `"OSType": "windows"`, []string{"runs windows containers"}},
	} {
		t.Run(name, func(t *testing.T) {
			handler, _ := playedEngine(t, c.recording, c.changes, "1.41")
			t.Setenv("DOCKER_HOST", listen(t, handler))
			wantParts(t, connecting(t), append(c.want, "refused: ")...)
		})
	}
}

func TestContainersFitTheEngine(t *testing.T) {
	own, mapped := fmt.Sprintf("%d:%d", os.Geteuid(), os.Getegid()), "0:0"
	if os.Geteuid() == 0 {
		own, mapped = "65534:65534", "65534:65534"
	}
	for name, c := range map[string]struct{ recording, changes, api, called, user, users, cgroups string }{
		"Docker 20.10":    {"docker", "", "1.41", "Docker 20.10", own, "", ""},
		"Docker 29":       {"docker", cgroupV2 + `, "ServerVersion": "29.0.0"`, "1.52", "cgroup v2", own, "", "private"},
		"userns-remap":    {"userns-remap", "", "1.41", "userns-remap", own, "host", ""},
		"rootless":        {"rootless-cgroup-v1", delegated + `, "CpuCfsQuota": true`, "1.47", "rootless", mapped, "", "private"},
		"Podman":          {"podman", "", "1.41", "Podman 4.3.1", own, "", ""},
		"rootless Podman": {"podman", cgroupV2 + `, "SecurityOptions": ["name=rootless"], "CpuCfsQuota": false`, "1.41", "rootless", mapped, "", "private"},
	} {
		t.Run(name, func(t *testing.T) {
			handler, requests := playedEngine(t, c.recording, c.changes, c.api)
			t.Setenv("DOCKER_HOST", listen(t, handler))
			sandbox.PlayMachine(t, fstest.MapFS{})
			engine := connect(t)
			wantParts(t, engine.String(), c.called)
			if _, err := engine.Run(t.Context(), sandbox.Command{}); err == nil || !strings.Contains(err.Error(), "only played") {
				t.Fatalf("no container was asked for: %v", err)
			}
			if got := <-requests; got.User != c.user || got.HostConfig.UsernsMode != c.users || got.HostConfig.CgroupnsMode != c.cgroups {
				t.Errorf("got %+v", got)
			}
		})
	}
}

func TestWhatAnEngineLacksIsMadeUpForOrNamed(t *testing.T) {
	const (
		rootlessPodman = cgroupV2 + `, "SecurityOptions": ["name=rootless"], "CpuCfsQuota": false, "SwapLimit": false`
		noSwapLimit    = `"SwapLimit": false`
		swapOn         = "Filename Type Size Used Priority\n/swap.img file 4194300 0 -2\n"
	)
	controllers := fmt.Sprintf("sys/fs/cgroup/user.slice/user-%d.slice/user@%[1]d.service/cgroup.controllers", os.Geteuid())
	for name, c := range map[string]struct {
		recording, changes string
		machine            map[string]string
		// want lists what is unusual about the container.
		want, warning string
	}{
		"Docker":                  {recording: "docker", changes: appArmor + `, "DefaultRuntime": "crun"`},
		"a snap without AppArmor": {recording: "docker", changes: snap},
		"Podman with runc":        {recording: "podman", changes: appArmor + `, "DefaultRuntime": "runc"`, want: "no-secrets"},
		"Podman with crun":        {recording: "podman", changes: appArmor + `, "DefaultRuntime": "crun"`, want: "no-secrets unconfined"},
		"rootless without cpu":    {recording: "rootless-cgroup-v1", changes: delegated, want: "all-cores", warning: "Delegate=cpu"},
		"rootless Podman": {
			recording: "podman", changes: rootlessPodman, want: "no-secrets",
			machine: map[string]string{
				controllers: "cpu memory pids\n", "proc/swaps": swapOn,
				"sys/fs/cgroup/user.slice/memory.max": "", "sys/fs/cgroup/user.slice/memory.swap.max": "",
			},
		},
		"rootless Podman without cpu": {
			recording: "podman", changes: rootlessPodman, machine: map[string]string{controllers: "cpuset memory pids\n"},
			want: "all-cores no-secrets", warning: "Delegate=cpu",
		},
		"unlimited swap on cgroup v1": {recording: "docker", changes: noSwapLimit, want: "no-swapping"},
		"no swap to limit":            {recording: "docker", changes: cgroupV2 + "," + noSwapLimit},
		"unlimited swap on cgroup v2": {
			recording: "docker", changes: cgroupV2 + "," + noSwapLimit, machine: map[string]string{"proc/swaps": swapOn}, warning: "swapaccount=1",
		},
		"unlimited swap under Podman": {
			recording: "podman", changes: cgroupV2, machine: map[string]string{"proc/swaps": swapOn, "sys/fs/cgroup/user.slice/memory.max": ""},
			want: "no-secrets", warning: "swapaccount=1",
		},
	} {
		t.Run(name, func(t *testing.T) {
			root := t.TempDir()
			testenv.WriteFiles(t, root, c.machine)
			sandbox.PlayMachine(t, os.DirFS(root))
			handler, requests := playedEngine(t, c.recording, c.changes, "1.41")
			t.Setenv("DOCKER_HOST", listen(t, handler))
			engine := connect(t)
			if got := strings.Join(engine.Warnings(), "\n"); (got == "") != (c.warning == "") || !strings.Contains(got, c.warning) {
				t.Errorf("the warnings are %q", got)
			}
			_, _ = engine.Run(t.Context(), sandbox.Command{Limits: sandbox.Limits{CPUs: 1}})
			config := (<-requests).HostConfig
			for word, has := range map[string]bool{
				"all-cores": config.NanoCPUs == 0, "no-secrets": config.Tmpfs["/run/secrets"] != "",
				"unconfined":  slices.Contains(config.SecurityOpt, "apparmor=unconfined"),
				"no-swapping": config.MemorySwappiness != nil && *config.MemorySwappiness == 0,
			} {
				if has != strings.Contains(c.want, word) {
					t.Errorf("%s is %v in %+v", word, has, config)
				}
			}
		})
	}
}

func TestAddresses(t *testing.T) {
	handler, _ := playedEngine(t, "docker", "", "1.52")
	plain, secure := listen(t, handler), httptest.NewUnstartedServer(handler)
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	t.Cleanup(secure.Close)
	dir := t.TempDir()
	files := map[string]string{"config.json": `{"currentContext": "chosen"}`}
	for name, host := range map[string]string{"chosen": plain, "far": "ssh://me@127.0.0.1", "secure": "tcp://" + secure.Listener.Addr().String()} {
		files[fmt.Sprintf("contexts/meta/%x/meta.json", sha256.Sum256([]byte(name)))] = fmt.Sprintf(`{"Name":%q,"Endpoints":{"docker":{"Host":%q}}}`, name, host)
	}
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})
	files[fmt.Sprintf("contexts/tls/%x/docker/ca.pem", sha256.Sum256([]byte("secure")))] = string(authority)
	testenv.WriteFiles(t, dir, files)
	socket, err := net.Listen("unix", filepath.Join(dir, "docker.sock"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = socket.Close() })

	nowhere := "DOCKER_HOST=unix://" + dir + "/none"
	for name, c := range map[string]struct{ env, want []string }{
		"the current context":  {nil, []string{"Docker 20.10", plain, `context "chosen"`}},
		"a context with TLS":   {[]string{"DOCKER_CONTEXT=secure"}, []string{"Docker 20.10", `context "secure"`}},
		"a context over ssh":   {[]string{"DOCKER_CONTEXT=far"}, []string{"refused", `context "far"`, "over ssh"}},
		"a missing context":    {[]string{"DOCKER_CONTEXT=gone"}, []string{"refused", "docker context use"}},
		"DOCKER_HOST is first": {[]string{"DOCKER_CONTEXT=chosen", nowhere}, []string{"refused", "/none; start Docker"}},
		"a rootless socket":    {[]string{nowhere, "XDG_RUNTIME_DIR=" + dir}, []string{"set DOCKER_HOST=unix://" + dir + "/docker.sock"}},
		"a bare path":          {[]string{"DOCKER_HOST=" + dir}, []string{"refused", "unix:///PATH"}},
		"a pinned API version": {[]string{"DOCKER_API_VERSION=1.41"}, []string{"refused", "1.41 is not supported", "DOCKER_API_VERSION"}},
	} {
		t.Run(name, func(t *testing.T) {
			for _, setting := range append([]string{"DOCKER_HOST=", "DOCKER_CONTEXT=", "XDG_RUNTIME_DIR=", "DOCKER_CONFIG=" + dir}, c.env...) {
				variable, value, _ := strings.Cut(setting, "=")
				t.Setenv(variable, value)
			}
			wantParts(t, connecting(t), c.want...)
		})
	}
}
