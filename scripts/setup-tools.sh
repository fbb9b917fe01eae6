#!/usr/bin/env bash
# Installs the named tools if they are missing.
set -euo pipefail
. "$(dirname "$0")/lib.sh"

lint_version=2.12.2

get_linter() {
	local dir=$dev_dir/golangci-lint
	# Not every build of it knows its own version.
	[ "$(cat "$dir/version" 2>/dev/null)" = $lint_version ] && return
	say "getting golangci-lint $lint_version"
	rm -rf "$dir"
	# Compiling it takes minutes, so a ready build comes first.
	if ! { have micromamba && micromamba create -q -y -p "$dir" -c conda-forge "golangci-lint=$lint_version" >"$dev_dir/micromamba.log" 2>&1; }; then
		GOBIN=$dir/bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$lint_version"
	fi
	echo $lint_version >"$dir/version"
}

for tool in "$@"; do
	case $tool in
	cc) have cc || install_packages gcc libc6-dev ;;
	git) have git || install_packages git ;;
	mmdebstrap) have mmdebstrap || install_packages mmdebstrap ;;
	openssl) pkg-config --exists openssl 2>/dev/null || install_packages pkg-config libssl-dev ;;
	chromium) have chromium || have chromium-browser || have google-chrome || install_packages chromium fonts-dejavu-core ;;
	golangci-lint) get_linter ;;
	*) die "unknown tool $tool" ;;
	esac
done
