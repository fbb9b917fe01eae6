package testenv

import (
	"errors"
	"io/fs"
	"syscall"
	"testing"
)

// MountSmallDisk mounts a tmpfs with these options on dir until the test ends. It skips the test for any user but root.
func MountSmallDisk(tb testing.TB, dir, options string) {
	tb.Helper()
	err := syscall.Mount("tmpfs", dir, "tmpfs", 0, options)
	if errors.Is(err, fs.ErrPermission) {
		tb.Skip("only root can mount a small file system")
	} else if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		if err := syscall.Unmount(dir, syscall.MNT_DETACH); err != nil {
			tb.Error(err)
		}
	})
}
