package launch

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"cratequake/internal/fault"
	"cratequake/internal/files/atomicfile"
	"cratequake/internal/files/tree"
	"cratequake/internal/home"
	"cratequake/internal/home/caller"
)

// gitPrograms run on the user's machine, which has their configuration, the keychain and the file:// repositories.
var gitPrograms = []string{"git", "git-upload-pack"}

// The program is also the agent, and stands in for git. Like the dependency store's parts, these take over before main.
func init() {
	if len(os.Args) == 0 {
		return
	}
	switch name := filepath.Base(os.Args[0]); {
	case name == agentName:
		os.Exit(runAgent())
	case slices.Contains(gitPrograms, name) && Inside():
		os.Exit(relayGit(name))
	}
}

// Inside tells whether this process is a launched command.
func Inside() bool { return os.Getenv(volumeVariable) != "" }

// Enter connects a launched command to the user's machine, and returns its home.
func Enter(version string) (home.Dirs, error) {
	if theirs := os.Getenv(versionVariable); theirs != version {
		return home.Dirs{}, fault.Input("cratequake is version %s, and the Linux program beside it is %s; "+
			"install both from the same release", theirs, version)
	}
	volume := os.Getenv(volumeVariable)
	caller.Remote = &usersMachine{launcher: dialLauncher, copies: copiesIn(volume)}
	return home.At(volume), nil
}

// ClearCopies removes from the volume the copies of toolchain folders and of other builds of the program.
// They are made again when needed.
func ClearCopies() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	volume := os.Getenv(volumeVariable)
	builds, _ := filepath.Glob(filepath.Join(volume, programsInVolume, "*"))
	for _, dir := range append(builds, copiesIn(volume)) {
		if filepath.Base(dir) != filepath.Base(filepath.Dir(self)) {
			err = errors.Join(err, os.RemoveAll(dir))
		}
	}
	return err
}

func copiesIn(volume string) string { return filepath.Join(volume, "launch", "toolchains") }

func dialLauncher() (net.Conn, error) { return net.Dial("unix", launcherSocket) }

// usersMachine is the caller.Machine of a launched command.
type usersMachine struct {
	launcher dialer
	copies   string
	// copying keeps the sides of a comparison from bringing one toolchain twice.
	copying sync.Mutex
}

func (m *usersMachine) Bring(path string) error { return m.bring(bringPath, path) }

// bring sends the path as typed. The launcher has the same working folder, and knows where ".." leads from it.
func (m *usersMachine) bring(how operation, path string) error {
	full, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	r := request{Operation: how, Name: path, Args: []string{strings.TrimPrefix(filepath.Base(full), "/")}}
	_, err = m.launcher.ask(context.Background(), r, nil, filepath.Dir(full))
	return err
}

func (m *usersMachine) BringToolchain(ctx context.Context, dir string) (string, error) {
	m.copying.Lock()
	defer m.copying.Unlock()
	// A compiler without cargo looks for one beside its folder.
	caller.Bring(dir)
	versions := filepath.Join(m.copies, fmt.Sprintf("%.8x", sha256.Sum256([]byte(dir))))
	var known []string
	entries, _ := os.ReadDir(versions)
	for _, found := range entries {
		known = append(known, found.Name())
	}
	signature, err := atomicfile.Folder(versions, func(draft string) (string, error) {
		answer, err := m.launcher.ask(ctx, request{Operation: bringToolchain, Name: dir, Args: known}, nil, draft)
		return answer.Text, err
	})
	if err != nil {
		return "", err
	}
	for _, old := range known {
		if old != signature && !strings.HasPrefix(old, atomicfile.DraftPrefix) {
			_ = tree.Remove(filepath.Join(versions, old))
		}
	}
	return filepath.Join(versions, signature), nil
}

func (m *usersMachine) CopySubject(ctx context.Context, folder, dst string, options tree.Options, manifestSize int64) (string, error) {
	r := request{Operation: copySubject, Name: folder, MaxBytes: options.MaxBytes, MaxFiles: options.MaxFiles, ManifestSize: manifestSize}
	answer, err := m.launcher.ask(ctx, r, nil, dst)
	if options.Log != nil {
		for _, line := range answer.Lines {
			options.Log(line)
		}
	}
	return answer.Text, err
}

func (m *usersMachine) CopyPatch(ctx context.Context, folder, dst string) error {
	_, err := m.launcher.ask(ctx, request{Operation: copyPatch, Name: folder}, nil, dst)
	return err
}

func (m *usersMachine) Publish(ctx context.Context, dir, destination, entry string) (sent, unchanged int, url string, err error) {
	r := request{Operation: publishReport, Name: destination, Args: []string{entry}}
	answer, err := m.launcher.ask(ctx, r, func(c *channel) error { return c.sendTree(ctx, dir, ".", false) }, "")
	return answer.Sent, answer.Unchanged, answer.Text, err
}

func (m *usersMachine) DefaultIndex(ctx context.Context) (string, error) {
	answer, err := m.launcher.ask(ctx, request{Operation: findDefaultIndex}, nil, "")
	return answer.Text, err
}

// relayGit returns the exit status of the user's git.
func relayGit(name string) int {
	// These are the variables by which package gitrepo forbids prompts.
	env := slices.DeleteFunc(os.Environ(), func(setting string) bool {
		return !hasAnyPrefix(setting, "GIT_TERMINAL_PROMPT=", "GIT_ASKPASS=", "SSH_ASKPASS=", "GCM_INTERACTIVE=")
	})
	c, err := dialer(dialLauncher).open(request{Operation: runGit, Name: name, Args: os.Args[1:], Env: env})
	if err == nil {
		go func() {
			_, _ = io.Copy(c, os.Stdin)
			_ = c.CloseWrite()
		}()
	}
	for err == nil {
		var m message
		if err = c.decoder.Decode(&m); m.End != nil {
			if err = m.End.Failure.err(); err == nil {
				return m.End.Status
			}
		}
		_, outErr := os.Stdout.Write(m.Stdout)
		_, errErr := os.Stderr.Write(m.Stderr)
		err = errors.Join(err, outErr, errErr)
	}
	fmt.Fprintln(os.Stderr, err)
	return 128
}

func hasAnyPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}
