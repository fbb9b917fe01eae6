package docker

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"cratequake/images"
	"cratequake/internal/buildlog/cargotext"
	"cratequake/internal/cache/buildcache"
	"cratequake/internal/fault"
	"cratequake/internal/text/redact"
	"cratequake/internal/toolchain"
	"cratequake/sandbox"
)

// PackageFor remembers its answers for a day.
func (d *backend) PackageFor(ctx context.Context, image images.Image, file string) (string, error) {
	if !cargotext.IsSystemFile(file) {
		return "", nil
	}
	type question struct{ Contents, File string }
	type answer struct {
		Package string
		Time    time.Time
	}
	answers := buildcache.Cache[question, answer]{Dir: d.dirs.Probes()}
	key := question{image.Contents, file}
	if known, found := answers.Get(key); found && time.Since(known.Time) < 24*time.Hour {
		return known.Package, nil
	}
	name, err := d.findPackage(ctx, image, file)
	if ctx.Err() != nil {
		return "", ctx.Err()
	}
	if err != nil {
		const text = "cannot look up the package that has %s (%w); check the network and the apt sources of the image %s"
		return "", fault.Transient(fmt.Errorf(text, file, err, image.Name))
	}
	_ = answers.Put(key, answer{name, time.Now()})
	return name, nil
}

// aptConfig has apt fetch only the indexes of files, into the working folder, and run none of the system's hooks.
// Ubuntu has one index for all components. Apt 2.6 can hang for good if it delays a retry while another source answers.
const aptConfig = `#clear APT::Update;
#clear APT::Architectures;
#clear Acquire::IndexTargets;
APT::Update::Error-Mode "any";
Acquire::Retries "1";
Acquire::Retries::Delay "false";
Acquire::IndexTargets::deb {
  Contents { MetaKey "$(COMPONENT)/Contents-$(ARCHITECTURE)"; flatMetaKey "Contents-$(ARCHITECTURE)"; KeepCompressed "true"; };
  Contents-of-suite { MetaKey "Contents-$(ARCHITECTURE)"; Fallback-Of "Contents"; KeepCompressed "true"; };
};
Dir::Cache::pkgcache "";
Dir::Cache::srcpkgcache "";
`

// The scripts run in the index's folder. Names reach them only as arguments.
const (
	aptGet = `apt-get -qq -c apt.conf -o "Dir::State::Lists=$PWD/lists" `
	// absentScript prints a word if there is an apt and none of the paths, which may be patterns, exists.
	absentScript = `command -v apt-get >/dev/null || exit 0; for path in $*; do [ ! -e "$path" ] || exit 0; done; echo absent`
	updateScript = `mkdir -p lists/partial && exec ` + aptGet + `update`
	// searchScript prints the lines of the indexes that hold its argument.
	searchScript = aptGet + `indextargets --format '$(FILENAME)' >indexes || exit
rm -f unreadable
while read -r index; do /usr/lib/apt/apt-helper cat-file "$index" || : >unreadable; done <indexes | LC_ALL=C grep -aF -e "$1"
[ $? -le 1 ] && [ ! -e unreadable ]`
)

func (d *backend) findPackage(ctx context.Context, image images.Image, file string) (string, error) {
	// Derived images keep the name of their base, and so share its index.
	dir := filepath.Join(d.dirs.PackageIndexes(), fmt.Sprintf("%.8x", sha256.Sum256([]byte(image.Name))))
	unlock, err := lockFile(ctx, dir+".lock")
	if err != nil {
		return "", err
	}
	defer unlock()
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	if err := os.WriteFile(filepath.Join(dir, "apt.conf"), []byte(aptConfig), 0o644); err != nil {
		return "", err
	}
	paths := standardPaths(file)
	absent, err := d.runScript(ctx, image, dir, absentScript, "/"+strings.Join(paths, " /"))
	if err != nil || absent == "" {
		return "", err
	}
	if name, found := unlisted[file]; found {
		return name, nil
	}
	if _, err := os.Stat(filepath.Join(dir, "indexes")); err != nil {
		d.noticeOnce("downloading the distribution's index of files, to find the package that has a missing one")
	}
	// A source that is down matters only if no other has the file.
	_, updateErr := d.runScript(ctx, image, dir, updateScript, "")
	lines, err := d.runScript(ctx, image, dir, searchScript, file)
	if name := choosePackage(lines, paths); name != "" {
		return name, nil
	}
	return "", cmp.Or(updateErr, err)
}

