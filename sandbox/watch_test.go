package sandbox_test

import (
	"os"
	"strings"
	"testing"

	"cratequake/sandbox"
)

func TestDiskLimit(t *testing.T) {
	const ballast = "head -c 8M /dev/zero"
	for name, c := range map[string]struct {
		script  string
		network bool
		want    sandbox.Limit
	}{
		"within it":             {script: "head -c 1M /dev/zero >own/f; sleep 1"},
		"found after the end":   {script: ballast + " >own/f", want: sandbox.Disk},
		"empty files":           {script: "cd own; seq 2000 | xargs touch; sleep 600", want: sandbox.Disk},
		"deleted and held open": {script: "exec 5>own/f; rm own/f; " + ballast + " >&5; sleep 600", want: sandbox.Disk},
		"a shared folder":       {script: ballast + " >shared/f; sleep 600", network: true, want: sandbox.Disk},
	} {
		t.Run(name, func(t *testing.T) {
			engine, command := shell(t, "cd /tmp; "+c.script)
			dir := t.TempDir()
			for _, folder := range []string{"/own", "/shared"} {
				if err := os.Mkdir(dir+folder, 0o755); err != nil {
					t.Fatal(err)
				}
			}
			if err := sandbox.Grant(dir); err != nil {
				t.Fatal(err)
			}
			if c.network && !countsWrites(t, dir) {
				t.Skip("the kernel counts no writes to the temporary folder's file system")
			}
			command.Mounts = append(command.Mounts, sandbox.Mount{Source: dir, Target: "/tmp", Writable: true})
			command.Network, command.Limits.Disk, command.Limits.DiskFolder = c.network, 4<<20, dir+"/own"
			if got, err := engine.Run(t.Context(), command); err != nil || got.Limit != c.want || (got.Code == 0) != (c.want == "") {
				t.Errorf("got %+v, %v", got, err)
			}
		})
	}
}

// countsWrites is false for a tmpfs, whose files count as the container's memory instead.
func countsWrites(t *testing.T, dir string) bool {
	counter := func() string {
		counters, _ := os.ReadFile("/proc/self/io")
		_, written, _ := strings.Cut(string(counters), "write_bytes:")
		return written
	}
	before := counter()
	if err := os.WriteFile(dir+"/probe", []byte("x"), 0o644); err != nil {
		t.Fatal(err)
	}
	return counter() != before
}
