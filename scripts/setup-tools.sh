#!/usr/bin/env bash
# Installs the named tools if they are missing.
set -euo pipefail
. "$(dirname "$0")/lib.sh"

# get_go_tool NAME VERSION MODULE puts a program in dev_dir/NAME/bin.
get_go_tool() {
	local name=$1 version=$2 module=$3 dir=$dev_dir/$1
	# Not every build of these knows its own version.
	[ "$(cat "$dir/version" 2>/dev/null)" = "$version" ] && return
	say "getting $name $version"
	rm -rf "$dir"
	# Compiling one takes minutes, so a ready build comes first.
	if ! { have micromamba && micromamba create -q -y -p "$dir" -c conda-forge "$name=$version" >"$dev_dir/micromamba.log" 2>&1; }; then
		GOBIN=$dir/bin go install "$module@v$version"
	fi
	echo "$version" >"$dir/version"
}

for tool in "$@"; do
	case $tool in
	cc) have cc || install_packages gcc libc6-dev ;;
	git) have git || install_packages git ;;
	mmdebstrap) have mmdebstrap || install_packages mmdebstrap ;;
	mke2fs) have mke2fs || install_packages e2fsprogs ;;
	qemu) have qemu-system-x86_64 || install_packages qemu-system-x86 ;;
	openssl) pkg-config --exists openssl 2>/dev/null || install_packages pkg-config libssl-dev ;;
	chromium) have chromium || have chromium-browser || have google-chrome || install_packages chromium fonts-dejavu-core ;;
	golangci-lint) get_go_tool golangci-lint 2.12.2 github.com/golangci/golangci-lint/v2/cmd/golangci-lint ;;
	actionlint) get_go_tool actionlint 1.7.12 github.com/rhysd/actionlint/cmd/actionlint ;;
	goreleaser) get_go_tool goreleaser 2.11.2 github.com/goreleaser/goreleaser/v2 ;;
	*) die "unknown tool $tool" ;;
	esac
done
