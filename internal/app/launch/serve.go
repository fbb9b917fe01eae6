package launch

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"net"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"cratequake/internal/check/pin"
	"cratequake/internal/fault"
	"cratequake/internal/files/atomicfile"
	"cratequake/internal/files/tree"
	"cratequake/internal/registry"
	"cratequake/internal/report/publish"
	"cratequake/internal/toolchain"
)

// server is the launcher's side: it answers the requests of one container.
type server struct {
	container *Container
	command   Command
	agent     dialer
	streams   *streams
	// brought has the size and time of each file that the container has.
	brought sync.Map
}

func (s *server) serve(ctx context.Context, conn net.Conn) {
	c := newChannel(conn)
	var r request
	if c.decoder.Decode(&r) != nil {
		return
	}
	var other net.Conn
	var err error
	switch r.Operation {
	case dialEngine:
		other, err = s.container.remote.Dial(ctx)
	case dialSSHAgent:
		other, err = net.Dial("unix", os.Getenv("SSH_AUTH_SOCK"))
	case dialAddress:
		other, err = net.Dial("tcp", r.Name)
	case openStream:
		s.streams.serve(r.Number, c)
	default:
		_ = c.end(s.answer(ctx, c, r))
	}
	if other != nil && err == nil {
		join(other, c)
	}
}

func (s *server) answer(ctx context.Context, c *channel, r request) (answer reply, err error) {
	switch r.Operation {
	case bringPath, bringFolder:
		err = s.sendPath(ctx, c, r)
	case bringToolchain:
		answer.Text, err = sendToolchain(untilClosed(ctx, c), c, r)
	case bringHome:
		err = sendHome(ctx, c, s.container.options.Dirs.Data)
	case copySubject, copyPatch:
		return s.sendCopy(untilClosed(ctx, c), c, r)
	case publishReport:
		return publishFromHere(ctx, c, r)
	case findDefaultIndex:
		answer.Text, err = registry.AskCargo(ctx, "cargo")
	case runGit:
		answer.Status, err = serveGit(ctx, c, r)
	case announceAgent:
		if err = s.container.remember(); err == nil && r.Name != networkID() {
			err = s.listen(ctx)
		}
	case returnOutput:
		_, err = c.receive(r.Name)
	}
	return answer, err
}

// untilClosed ends when the other side, which has nothing more to send, gives up.
func untilClosed(ctx context.Context, c *channel) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		_, _ = io.Copy(io.Discard, c)
		cancel()
	}()
	return ctx
}

// sendPath sends nothing for a path that leads nowhere. The command then says so in its own words.
func (s *server) sendPath(ctx context.Context, c *channel, r request) error {
	name := path.Clean(r.Args[0])
	info, err := os.Stat(r.Name)
	switch {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR):
		return nil
	case err != nil:
		return err
	case info.IsDir() && r.Operation == bringFolder:
		return c.sendTree(ctx, r.Name, name, true)
	case info.IsDir():
		return sendSubfolders(c, r.Name, name, info)
	}
	type version struct {
		path           string
		size, modified int64
	}
	key := version{r.Name, info.Size(), info.ModTime().UnixNano()}
	if _, has := s.brought.Load(key); has {
		return nil
	}
	if err := c.sendEntry(name, r.Name, info); err != nil {
		return err
	}
	s.brought.Store(key, true)
	return nil
}

func sendSubfolders(c *channel, dir, name string, info fs.FileInfo) error {
	err := c.sendEntry(name, dir, info)
	entries, _ := os.ReadDir(dir)
	for _, found := range entries {
		if err == nil && (found.IsDir() || found.Type() == fs.ModeSymlink && isFolder(filepath.Join(dir, found.Name()))) {
			err = c.encoder.Encode(message{Entry: &entry{Name: path.Join(name, found.Name()), Mode: fs.ModeDir}})
		}
	}
	return err
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// sendToolchain sends the files only if the volume has no copy with their signature.
func sendToolchain(ctx context.Context, c *channel, r request) (signature string, err error) {
	files, signature, err := toolchain.FilesOf(r.Name)
	if err != nil || slices.Contains(r.Args, signature) {
		return signature, err
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		info, err := os.Stat(files[name])
		if err := errors.Join(err, ctx.Err()); err != nil {
			return "", err
		}
		if err := c.sendEntry(name, files[name], info); err != nil {
			return "", err
		}
	}
	return signature, nil
}

// sendCopy copies a folder by the same code as a command that runs here, so the same files are built and the same limits hold.
func (s *server) sendCopy(ctx context.Context, c *channel, r request) (answer reply, err error) {
	scratch, remove, err := atomicfile.TemporaryFolder(s.container.options.Dirs.Cache)
	if err != nil {
		return answer, fault.Transient(err)
	}
	defer remove()
	copied := filepath.Join(scratch, "copy")
	pinner := pin.Pinner{Dirs: s.container.options.Dirs}
	if r.Operation == copyPatch {
		err = pinner.CopyPatchFolder(ctx, r.Name, copied)
	} else {
		log := func(line string) { answer.Lines = append(answer.Lines, line) }
		options := tree.Options{MaxBytes: r.MaxBytes, MaxFiles: r.MaxFiles, Log: log}
		answer.Text, err = pinner.CopyFolder(ctx, r.Name, copied, options, r.ManifestSize)
	}
	if err != nil {
		return answer, err
	}
	return answer, fault.Transient(c.sendTree(ctx, copied, ".", false))
}

func publishFromHere(ctx context.Context, c *channel, r request) (reply, error) {
	dir, remove, err := atomicfile.TemporaryFolder(os.TempDir())
	if err != nil {
		_, _ = c.receive("")
		return reply{}, err
	}
	defer remove()
	if _, err := c.receive(dir); err != nil {
		return reply{}, err
	}
	destination, err := publish.ParseDestination(r.Name)
	if err != nil {
		return reply{}, err
	}
	done, err := publish.Publish(untilClosed(ctx, c), dir, destination, r.Args[0])
	return reply{Text: done.URL, Sent: done.Sent, Unchanged: done.Unchanged}, err
}

func serveGit(ctx context.Context, c *channel, r request) (status int, err error) {
	args := r.Args
	if r.Name != "git" {
		args = append([]string{"upload-pack"}, args...)
	}
	git := exec.CommandContext(ctx, "git", args...)
	// The working folder may be a stranger's checkout, and a credential helper must find no terminal to ask on.
	git.Dir, git.Env, git.SysProcAttr = "/", append(os.Environ(), r.Env...), &syscall.SysProcAttr{Setsid: true}
	git.Stdout = writerFunc(func(data []byte) error { return c.encoder.Encode(message{Stdout: data}) })
	git.Stderr = writerFunc(func(data []byte) error { return c.encoder.Encode(message{Stderr: data}) })
	git.WaitDelay = time.Minute
	input, err := git.StdinPipe()
	if err != nil {
		return 0, err
	}
	go func() {
		_, _ = io.Copy(input, c)
		_ = input.Close()
	}()
	if err := git.Run(); git.ProcessState == nil {
		return 0, err
	}
	return git.ProcessState.ExitCode(), nil
}

// listen takes connections here for the command's servers, which are on another network.
func (s *server) listen(ctx context.Context) error {
	for _, address := range s.command.Listens {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return fault.Input("cannot listen on %s (%w); choose another address", address, err)
		}
		context.AfterFunc(ctx, func() { _ = listener.Close() })
		go s.agent.forward(listener, request{Operation: dialAddress, Name: address})
	}
	return nil
}
