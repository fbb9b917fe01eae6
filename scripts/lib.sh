# shellcheck shell=bash
# Shared by the set-up scripts. What they download stays under dev_dir, outside the checkout.
dev_dir=${CRATEQUAKE_DEV_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/cratequake-dev}
mkdir -p "$dev_dir"

say() { printf 'setup: %s\n' "$*" >&2; }
die() {
	say "$*"
	exit 1
}
have() { command -v "$1" >/dev/null 2>&1; }
can_install_packages() { [ "$(id -u)" = 0 ] && have apt-get; }

install_packages() {
	can_install_packages || die "install these packages, then run this again: $*"
	say "installing $* with apt-get"
	# One unreachable third-party source must not stop the install.
	apt-get update -qq >"$dev_dir/apt.log" 2>&1 || true
	DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >>"$dev_dir/apt.log" 2>&1 ||
		die "apt-get could not install $*; see $dev_dir/apt.log"
}
