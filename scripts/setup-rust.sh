#!/usr/bin/env bash
# Gets the named Rust releases, and links them for cratequake under those names.
# Usage: setup-rust.sh PATH/TO/cratequake RELEASE...
set -euo pipefail
. "$(dirname "$0")/lib.sh"

cratequake=$1
shift
mkdir -p "$dev_dir/rust"
rustup_downloads=yes

is_release() { [ -x "$1/bin/cargo-clippy" ] && [[ $("$1/bin/rustc" -V 2>/dev/null) == "rustc $2 "* ]]; }

# An installed toolchain called `stable` will move, so only one under the release's own name is linked.
from_rustup() {
	local release=$1 dir=$2 sysroot
	have rustup || return 1
	sysroot=$(RUSTUP_AUTO_INSTALL=0 rustup run "$release" rustc --print sysroot 2>/dev/null) || sysroot=
	if ! is_release "$sysroot" "$release"; then
		[ $rustup_downloads = yes ] || return 1
		if ! rustup toolchain install "$release" --profile minimal --component clippy --no-self-update >"$dev_dir/rustup.log" 2>&1; then
			rustup_downloads=no
			say "rustup cannot download (see $dev_dir/rustup.log)"
			return 1
		fi
		sysroot=$(rustup run "$release" rustc --print sysroot)
	fi
	ln -s "$sysroot" "$dir"
}

from_conda() {
	have micromamba && micromamba create -q -y -p "$2" -c conda-forge "rust=$1" >"$dev_dir/micromamba.log" 2>&1
}

for release in "$@"; do
	dir=$dev_dir/rust/$release
	if ! is_release "$dir" "$release"; then
		say "getting Rust $release"
		rm -rf "$dir"
		from_rustup "$release" "$dir" || from_conda "$release" "$dir" ||
			die "Rust $release is not to be had; install rustup (https://rustup.rs) or micromamba, and run this again"
	fi
	"$cratequake" toolchain link "$release" "$dir"
done
