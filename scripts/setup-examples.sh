#!/usr/bin/env bash
# Copies the real crates that docs/tutorial.md builds, so that its test needs no registry.
# Usage: setup-examples.sh RELEASE, where setup-rust.sh has provided that release.
set -euo pipefail
. "$(dirname "$0")/lib.sh"

project=$(dirname "$0")/../examples/old-time
crates=$dev_dir/example-crates
if cmp -s "$project/Cargo.lock" "$crates/Cargo.lock"; then
	exit 0
fi

say "getting the crates of examples/old-time"
export PATH=$dev_dir/rust/$1/bin:$PATH
rm -rf "$crates" "$crates.draft"
cp -r "$project" "$crates.draft"
cp -r "$project" "$crates.draft/cured"
cd "$crates.draft"
cargo update --quiet --manifest-path cured/Cargo.toml -p time --precise 0.3.35 &&
	cargo vendor --quiet --locked --respect-source-config --versioned-dirs --sync cured/Cargo.toml vendor >/dev/null ||
	die "the example's dependencies cannot be downloaded; check that cargo reaches the crate registry"
mv "$crates.draft" "$crates"
