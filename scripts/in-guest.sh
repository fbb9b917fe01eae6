#!/usr/bin/env bash
# Runs inside the guest of test-guest.sh: starts one engine after another, and runs the tests on each.
set -uo pipefail
exec >/dev/ttyS1 2>&1
cd /mnt/tests || exit
engines='' tests=''
# shellcheck source=/dev/null
. ./settings

runtime=/run/user/1000
as_tester() { setpriv --reuid tester --regid tester --init-groups env HOME=/home/tester XDG_RUNTIME_DIR=$runtime "$@"; }

# log_in starts the user's own systemd, which may use only the cgroup controllers in $delegated.
log_in() {
	mkdir -p /run/systemd/system/user@.service.d
	printf '[Service]\nDelegate=\nDelegate=%s\n' "$delegated" >/run/systemd/system/user@.service.d/delegate.conf
	systemctl daemon-reload && systemctl restart user@1000 && as_tester systemctl --user start dbus
}

# Each start_ function sets the engine's socket, and the command that becomes its user.
start_docker() {
	socket=/run/docker.sock user=(env HOME=/root)
	systemctl start docker
}
start_podman() {
	socket=/run/podman/podman.sock user=(env HOME=/root)
	systemctl start podman.socket
}
start_docker-rootless() {
	socket=$runtime/docker.sock user=(as_tester)
	log_in &&
		as_tester systemd-run --user --quiet --property Delegate=yes --property Type=notify --property NotifyAccess=all \
			--property TimeoutStartSec=10min --setenv PATH=/usr/sbin:/usr/bin \
			/usr/share/docker.io/contrib/dockerd-rootless.sh --bridge=none --iptables=false
}
start_podman-rootless() {
	socket=$runtime/podman/podman.sock user=(as_tester)
	log_in && as_tester systemctl --user start podman.socket
}

run_tests() {
	local program status=0
	for program in sandbox cratequake; do
		"${user[@]}" DOCKER_HOST="unix://$socket" CRATEQUAKE_DEV_DIR=/mnt TMPDIR=/var/tmp \
			"./$program.test" -test.v -test.parallel 1 -test.timeout 1h -test.run "$pattern" | grep --line-buffered -v '^=== ' || status=1
	done
	return $status
}

systemctl start dbus || exit
apparmor_parser --replace /etc/apparmor.d/{crun,runc,rootlesskit,slirp4netns} || exit

# Podman has dpkg search for each of its parts whenever it is asked about itself, which is slow here.
rm /usr/bin/dpkg

# This is how Red Hat's systems have Podman show their subscription to every container.
mkdir -p /usr/share/rhel/secrets
echo secret >/usr/share/rhel/secrets/entitlement
echo /usr/share/rhel/secrets:/run/secrets >/etc/containers/mounts.conf

echo "guest: Linux $(uname -r), $(stat -f -c %T /sys/fs/cgroup), $(apparmor_parser --version | head -n 1)"
failed=()
for engine in $engines; do
	echo "guest: $engine"
	delegated='cpu memory pids' pattern=$tests
	# This is what systemd delegates before release 252. The case for cores cannot pass then.
	[[ $engine != *-no-cpu ]] || delegated='memory pids' pattern='TestExits/^memory|TestThisEngine/doctor'
	if ! { "start_${engine%-no-cpu}" && run_tests; }; then
		failed+=("$engine")
		journalctl --no-pager --lines 30
	fi
	systemctl stop docker.socket docker containerd podman.socket podman user@1000
done
if [ ${#failed[@]} = 0 ]; then echo "guest: all passed"; else echo "guest: failed on ${failed[*]}"; fi
