#!/usr/bin/env bash
# Makes the disk of a Debian 13 guest with systemd, cgroup v2, AppArmor, Docker and Podman, for scripts/test-guest.sh.
set -euo pipefail
. "$(dirname "$0")/lib.sh"

guest=$dev_dir/guest
recipe=$(sha256sum <"$0")
[ "$(cat "$guest/recipe" 2>/dev/null)" = "$recipe" ] && exit
[ "$(id -u)" = 0 ] || die "only root can make the guest's disk; run: sudo CRATEQUAKE_DEV_DIR='$dev_dir' $0"
"$(dirname "$0")/setup-tools.sh" mmdebstrap mke2fs
[ -e /usr/share/keyrings/debian-archive-keyring.gpg ] || install_packages debian-archive-keyring

say "making the guest's disk"
rm -rf "$guest"
mkdir -p "$guest"
root=$guest/root
packages=(
	linux-image-amd64 systemd-sysv udev dbus dbus-user-session libpam-systemd apparmor ca-certificates gcc libc6-dev
	docker.io docker-cli podman crun uidmap rootlesskit slirp4netns iproute2
)
# shellcheck disable=SC2016 # mmdebstrap gives each hook its argument.
mmdebstrap --variant=apt --architectures=amd64 --include="${packages[*]}" \
	--essential-hook='mkdir -p "$1/etc/initramfs-tools/conf.d"' \
	--essential-hook='printf "MODULES=list\nCOMPRESS=gzip\n" >"$1/etc/initramfs-tools/conf.d/small"' \
	--essential-hook='printf "virtio_pci\nvirtio_blk\next4\ncrc32c\n" >"$1/etc/initramfs-tools/modules"' \
	--dpkgopt=force-confold \
	--customize-hook='chroot "$1" useradd --create-home --uid 1000 tester' \
	trixie "$root" >"$dev_dir/mmdebstrap.log" 2>&1 || die "mmdebstrap failed; see $dev_dir/mmdebstrap.log"
cp "$root"/boot/vmlinuz-* "$guest/kernel"
cp "$root"/boot/initrd.img-* "$guest/initrd"
mke2fs -q -t ext4 -d "$root" "$guest/disk" 8G
chmod a+r "$guest"/{kernel,initrd,disk}
rm -rf --one-file-system "$root"
echo "$recipe" >"$guest/recipe"
