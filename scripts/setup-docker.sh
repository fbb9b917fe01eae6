#!/usr/bin/env bash
# Uses a Docker engine that answers. With none, and as root on Debian or Ubuntu, installs and starts one.
set -euo pipefail
. "$(dirname "$0")/lib.sh"

engine_answers() { have docker && docker info >/dev/null 2>&1; }

wait_for_engine() {
	for _ in $(seq 120); do
		engine_answers && return
		sleep 0.5
	done
	return 1
}

engine_answers && exit
[ -z "${DOCKER_HOST:-}" ] || die "no Docker engine answers at DOCKER_HOST=$DOCKER_HOST; start it, or unset DOCKER_HOST"
can_install_packages ||
	die "no Docker engine answers; install Docker Engine (https://docs.docker.com/engine/install/), start it and join the docker group"

have dockerd || install_packages docker.io
have docker || install_packages docker-cli
if [ -d /run/systemd/system ] && systemctl start docker && wait_for_engine; then
	say "started the docker service"
	exit
fi

# Builds have no network and fetches share the host's, so the engine needs no bridge and no firewall rules.
engine=$dev_dir/docker
mkdir -p "$engine"
# An engine that was killed leaves these, and their numbers may by now be other processes'.
rm -f "$engine/pid" /run/cratequake-dev-docker/containerd/containerd.pid
setsid dockerd --data-root "$engine/data" --exec-root /run/cratequake-dev-docker --pidfile "$engine/pid" \
	--bridge=none --iptables=false --ip6tables=false --ip-forward=false --ip-masq=false \
	</dev/null >"$engine/log" 2>&1 &
wait_for_engine || die "the Docker engine did not start: $(tail -n 3 "$engine/log")"
say "started a Docker engine; stop it with: kill \$(cat $engine/pid)"
