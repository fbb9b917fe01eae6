package launch

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/gofrs/flock"

	"cratequake/internal/fault"
	"cratequake/internal/files/atomicfile"
	"cratequake/internal/files/fileio"
	"cratequake/internal/home"
	"cratequake/sandbox"
)

// Variable chooses where commands run.
const Variable = "CRATEQUAKE_LAUNCH"

// Mode says where a command runs.
type Mode int

// The modes. Automatic is on this machine, unless the engine turns out not to share its files.
const (
	Automatic Mode = iota
	Native
	InContainer
)

// ModeOf is the mode for a home. It does not ask the engine.
func ModeOf(dirs home.Dirs) (Mode, error) {
	switch chosen := strings.ToLower(strings.TrimSpace(os.Getenv(Variable))); {
	case chosen == "native" && runtime.GOOS != "linux":
		return 0, fault.Input("%s=native needs Linux; unset it", Variable)
	case chosen == "native":
		return Native, nil
	case chosen != "" && chosen != "auto" && chosen != "container":
		return 0, fault.Input("%s cannot be %q; use container, native or auto", Variable, chosen)
	case chosen == "container" || runtime.GOOS != "linux":
		return InContainer, nil
	}
	if known, _ := readRecord(dirs.Data); known.NotShared != "" && known.NotShared == sandbox.Address() {
		return InContainer, nil
	}
	return Automatic, nil
}

// record is what a home on this machine holds of its launched commands. It is a file format.
type record struct {
	Volume string `json:"volume"`
	// Image is the last in which a command ran. It serves for those that name none.
	Image string `json:"image,omitempty"`
	// NotShared is the address of an engine that was found not to share this machine's files.
	NotShared string `json:"not_shared,omitempty"`
}

func recordPath(dir string) string { return filepath.Join(dir, "launch.json") }

func readRecord(dir string) (known record, err error) {
	err = fileio.ReadJSON(recordPath(dir), &known)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return known, fault.Input("%s cannot be read (%w); correct it, or remove it to start with an empty home", recordPath(dir), err)
	}
	return known, nil
}

// updateRecord names the volume at first use. The name is random, so that a home keeps its volume when it is moved,
// and two users of one engine never share one.
func updateRecord(dir string, change func(*record)) (record, error) {
	lock := flock.New(recordPath(dir) + ".lock")
	if err := errors.Join(os.MkdirAll(dir, 0o755), lock.Lock()); err != nil {
		return record{}, fault.Input("the home folder cannot be used (%w); choose another with --home", err)
	}
	defer func() { _ = lock.Close() }()
	old, err := readRecord(dir)
	if err != nil {
		return old, err
	}
	known := old
	if known.Volume == "" {
		known.Volume = "cratequake-" + strings.ToLower(rand.Text()[:12])
	}
	if change(&known); known == old {
		return known, nil
	}
	return known, atomicfile.WriteDurably(recordPath(dir), atomicfile.Public, atomicfile.JSON(known))
}
