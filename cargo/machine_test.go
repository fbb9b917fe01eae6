package cargo

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"cratequake/internal/testenv"
)

const linkerOutOfSpace = `{"reason":"compiler-message","message":{"level":"error","message":"linking failed",` +
	`"rendered":"ld: ` + noSpace + `"}}`

func TestWordsNeedAMeasurement(t *testing.T) {
	const killed = "error: could not compile `demo`\n\nCaused by:\n  process didn't exit successfully: `rustc` (signal: 9, SIGKILL: kill)"
	const script = "error: failed to run custom build command for `demo v0.1.0`\n  --- stderr\n  make: " + noProcessWords
	measured := func(words string) shortages { return shortages{explains: map[string]bool{words: true}} }
	for name, test := range map[string]struct {
		stdout, stderr string
		short          shortages
		isFault        bool
	}{
		"a kill, and the kernel counted one":   {"", killed, measured(killedWords), true},
		"a kill, with memory to spare":         {"", killed, shortages{}, false},
		"a kill, and another shortage":         {"", killed, measured(noFileWords), false},
		"a shortage that the build never met":  {"", "error: no", measured(killedWords), false},
		"a build script's own trouble":         {"", script, measured(noProcessWords), false},
		"no space, on a disk with room":        {linkerOutOfSpace, "", shortages{}, false},
		"any error, on a disk that was full":   {"", "error: no", shortages{disk: true}, true},
		"a missing download, after a compiler": {"", "error: failed to download\nerror: could not compile `demo` (lib)", shortages{}, false},
	} {
		if err := read(test.stdout, test.stderr).machineFault(101, test.short, t.TempDir()); (err != nil) != test.isFault {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestTheHostIsMeasured(t *testing.T) {
	for _, place := range []struct {
		file, label string
		column      int
	}{{"meminfo", "MemAvailable:", 0}, {"loadavg", "", 4}, {"sys/fs/file-nr", "", 2}, {"sys/kernel/pid_max", "", 0}} {
		if procNumber(place.file, place.label, place.column) <= 0 {
			t.Errorf("%+v cannot be read", place)
		}
	}
}

func TestARealFullDiskIsAFault(t *testing.T) {
	dir := t.TempDir()
	testenv.MountSmallDisk(t, dir, "size=100m")
	for _, test := range []struct {
		usedMiB        int
		stdout, stderr string
		isFull         bool
	}{
		{1, linkerOutOfSpace, "", false},
		// A program as large as the build's other files would not have fitted.
		{50, linkerOutOfSpace, "", true},
		{50, "", "error: no", false},
		{90, "", "error: no", true},
	} {
		if err := os.WriteFile(filepath.Join(dir, "objects"), make([]byte, test.usedMiB<<20), 0o644); err != nil {
			t.Fatal(err)
		}
		err := read(test.stdout, test.stderr).machineFault(101, watchMachine(dir)(), dir)
		if errors.Is(err, ErrHostDiskFull) != test.isFull {
			t.Errorf("%+v: got %v", test, err)
		}
	}
}
