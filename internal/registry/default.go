package registry

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"cratequake/internal/fault"
	"cratequake/internal/files/atomicfile"
	"cratequake/internal/home/caller"
)

const probeManifest = `[package]
name = "probe"
version = "0.0.0"

[lib]
path = "lib.rs"

[dependencies]
anything = "1"

[workspace]
`

// findDefaultIndex returns the index that cargo uses when nothing is configured. Only cargo knows it.
func (c *Client) findDefaultIndex(ctx context.Context) (string, error) {
	note := filepath.Join(c.cacheDir, "default-index")
	if index, err := os.ReadFile(note); err == nil && strings.HasPrefix(string(index), sparsePrefix) {
		return string(index), nil
	}
	var problem error
	for _, cargo := range []string{c.Cargo, "cargo"} {
		if cargo == "" {
			continue
		}
		index, err := AskCargo(ctx, cargo)
		if err == nil {
			return index, keep(note, atomicfile.Bytes([]byte(index)))
		}
		if problem == nil {
			problem = err
		}
	}
	if ctx.Err() != nil {
		return "", ctx.Err()
	}
	return "", fault.Transient(fmt.Errorf("cannot get the registry's address from cargo (%w); put cargo 1.68 or later on PATH", problem))
}

// AskCargo has cargo look for a dependency through a proxy of ours, which notes the server and lets nothing through.
// No command prints the address, and this way needs no network.
func AskCargo(ctx context.Context, cargo string) (string, error) {
	if caller.Remote != nil && cargo == "cargo" {
		return caller.Remote.DefaultIndex(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	cargo, err := exec.LookPath(cargo)
	if err != nil {
		return "", err
	}
	if cargo, err = filepath.Abs(cargo); err != nil {
		return "", err
	}
	dir, remove, err := atomicfile.TemporaryFolder(os.TempDir())
	if err != nil {
		return "", err
	}
	defer remove()
	manifest := filepath.Join(dir, "Cargo.toml")
	if err := os.WriteFile(manifest, []byte(probeManifest), 0o600); err != nil {
		return "", err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	servers := make(chan string, 1)
	proxy := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodConnect {
			select {
			case servers <- strings.TrimSuffix(r.Host, ":443"):
			default:
			}
		}
		w.WriteHeader(http.StatusForbidden)
	})}
	go func() { _ = proxy.Serve(listener) }()
	defer proxy.Close()

	cmd := exec.CommandContext(ctx, cargo, "generate-lockfile", "--manifest-path", manifest)
	// Cargo and rustup obey files in the current folder and its parents, and others can write to the temporary one's.
	cmd.Dir, cmd.WaitDelay = "/", time.Second
	cmd.Env = []string{
		"CARGO_HOME=" + dir, "CARGO_HTTP_PROXY=http://" + listener.Addr().String(), "CARGO_NET_RETRY=0",
		"CARGO_REGISTRIES_CRATES_IO_PROTOCOL=sparse", "RUSTUP_AUTO_INSTALL=0",
		"PATH=" + filepath.Dir(cargo) + ":" + os.Getenv("PATH"),
	}
	for _, key := range []string{"HOME", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN"} {
		if value := os.Getenv(key); value != "" {
			cmd.Env = append(cmd.Env, key+"="+value)
		}
	}
	output, _ := cmd.CombinedOutput() // It always fails, because the proxy refuses.
	select {
	case server := <-servers:
		// Before 1.68 cargo goes to a git index instead, and leaves its clone behind.
		if clones, _ := filepath.Glob(filepath.Join(dir, "registry", "index", "*", ".git")); len(clones) > 0 {
			return "", errors.New(cargo + " knows no sparse index")
		}
		return sparsePrefix + "https://" + server + "/", nil
	default:
		firstLine, _, _ := strings.Cut(strings.TrimSpace(string(output)), "\n")
		return "", fmt.Errorf("%s asked for no server and said %q", cargo, firstLine)
	}
}
