package launch

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"cratequake/cargo"
	"cratequake/internal/fault"
	"cratequake/internal/files/tree"
	"cratequake/internal/testenv"
)

func TestTheLinuxProgramIsFoundBesideTheRealProgram(t *testing.T) {
	dir, bin := t.TempDir(), t.TempDir()
	testenv.WriteFiles(t, dir, map[string]string{"cratequake": "", "linux_arm64/cratequake": ""})
	link := filepath.Join(bin, "cratequake")
	if err := os.Symlink(filepath.Join(dir, "cratequake"), link); err != nil {
		t.Fatal(err)
	}
	if got, err := installedWith(link, "arm64"); err != nil || got != filepath.Join(dir, "linux_arm64/cratequake") {
		t.Errorf("got %q, %v", got, err)
	}
	_, err := installedWith(link, "amd64")
	step := "CGO_ENABLED=0 GOOS=linux GOARCH=amd64 go build -o " + dir + "/linux_amd64/cratequake ./cmd/cratequake"
	if !fault.IsInput(err) || !strings.Contains(err.Error(), step) {
		t.Errorf("want the next step, got %v", err)
	}
}

func TestAnErrorKeepsItsMarksOnTheWay(t *testing.T) {
	type marks struct{ input, transient, limit, rejected bool }
	for sent, want := range map[error]marks{
		errors.New("plain"):                        {},
		fault.Input("typed"):                       {input: true},
		fault.Transient(errors.New("later")):       {transient: true},
		fmt.Errorf("write: %w", syscall.ENOSPC):    {transient: true},
		fmt.Errorf("%w of 3 files", tree.ErrLimit): {limit: true},
		&cargo.Rejection{Detail: "too large"}:      {rejected: true},
	} {
		err := failureOf(sent).err()
		got := marks{fault.IsInput(err), fault.IsTransient(err), errors.Is(err, tree.ErrLimit), errors.As(err, new(*cargo.Rejection))}
		if got != want || err.Error() != sent.Error() {
			t.Errorf("%v: want %+v, got %+v and %q", sent, want, got, err)
		}
	}
}

func TestOnlyServersOnLoopbackGetAStandIn(t *testing.T) {
	got := onLoopback([]string{
		"sparse+http://localhost:8080/index/", "http://127.0.0.1:8080", "socks5://me:secret@[::1]:1080", "https://localhost/",
		"https://example.org:8443", "localhost,127.0.0.1", "http://", "",
	})
	if want := []string{"127.0.0.1:8080", "127.0.0.1:https", "[::1]:1080"}; !slices.Equal(got, want) {
		t.Errorf("want %q, got %q", want, got)
	}
}
