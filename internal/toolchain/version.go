package toolchain

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"

	"cratequake/internal/text/redact"
)

// version is what rustc or cargo says about itself.
type version struct {
	Line    string `json:"line"`
	Release string `json:"release"`
	Host    string `json:"host"`
	// Verbose is all of it.
	Verbose string `json:"verbose,omitempty"`
}

// Long enough to load LLVM from a cold disk on a busy machine.
const versionTimeout = time.Minute

// runOnHost runs one of a toolchain's programs with a flag that makes it print its version.
func runOnHost(ctx context.Context, program, flag string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, versionTimeout)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, flag)
	// Builds get none of the user's environment either, so LD_LIBRARY_PATH must not help here.
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=/nonexistent"}
	cmd.Dir, cmd.Stderr, cmd.WaitDelay = "/", &stderr, time.Second
	out, err := cmd.Output()
	if ctx.Err() != nil {
		return nil, fmt.Errorf("%s %s: %w", program, flag, ctx.Err())
	}
	if err != nil {
		return nil, fmt.Errorf("%s does not run: %w %.300s", program, err, redact.Line(stderr.String()))
	}
	return out, nil
}

func askVersion(ctx context.Context, program string) (version, error) {
	out, err := runOnHost(ctx, program, "-vV")
	if err != nil {
		return version{}, err
	}
	lines := strings.Split(string(out), "\n")
	found := version{Line: redact.Line(lines[0]), Verbose: redact.Terminal(strings.TrimSpace(string(out)))}
	for _, line := range lines {
		switch key, value, _ := strings.Cut(redact.Line(line), ": "); key {
		case "release":
			found.Release = value
		case "host":
			found.Host = value
		}
	}
	if _, err := semver.NewVersion(found.Release); err != nil {
		return version{}, fmt.Errorf("%s -vV names no release", program)
	}
	return found, nil
}

// number orders releases; askVersion has made sure that there is one.
func (v version) number() *semver.Version { return semver.MustParse(v.Release) }

// channel is stable, beta, nightly or dev.
func (v version) channel() string {
	_, rest, found := strings.Cut(v.Release, "-")
	if !found {
		return "stable"
	}
	channel, _, _ := strings.Cut(rest, ".")
	return channel
}

// rustArchitectures has those that Go names otherwise.
var rustArchitectures = map[string]string{"amd64": "x86_64", "arm64": "aarch64", "ppc64le": "powerpc64le", "riscv64": "riscv64gc"}

// HostTriple is the target for which toolchains are downloaded on this machine.
func HostTriple() string {
	return cmp.Or(rustArchitectures[runtime.GOARCH], runtime.GOARCH) + "-unknown-linux-gnu"
}
