#!/usr/bin/env bash
# Boots the guest of setup-guest.sh in QEMU, without a network device, and has in-guest.sh try each engine there.
#   GUEST_ACCEL    QEMU's accelerator: tcg (software emulation, the default), or kvm where /dev/kvm may be used
#   GUEST_ENGINES  some of the names in all_engines below
#   GUEST_TESTS    a pattern for `go test -run`, such as TestThisEngine/memory
set -euo pipefail
. "$(dirname "$0")/lib.sh"
cd "$(dirname "$0")/.."

all_engines='docker docker-rootless docker-rootless-no-cpu podman podman-rootless podman-rootless-no-cpu'
all_tests='TestExits/^(memory|processes|a_child|the_engine)|TestTimeLimit|TestDiskLimit/deleted|TestThisEngine'
guest=$dev_dir/guest
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
share=$work/share
mkdir -p "$share/testdata"

# Emulation is slow, so all that can be compiled here is.
CGO_ENABLED=0 GOOS=linux GOARCH=amd64 go test -vet=off -c -tags engines -ldflags=-w -o "$share/" ./sandbox ./cmd/cratequake
cp -r cmd/cratequake/testdata/cases sandbox/testdata/. "$share/testdata"
cp scripts/in-guest.sh "$share"
printf 'engines=%q\ntests=%q\n' "${GUEST_ENGINES:-$all_engines}" \
	"${GUEST_TESTS:-$all_tests}" >"$share/settings"
chmod -R a+rX "$share"

shares=()
boot=(root=/dev/vda rw console=ttyS0 panic=-1 systemd.firstboot=off systemd.default_timeout_start_sec=15min)
# The emulator translates a program again for each address that it is loaded at.
boot+=(norandmaps mitigations=off)
# This service compiles a hundred profiles, which takes minutes. in-guest.sh loads those of the engines.
boot+=(systemd.mask=apparmor.service)
# Nor does anything need these.
boot+=(cryptomgr.notests quiet systemd.mask={ldconfig,systemd-udev-trigger,systemd-journal-catalog-update}.service)
boot+=('systemd.run="/bin/bash /mnt/tests/in-guest.sh"' systemd.run_success_action=poweroff-force systemd.run_failure_action=poweroff-force)

# lend TAG FOLDER PLACE shows a folder of this machine to the guest, read-only.
lend() {
	shares+=(-virtfs "local,mount_tag=$1,path=${2//,/,,},security_model=none,readonly=on,multidevs=remap")
	boot+=("systemd.mount-extra=$1:$3:9p:ro,trans=virtio,cache=loose,msize=512000")
}
lend tests "$share" /mnt/tests
for release in 1.79.0 1.95.0; do
	lend "rust-$release" "$(realpath "$dev_dir/rust/$release")" "/mnt/rust/$release"
done

accelerator=(-accel "${GUEST_ACCEL:-tcg}")
# Under emulation the guest's clock counts its instructions, so that a slow or busy machine runs into no time limit.
[ "${GUEST_ACCEL:-tcg}" != tcg ] || accelerator+=(-icount shift=0)

console=$dev_dir/guest-console.log
say "booting the guest; its console is in $console"
# With -snapshot, what the guest writes is dropped when it stops.
timeout --foreground 4h qemu-system-x86_64 "${accelerator[@]}" -machine q35 -cpu max -smp 2 -m 4G \
	-nodefaults -nic none -display none -no-reboot -snapshot -drive "file=${guest//,/,,}/disk,format=raw,if=virtio" \
	-kernel "$guest/kernel" -initrd "$guest/initrd" -append "${boot[*]}" "${shares[@]}" \
	-serial "file:$console" -serial stdio </dev/null | tee "$work/output"
grep -q '^guest: all passed' "$work/output" || die "the tests did not pass in the guest; see above, and $console"
