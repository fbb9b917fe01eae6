package cargo

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"cratequake/internal/buildlog/logcap"
	"cratequake/internal/fault"
	"cratequake/internal/text/shell"
	"cratequake/sandbox"
)

// Preflight checks that toolchains run in the image and accept their flags. One that did not would fail every
// subject on its side, and each would look like a regression.
func (r *Runner) Preflight(ctx context.Context, mode Mode, toolchains ...Toolchain) error {
	mounts, script := slices.Clone(r.Image.Mounts), "set -e\n"
	for i, toolchain := range toolchains {
		dir := fmt.Sprintf("%s-%d", rustPath, i)
		mounts = append(mounts, sandbox.Mount{Source: toolchain.Dir, Target: dir})
		lines := [][]string{
			slices.Concat([]string{dir + "/bin/rustc", "--print=cfg"}, toolchain.RustFlags),
			// Cargo reads the flags before --help, and then does nothing.
			slices.Concat([]string{dir + "/bin/cargo", mode.subcommand()}, toolchain.ownCargoFlags(), []string{"--help"}),
		}
		if len(toolchain.RustdocFlags) > 0 {
			lines = append(lines, slices.Concat([]string{dir + "/bin/rustdoc"}, toolchain.RustdocFlags, []string{"--version"}))
		}
		for _, line := range lines {
			script += shell.Line(line...) + "\n"
		}
	}
	complaints := logcap.New(longestMessage)
	stderr := &logcap.Splitter{Longest: longestMessage, Line: func(line string) { complaints.Add(line, true, false) }}
	exit, err := r.Engine.Run(ctx, sandbox.Command{
		Image: r.Image.ID, Args: []string{"/bin/sh", "-c", script}, Env: []string{"PATH=" + systemPath, "HOME=/tmp"}, Mounts: mounts,
		Limits: sandbox.Limits{Memory: fetchLimits.Memory, Processes: fetchLimits.Processes, Timeout: 2 * time.Minute},
		Owner:  r.Owner, Stderr: stderr,
	})
	if err != nil {
		return fmt.Errorf("%w; the engine must run on this machine, and the image %s must have /bin/sh", err, r.Image.Name)
	}
	if exit.Code != 0 {
		complaint, _, _ := strings.Cut(complaints.String(), "\n")
		return fault.Input("a toolchain does not run in the image %s: %s; correct its flags, or choose another --image", r.Image.Name, complaint)
	}
	return nil
}
