package toolchain

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/ulikunitz/xz"
)

func TestTryCommand(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("the table is that of an x86-64 machine")
	}
	for _, c := range []struct {
		spec          Spec
		needs         Needs
		describesJobs bool
		want          string
	}{
		{Spec{}, Needs{Rustdoc: true, Rustfmt: true}, false, "`@bors try`"},
		{Spec{CargoFlags: "-Zbuild-std", Target: "thumbv7em-none-eabi"}, Needs{}, false, "`@bors try`"},
		{Spec{Target: HostTriple()}, Needs{}, true, "`@bors try jobs=dist-x86_64-linux`"},
		{Spec{}, Needs{Clippy: true}, false, "`@bors try jobs=dist-x86_64-linux`"},
	} {
		if got := TryCommand(c.spec, c.needs, c.describesJobs); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestInstalledCIBuildLacksNothingAfterItExpired(t *testing.T) {
	f := newFixture(t)
	f.server.AddCIBuild(commit, tiny(t, "1.80.1"))
	f.get(commit, Needs{})
	f.server.Delete(commit)
	for needs, want := range map[*Needs]int{{}: 0, {Clippy: true}: 1} {
		if lacks, err := f.LacksInCI(t.Context(), Spec{Commit: commit}, *needs); err != nil || len(lacks) != want {
			t.Errorf("%+v: got %q, %v", needs, lacks, err)
		}
	}
}

// Rust's CI compresses without a check, so only the decoder can notice a wrong byte.
func TestCompressedCIArchiveWithoutACheck(t *testing.T) {
	f, dir := newFixture(t), tiny(t, "1.80.1")
	f.server.AddCIBuild(commit, dir)
	recompressed := func(damage byte) serverFault {
		return func(w http.ResponseWriter, _ *http.Request, send func(io.Writer) error) {
			var stored, packed bytes.Buffer
			_ = send(&stored)
			plain, _ := xz.NewReader(&stored)
			packer, _ := xz.WriterConfig{NoCheckSum: true, BlockSize: 2048}.NewWriter(&packed)
			_, _ = io.Copy(packer, plain)
			_ = packer.Close()
			packed.Bytes()[100] ^= damage
			_, _ = packed.WriteTo(w)
		}
	}
	f.server.Inject("/cargo-", recompressed(1), recompressed(0))
	got, err := os.ReadFile(filepath.Join(f.get(commit, Needs{}).Dir, "bin/cargo"))
	want, _ := os.ReadFile(filepath.Join(dir, "bin/cargo"))
	if err != nil || !bytes.Equal(got, want) || f.server.Requests("/cargo-") != 2 {
		t.Errorf("got the cargo %q after %d requests, %v", got, f.server.Requests("/cargo-"), err)
	}
}
