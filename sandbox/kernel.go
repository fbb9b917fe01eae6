package sandbox

import (
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
)

// machineFiles is the root of this machine, whose kernel is also the engine's.
var machineFiles = os.DirFS("/")

// undelegated names the cgroup v2 controllers that systemd keeps from this user. Where it cannot tell, Verify finds out.
func undelegated() []string {
	path := fmt.Sprintf("sys/fs/cgroup/user.slice/user-%d.slice/user@%[1]d.service/cgroup.controllers", os.Geteuid())
	text, err := fs.ReadFile(machineFiles, path)
	if err != nil {
		return nil
	}
	delegated := strings.Fields(string(text))
	return slices.DeleteFunc([]string{"cpu", "memory", "pids"}, func(name string) bool { return slices.Contains(delegated, name) })
}

// accountsSwap looks at the groups below the root of cgroup v2, since the root has no limits.
func accountsSwap() bool {
	memory, _ := fs.Glob(machineFiles, "sys/fs/cgroup/*/memory.max")
	swap, _ := fs.Glob(machineFiles, "sys/fs/cgroup/*/memory.swap.max")
	return len(swap) > 0 || len(memory) == 0
}

func hasSwap() bool {
	table, _ := fs.ReadFile(machineFiles, "proc/swaps")
	// The first line is the heading.
	return strings.Count(string(table), "\n") > 1
}
