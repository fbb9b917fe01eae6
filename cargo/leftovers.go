package cargo

import (
	"slices"

	"cratequake/sandbox"
)

// Cargo reads the output of a build script, or of rustc, until every process that has inherited it closes it. So a server
// that a script or a macro has started and left keeps cargo waiting for ever.

// endedLeftovers is the line by which leftoverWatch says that it has ended such processes.
const endedLeftovers = "cratequake: stopped a process that a build script or a macro left running, since it kept cargo waiting"

// leftoverWatch runs its arguments. Beside them it looks every two seconds for a child of cargo that has ended and that cargo
// has not collected. When it has seen one five times with nothing at work, it ends the orphans that write to cargo's pipes.
// So a process that is busy, or that ends within ten seconds, is waited for as plain cargo does.
const leftoverWatch = `
state_of() {
	read -r line <"$1/stat" || return 1
	line=${line##*) }
	state=${line%% *} line=${line#* }
	parent=${line%% *}
}
find_waiting_cargo() {
	for process in /proc/[0-9]*; do
		state_of "$process" && [ "$state" = Z ] && read -r name <"/proc/$parent/comm" && [ "$name" = cargo ] && cargo=/proc/$parent && return
	done
	return 1
}
all_idle() {
	for thread in /proc/[0-9]*/task/*; do
		state_of "$thread" && ! [ "$thread" -ef "/proc/self/task/${thread##*/}" ] && case $state in R | D) return 1 ;; esac
	done
	return 0
}
end_orphans() {
	for process in /proc/[0-9]*; do
		state_of "$process" && [ "$parent" = 1 ] || continue
		for pipe in "$cargo"/fd/*; do
			[ -p "$pipe" ] && ! [ "$pipe" -ef "$cargo/fd/1" ] && ! [ "$pipe" -ef "$cargo/fd/2" ] || continue
			if [ "$pipe" -ef "$process/fd/1" ] || [ "$pipe" -ef "$process/fd/2" ]; then
				echo '` + endedLeftovers + `'
				kill -9 "${process#/proc/}"
				break
			fi
		done
	done
}
watch() {
	looks=0
	while /bin/sleep 2; do
		if ! find_waiting_cargo; then
			looks=0
		elif all_idle && [ $((looks += 1)) -ge 5 ]; then
			end_orphans
		fi
	done
}
(watch >&2 2>/dev/null &)
exec "$@"`

func withLeftoverWatch(command sandbox.Command) sandbox.Command {
	command.Args = slices.Concat([]string{"/bin/sh", "-c", leftoverWatch, "build"}, command.Args)
	return command
}

// notingLeftovers takes the watch's line out of cargo's output.
func (b *builder) notingLeftovers(read func(string)) func(string) {
	return func(line string) {
		if line == endedLeftovers {
			b.report.EndedProcesses = true
		} else {
			read(line)
		}
	}
}
