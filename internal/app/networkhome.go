package app

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// networkFileSystems are the kernel's names, without "fuse.", for those that another machine can have mounted too.
// The last four are folders that a virtual machine shares with its host.
var networkFileSystems = strings.Fields(`
	nfs nfs4 cifs smb3 afs ceph ceph-fuse glusterfs lustre gpfs beegfs gfs2 ocfs2
	sshfs rclone s3fs gcsfuse juicefs 9p virtiofs vboxsf vmhgfs-fuse`)

var procDir = procfs.DefaultMountPoint // a variable, since tests have no file server

// warnOfNetworkHome only warns, because such a home works while one machine uses it. The processes of a database find
// each other's writes through shared memory, which two machines do not have.
func (a *App) warnOfNetworkHome() {
	kind := fileSystemOf(a.Dirs.Database())
	if slices.Contains(networkFileSystems, strings.TrimPrefix(kind, "fuse.")) {
		a.Notice(fmt.Sprintf("%s is on a network file system (%s), where two machines that use it at once can damage it; "+
			"choose a folder on a local disk with --home or CRATEQUAKE_HOME", a.Dirs.Database(), kind))
	}
}

// fileSystemOf gives the type of the mount that holds a path, or would hold it. It is empty if that is not known.
// The type that statfs gives would be the same for all of FUSE.
func fileSystemOf(path string) string {
	var stat unix.Stat_t
	for unix.Stat(path, &stat) != nil && path != filepath.Dir(path) {
		path = filepath.Dir(path)
	}
	device := fmt.Sprintf("%d:%d", unix.Major(uint64(stat.Dev)), unix.Minor(uint64(stat.Dev))) //nolint:unconvert // its type varies
	proc, err := procfs.NewFS(procDir)
	if err != nil {
		return ""
	}
	mounts, _ := proc.GetMounts()
	for _, mount := range mounts {
		if mount.MajorMinorVer == device {
			return mount.FSType
		}
	}
	return ""
}
