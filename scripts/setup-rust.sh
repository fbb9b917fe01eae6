#!/usr/bin/env bash
# Gets the named Rust releases, and links them for cratequake under those names.
# A name such as 1.85.1-cross is that release with rust-src and the standard library for WebAssembly.
# Usage: setup-rust.sh PATH/TO/cratequake RELEASE...
set -euo pipefail
. "$(dirname "$0")/lib.sh"

cratequake=$1
shift
mkdir -p "$dev_dir/rust"
rustup_downloads=yes
wasm=wasm32-unknown-unknown

is_release() {
	[ -x "$1/bin/cargo-clippy" ] && [[ $("$1/bin/rustc" -V 2>/dev/null) == "rustc $2 "* ]] || return 1
	[ $cross = no ] || { [ -d "$1/lib/rustlib/src/rust/library" ] && [ -d "$1/lib/rustlib/$wasm" ]; }
}

# An installed toolchain called `stable` will move, so only one under the release's own name is linked.
from_rustup() {
	local release=$1 dir=$2 sysroot parts=(--component clippy)
	[ $cross = no ] || parts+=(--component rust-src --target "$wasm")
	have rustup || return 1
	sysroot=$(RUSTUP_AUTO_INSTALL=0 rustup run "$release" rustc --print sysroot 2>/dev/null) || sysroot=
	if ! is_release "$sysroot" "$release"; then
		[ $rustup_downloads = yes ] || return 1
		if ! rustup toolchain install "$release" --profile minimal "${parts[@]}" --no-self-update >"$dev_dir/rustup.log" 2>&1; then
			rustup_downloads=no
			say "rustup cannot download (see $dev_dir/rustup.log)"
			return 1
		fi
		sysroot=$(rustup run "$release" rustc --print sysroot)
	fi
	ln -s "$sysroot" "$dir"
}

from_conda() {
	local release=$1 dir=$2 packages=("rust=$1")
	[ $cross = no ] || packages+=("rust-src=$release" "rust-std-$wasm=$release")
	have micromamba && micromamba create -q -y -p "$dir" -c conda-forge "${packages[@]}" >"$dev_dir/micromamba.log" 2>&1
}

# Tests compile the standard library without a network, from this copy of the crates that it depends on.
copy_std_crates() {
	local dir=$1
	[ ! -d "$dir-crates" ] || return 0
	RUSTC_BOOTSTRAP=1 RUSTC=$dir/bin/rustc "$dir/bin/cargo" vendor --quiet --locked --respect-source-config \
		--manifest-path "$dir/lib/rustlib/src/rust/library/Cargo.toml" "$dir-crates.draft" >/dev/null ||
		die "the standard library's dependencies cannot be downloaded; check that cargo reaches the crate registry"
	mv "$dir-crates.draft" "$dir-crates"
}

for name in "$@"; do
	release=${name%-cross} dir=$dev_dir/rust/$name cross=no
	[ "$name" = "$release" ] || cross=yes
	if ! is_release "$dir" "$release"; then
		say "getting Rust $name"
		rm -rf "$dir"
		from_rustup "$release" "$dir" || from_conda "$release" "$dir" ||
			die "Rust $release is not available; install rustup (https://rustup.rs) or micromamba, and run this again"
	fi
	[ $cross = no ] || copy_std_crates "$dir"
	"$cratequake" toolchain link "$name" "$dir"
done
