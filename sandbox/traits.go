package sandbox

import (
	"fmt"
	"strings"

	"golang.org/x/sys/unix"
)

// traits are what an engine says of itself that decides whether it is used, and how.
type traits struct {
	id, system, kernel, cgroups   string
	podman, rootless, remapsUsers bool
	// unlimited names the cgroup controllers that the engine lacks.
	unlimited []string
}

// refusal is why an engine cannot be used, as far as can be told without a container.
func (e *Engine) refusal() error {
	switch t := e.traits; {
	case t.system != "linux":
		return fmt.Errorf("the engine at %s runs %s containers; set DOCKER_HOST to a Linux engine on this machine", e.endpoint, t.system)
	case !isThisKernel(t.kernel):
		return e.endpoint.elsewhere("runs on another machine or in a virtual one (its kernel is " + t.kernel + ")")
	case t.rootless && t.cgroups == "1":
		return e.cannotLimit("memory", "pids", "cpu")
	// Podman answers for the cgroup of its own service, which says little about a container's. Verify finds out.
	case len(t.unlimited) > 0 && !t.podman:
		return e.cannotLimit(t.unlimited...)
	}
	return nil
}

func isThisKernel(release string) bool {
	var system unix.Utsname
	if unix.Uname(&system) != nil || release == "" {
		return true
	}
	// Docker writes a release such as 6.12-amd64 as 6.12.0-amd64.
	plain := strings.NewReplacer(".0", "").Replace
	return plain(release) == plain(unix.ByteSliceToString(system.Release[:]))
}

func (e *Engine) cannotLimit(controllers ...string) error {
	remedy := "enable those cgroup controllers, and use the runtime runc or crun"
	switch {
	case e.traits.rootless && e.traits.cgroups == "1":
		remedy = "a rootless engine needs cgroup v2 for that, so boot with systemd.unified_cgroup_hierarchy=1, or use an engine that runs as root"
	case e.traits.rootless:
		remedy = "run it under systemd, put `Delegate=cpu memory pids` into the [Service] section of `sudo systemctl edit user@.service`, and log in again"
	}
	return fmt.Errorf("the engine at %s cannot enforce limits (%s); %s", e.endpoint, strings.Join(controllers, ", "), remedy)
}

// String names the engine, its address and what is special about it.
func (e *Engine) String() string {
	text := "Docker"
	if e.traits.podman {
		text = "Podman"
	}
	text += fmt.Sprintf(" %s at %s, cgroup v%s", e.Version, e.endpoint, e.traits.cgroups)
	switch {
	case e.traits.rootless:
		text += ", rootless"
	case e.traits.remapsUsers:
		text += ", userns-remap (off for builds)"
	}
	return text
}

// Identity differs between engines, and changes when one is set up in a way that calls for Verify again.
func (e *Engine) Identity() string { return e.String() + " " + e.traits.id }
