package sandbox

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// traits are what an engine says of itself that decides whether it is used, and how.
type traits struct {
	id, system, kernel, cgroups   string
	podman, rootless, remapsUsers bool
	appArmor, crun, snap          bool
	limitsSwap, hasProxy          bool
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
	case t.snap && t.appArmor:
		return fmt.Errorf("the engine at %s is Docker's snap, whose AppArmor profile cannot start a container with no-new-privileges; "+
			"builds need that setting, so install Docker with `apt install docker.io` or from docker.com, or use Podman", e.endpoint)
	case t.rootless && t.cgroups == "1":
		return e.cannotLimit("memory", "pids", "cpu")
	case slices.ContainsFunc(t.neededControllers(), t.lacks):
		return e.cannotLimit(t.unlimited...)
	}
	return nil
}

func (t traits) lacks(controller string) bool { return slices.Contains(t.unlimited, controller) }

// limitsCores is false for a rootless engine without the cpu controller, which systemd before 252 does not delegate.
// No verdict depends on that limit.
func (t traits) limitsCores() bool { return !t.rootless || !t.lacks("cpu") }

func (t traits) neededControllers() []string {
	if t.limitsCores() {
		return []string{"memory", "pids", "cpu"}
	}
	return []string{"memory", "pids"}
}

// appArmorDeniesSignals is true where a build could not end its own children. Under no-new-privileges crun stacks Podman's
// profile on its own, which AppArmor 4 brings, and Podman's lets no signal pass between such processes.
func (t traits) appArmorDeniesSignals() bool { return t.podman && t.crun && t.appArmor }

const delegationRemedy = "put `Delegate=cpu memory pids` into the [Service] section " +
	"of `sudo systemctl edit user@.service`, and log in again"

// Warnings names each limit that the engine enforces only in part, and its remedy. Builds run all the same.
func (e *Engine) Warnings() []string {
	var warnings []string
	if !e.traits.limitsCores() {
		warnings = append(warnings, "this rootless engine cannot limit cores, so --cpus sets only cargo's number of jobs; "+delegationRemedy)
	}
	if !e.traits.limitsSwap && e.traits.cgroups == "2" && hasSwap() {
		warnings = append(warnings, "the kernel does not account for swap, so a build can use swap beyond --memory; "+
			"boot with swapaccount=1, or turn swap off")
	}
	return warnings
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
		remedy = "run it under systemd, " + delegationRemedy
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
func (e *Engine) Identity() string { return fmt.Sprint(e, " ", e.traits.id, e.traits.unlimited) }
