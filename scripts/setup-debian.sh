#!/usr/bin/env bash
# Makes the Debian image in which tests install packages. It has no apt sources, so that no test reaches a mirror.
set -euo pipefail
. "$(dirname "$0")/lib.sh"

image=cratequake-test-debian:1
docker image inspect "$image" >/dev/null 2>&1 && exit
"$(dirname "$0")/setup-tools.sh" mmdebstrap
[ -e /usr/share/keyrings/debian-archive-keyring.gpg ] || install_packages debian-archive-keyring
say "making the image $image"
tarball=$dev_dir/debian.tar
trap 'rm -f "$tarball"' EXIT
# shellcheck disable=SC2016 # mmdebstrap gives the hook its argument.
mmdebstrap --variant=apt --include=gcc,libc6-dev --customize-hook='rm "$1/etc/apt/sources.list"' \
	bookworm "$tarball" >"$dev_dir/mmdebstrap.log" 2>&1 || die "mmdebstrap failed; see $dev_dir/mmdebstrap.log"
docker import "$tarball" "$image" >/dev/null
