#!/usr/bin/env bash
# Writes the completions and man pages that go into the packages.
# Usage: package-files.sh PATH/TO/cratequake DIR
set -euo pipefail
cratequake=$1 dir=$2

rm -rf "$dir"
mkdir -p "$dir/completions"
"$cratequake" completion bash >"$dir/completions/cratequake.bash"
"$cratequake" completion zsh >"$dir/completions/_cratequake"
"$cratequake" completion fish >"$dir/completions/cratequake.fish"
"$cratequake" man "$dir/man1"
cp "$dir/man1/cratequake.1" "$dir/man1/cargo-quake.1"
gzip -9n "$dir"/man1/*.1
chmod -R u=rwX,go=rX "$dir"
