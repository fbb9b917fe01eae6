//go:build packages

package main

import (
	"debug/elf"
	"debug/macho"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
)

func TestInstalledWithoutTheCheckout(t *testing.T) {
	dir := t.TempDir()
	version := bash(t, dir, `git clone -q --no-tags "file://$1" checkout; cd checkout; git remote remove origin; scripts/version.sh`,
		bash(t, ".", "git rev-parse --show-toplevel"))
	bash(t, dir, `cd checkout; make dist; GOBIN=$1/gobin go install ./cmd/cratequake ./cmd/cargo-quake; cd ..
		mv checkout/dist .; rm -rf checkout`, dir)
	packageOf := func(arch, ending string) string {
		return fmt.Sprintf("cratequake_%s_linux_%s.%s", version, arch, ending)
	}
	checked := bash(t, dir, "cd dist; sha256sum -c checksums.txt")

	for arch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		archive, deb := packageOf(arch, "tar.gz"), packageOf(arch, "deb")
		wantText(t, checked, archive+": OK", deb+": OK")
		bash(t, dir, `mkdir -p $1/archive; tar -xzf "dist/$2" -C $1/archive; dpkg-deb -x "dist/$3" $1/deb`, arch, archive, deb)
		if got, want := bash(t, dir, `dpkg-deb -f "dist/$1" Version Architecture`, deb), "Version: "+version+"\nArchitecture: "+arch; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		for _, program := range []string{"archive/cratequake", "archive/cargo-quake", "deb/usr/bin/cratequake", "deb/usr/bin/cargo-quake"} {
			wantStatic(t, filepath.Join(dir, arch, program), machine)
		}
	}
	for arch, cpu := range map[string]macho.Cpu{"amd64": macho.CpuAmd64, "arm64": macho.CpuArm64} {
		archive := fmt.Sprintf("cratequake_%s_darwin_%s.tar.gz", version, arch)
		wantText(t, checked, archive+": OK")
		bash(t, dir, `mkdir $1/mac; tar -xzf "dist/$2" -C $1/mac
			for linux in amd64 arm64; do cmp $1/mac/linux_$linux/cratequake $linux/archive/cratequake; done`, arch, archive)
		for _, program := range []string{"cratequake", "cargo-quake"} {
			wantForMac(t, filepath.Join(dir, arch, "mac", program), cpu)
		}
	}

	for _, way := range []struct{ name, bin, man, bash, others string }{
		{"archive", ".", "man", "completions/cratequake.bash",
			"completions/{_cratequake,cratequake.fish} docs/install.md deploy/cratequake-bot.service"},
		{"deb", "usr/bin", "usr/share/man", "usr/share/bash-completion/completions/cratequake",
			"usr/share/{zsh/vendor-completions/_cratequake,fish/vendor_completions.d/cratequake.fish,doc/cratequake/docs/install.md} " +
				"usr/lib/systemd/system/cratequake-bot.service"},
	} {
		t.Run(way.name, func(t *testing.T) {
			root := filepath.Join(dir, runtime.GOARCH, way.name)
			if got := bash(t, root, `"$1/cratequake" version`, way.bin); got != "cratequake "+version {
				t.Errorf("the package is %s, and its program says %q", version, got)
			}
			wantText(t, bash(t, root, `zcat "$1"/man1/{cratequake,cratequake-check,cargo-quake}.1.gz`, way.man), version, "--cap-lints", "exit code")
			wantText(t, bash(t, root, `. "./$1"; complete -p cratequake; ls `+way.others, way.bash), "__start_cratequake")
			wantMainJob(t, filepath.Join(root, way.bin))
		})
	}
	t.Run("go install", func(t *testing.T) { wantMainJob(t, filepath.Join(dir, "gobin")) })
	t.Run("the other architecture", func(t *testing.T) {
		emulator, err := exec.LookPath("qemu-aarch64-static")
		if err != nil || runtime.GOARCH != "amd64" {
			t.Skip("runs arm64 on amd64, with Debian's qemu-user-static")
		}
		wantText(t, bash(t, dir, `"$1" arm64/archive/cratequake version; "$1" arm64/archive/cratequake list --home arm64/home`, emulator),
			version, "no experiments yet")
	})
}

func wantForMac(t *testing.T, path string, cpu macho.Cpu) {
	t.Helper()
	file, err := macho.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	if file.Cpu != cpu {
		t.Errorf("%s: want a program for %s, got %s", path, cpu, file.Cpu)
	}
}

func wantStatic(t *testing.T, path string, machine elf.Machine) {
	t.Helper()
	file, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	if dynamic := slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }); dynamic || file.Machine != machine {
		t.Errorf("%s: want a static program for %s, got %s, dynamic: %t", path, machine, file.Machine, dynamic)
	}
}
