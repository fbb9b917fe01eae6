//go:build linux

package confine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"cratequake/internal/cache/unitcache/confine/launcher"
)

// leastABI is the first Landlock that covers truncation. It came with Linux 6.2.
const leastABI = 3

const (
	mayList   = unix.LANDLOCK_ACCESS_FS_READ_DIR
	mayRead   = mayList | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_EXECUTE
	mayAll    = unix.LANDLOCK_ACCESS_FS_TRUNCATE<<1 - 1
	fileRight = unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_EXECUTE |
		unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
)

// Available says why this kernel or engine cannot confine a process.
func Available() error {
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 || abi < leastABI {
		return errors.New("containers here have no Landlock 3; it needs Linux 6.2 with Landlock enabled, and Docker 20.10.18")
	}
	return nil
}

// newRuleset denies all that is not granted. A path that does not exist needs no rule.
func newRuleset(grants map[uint64][]string) (*os.File, error) {
	attributes := unix.LandlockRulesetAttr{Handled_access_fs: mayAll}
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attributes)), unsafe.Sizeof(attributes.Handled_access_fs), 0)
	if errno != 0 {
		return nil, fmt.Errorf("create a Landlock ruleset: %w", errno)
	}
	ruleset := os.NewFile(fd, "ruleset")
	for rights, paths := range grants {
		for _, path := range paths {
			if err := grant(fd, path, rights); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, errors.Join(fmt.Errorf("grant %s: %w", path, err), ruleset.Close())
			}
		}
	}
	return ruleset, nil
}

func grant(ruleset uintptr, path string, rights uint64) error {
	// Without O_NOFOLLOW, a link would grant whatever it leads to.
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC|unix.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	defer closeFD(fd)
	var info unix.Stat_t
	if err := unix.Fstat(fd, &info); err != nil {
		return err
	}
	if info.Mode&unix.S_IFMT != unix.S_IFDIR {
		rights &= fileRight
	}
	if rights == 0 {
		return nil
	}
	rule := unix.LandlockPathBeneathAttr{Allowed_access: rights, Parent_fd: int32(fd)}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
	return asError(errno)
}

// topLevel lists what is in the root folder, but for some of it.
func topLevel(except []string) ([]string, error) {
	entries, err := os.ReadDir("/")
	var paths []string
	for _, entry := range entries {
		if path := "/" + entry.Name(); !slices.Contains(except, path) {
			paths = append(paths, path)
		}
	}
	return paths, err
}

// ExecWithout replaces this process by a program that can use every file but those under a top-level folder.
// Of those it can read the ones listed. It returns only on failure.
func ExecWithout(folder string, readable []string, program string, args, env []string) error {
	rest, err := topLevel([]string{folder})
	if err != nil {
		return err
	}
	ruleset, err := newRuleset(map[uint64][]string{mayAll: rest, mayRead: readable, mayList: {"/"}})
	if err != nil {
		return err
	}
	if err := errors.Join(launcher.RestrictThread(ruleset.Fd()), unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)); err != nil {
		return err
	}
	return unix.Exec(program, args, env)
}

func asError(errno unix.Errno) error {
	if errno != 0 {
		return errno
	}
	return nil
}

func closeFD(fd int) { _ = unix.Close(fd) }
