package sandbox

import (
	"io/fs"
	"testing"
	"time"
)

// SetPatience holds until the test ends.
func SetPatience(t *testing.T, to time.Duration) {
	before := patience
	patience = to
	t.Cleanup(func() { patience = before })
}

// PlayMachine replaces /proc and /sys until the test ends.
func PlayMachine(t *testing.T, files fs.FS) {
	before := machineFiles
	machineFiles = files
	t.Cleanup(func() { machineFiles = before })
}