// lockFile waits until no other goroutine or process holds the file.
func lockFile(ctx context.Context, name string) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return nil, err
	}
	lock := flock.New(name)
	_, err = lock.TryLockContext(ctx, 100*time.Millisecond)
	return func() { _ = lock.Close() }, err
}

// runScript returns what a script prints in dir. The host image has no apt configuration, so for it the script runs on the host.
func (d *backend) runScript(ctx context.Context, image images.Image, dir, script, argument string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	var stdout, stderr strings.Builder
	var err error
	args := []string{"/bin/sh", "-c", script, "sh", argument}
	if image.Name == images.Host {
		command := exec.CommandContext(ctx, args[0], args[1:]...)
		command.Dir, command.Stdout, command.Stderr, command.WaitDelay = dir, &stdout, &stderr, time.Second
		err = command.Run()
	} else {
		if err := sandbox.Grant(dir); err != nil {
			return "", err
		}
		var exit sandbox.Exit
		exit, err = d.engine.Run(ctx, sandbox.Command{
			Image: image.ID, Args: args, Dir: "/index", Owner: d.area.Owner,
			Env:     append(d.engine.ProxyEnv(), "PATH=/usr/bin:/bin", "TMPDIR=/index"),
			Mounts:  []sandbox.Mount{{Source: dir, Target: "/index", Writable: true}},
			Network: true, Stdout: &stdout, Stderr: &stderr,
		})
		if err == nil && exit.Code != 0 {
			err = fmt.Errorf("exit status %d", exit.Code)
		}
	}
	if err != nil && stderr.Len() > 0 {
		err = fmt.Errorf("%w: %s", err, redact.Message(stderr.String()))
	}
	return stdout.String(), err
}

// unlisted has the packages of files that no index lists in a standard folder: alternatives, and files in a compiler's own folder.
var unlisted = map[string]string{
	"bin/cc": "gcc", "bin/c++": "g++", "bin/yacc": "bison", "libstdc++.so": "g++", "libgfortran.so": "gfortran",
	"libclang.so": "libclang-dev", "libblas.so": "libblas-dev", "liblapack.so": "liblapack-dev",
}

// standardPaths lists where tools look for a file without being told, relative to the root.
func standardPaths(file string) []string {
	cpu, _, _ := strings.Cut(toolchain.HostTriple(), "-")
	native := cpu + "-linux-gnu"
	var dirs []string
	switch extension := path.Ext(file); {
	case strings.HasPrefix(file, "bin/"):
		dirs = []string{"usr", ""}
	case extension == ".pc":
		dirs = []string{"usr/lib/" + native + "/pkgconfig", "usr/lib/pkgconfig", "usr/share/pkgconfig"}
	case extension == ".so" || extension == ".a":
		dirs = []string{"usr/lib/" + native, "usr/lib", "lib/" + native, "lib", "usr/lib/gcc/" + native + "/*", "usr/lib/llvm-*/lib"}
	default:
		dirs = []string{"usr/include", "usr/include/" + native}
	}
	for i, dir := range dirs {
		dirs[i] = path.Join(dir, file)
	}
	return dirs
}

var otherArchitecture = regexp.MustCompile(`^lib(32|64|x32)|-(cross|i386|x32)$|-(linux-gnu|mingw-w64|none-eabi)`)

// choosePackage reads lines of an index, such as "usr/bin/protoc  devel/protobuf-compiler,devel/other".
// Of the packages that have one of the paths it takes the shortest name, which tends to be the plain variant.
func choosePackage(lines string, paths []string) string {
	var names []string
	for line := range strings.Lines(lines) {
		fields := strings.Fields(line)
		if len(fields) != 2 || !slices.Contains(paths, fields[0]) {
			continue
		}
		for qualified := range strings.SplitSeq(fields[1], ",") {
			name := path.Base(qualified)
			if packageName.MatchString(name) && !otherArchitecture.MatchString(name) {
				names = append(names, name)
			}
		}
	}
	if len(names) == 0 {
		return ""
	}
	return slices.MinFunc(names, func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })
}
