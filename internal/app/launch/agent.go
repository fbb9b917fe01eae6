package launch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/creack/pty"
	"github.com/hashicorp/yamux"
	"golang.org/x/term"

	"cratequake/internal/fault"
)

// agent is the container's first process. When it exits, the kernel ends the command too.
type agent struct {
	plan     plan
	launcher dialer
	program  string
	// terminals are the agent's ends of the command's, and copying counts the outputs that have not ended.
	terminals []*os.File
	copying   sync.WaitGroup
}

func runAgent() int {
	session, err := yamux.Server(struct {
		io.ReadCloser
		io.Writer
	}{os.Stdin, os.Stdout}, streamSettings())
	if err != nil {
		return 1
	}
	go func() {
		<-session.CloseChan()
		os.Exit(1)
	}()
	first, err := session.Accept()
	if err != nil {
		return 1
	}
	go acceptAll(session, connectInside)
	a := &agent{launcher: session.Open}
	control := newChannel(first)
	status, err := a.run(control)
	if err := control.end(reply{Status: status}, err); err != nil {
		return 1
	}
	<-session.CloseChan()
	return 0
}

// connectInside serves a connection to a port on which the command listens.
func connectInside(conn net.Conn) {
	c := newChannel(conn)
	var r request
	if c.decoder.Decode(&r) != nil {
		return
	}
	if server, err := net.Dial("tcp", r.Name); err == nil {
		join(server, c)
	}
}

func (a *agent) run(control *channel) (status int, err error) {
	if err := control.decoder.Decode(&a.plan); err != nil {
		return 0, fault.Input("the Linux program does not understand this one (%w); install both from the same release", err)
	}
	if a.program, err = os.Executable(); err != nil {
		return 0, err
	}
	if err := a.listen(); err != nil {
		return 0, err
	}
	if err := a.layOut(); err != nil {
		return 0, err
	}
	var outputs []output
	for _, path := range a.plan.Outputs {
		outputs = append(outputs, watchOutput(path))
	}
	command, err := a.start()
	if err != nil {
		return 0, err
	}
	go a.obey(control, command.Process)
	_ = command.Wait()
	// Nothing that the command left running may keep its output open.
	_ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL)
	a.copying.Wait()
	for _, written := range outputs {
		if sendErr := written.sendBack(a.launcher); sendErr != nil {
			err = errors.Join(err, fmt.Errorf("cannot write %s: %w; check its free space and permissions", written.path, sendErr))
		}
	}
	ending := command.ProcessState.Sys().(syscall.WaitStatus)
	switch {
	case !ending.Signaled():
		return ending.ExitStatus(), err
	case ending.Signal() == syscall.SIGKILL:
		return 0, errors.New("the command was killed in its container; give the engine more memory, and run it again to resume")
	}
	return 128 + int(ending.Signal()), err
}

// listen gives the command its ways out of the container.
func (a *agent) listen() error {
	if err := os.MkdirAll(runFolder, 0o700); err != nil {
		return err
	}
	engine, engineErr := net.Listen("unix", engineSocket)
	ssh, sshErr := net.Listen("unix", sshSocket)
	requests, err := net.Listen("unix", launcherSocket)
	if err := errors.Join(engineErr, sshErr, err); err != nil {
		return err
	}
	go a.launcher.forward(engine, request{Operation: dialEngine})
	go a.launcher.forward(ssh, request{Operation: dialSSHAgent})
	go acceptAll(requests, func(conn net.Conn) {
		if launcher, err := a.launcher(); err == nil {
			join(conn, launcher)
		}
	})
	if a.plan.Network != networkID() {
		for _, address := range a.plan.Loopback {
			a.standIn(address)
		}
	}
	_, err = a.launcher.ask(context.Background(), request{Operation: announceAgent, Name: networkID()}, nil, "")
	return err
}

// standIn listens where a server does on the user's loopback. The agent of another command may have the port for now.
func (a *agent) standIn(address string) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		time.AfterFunc(100*time.Millisecond, func() { a.standIn(address) })
		return
	}
	go a.launcher.forward(listener, request{Operation: dialAddress, Name: address})
}

// layOut puts in place the files that the command reads as it starts.
func (a *agent) layOut() error {
	var err error
	for _, dir := range slices.Concat([]string{programsFolder, cargoHome, a.plan.Dir}, a.plan.Rustups) {
		err = errors.Join(err, os.MkdirAll(dir, 0o755))
	}
	for _, name := range gitPrograms {
		err = errors.Join(err, os.Symlink(a.program, filepath.Join(programsFolder, name)))
	}
	err = errors.Join(err, os.WriteFile(filepath.Join(cargoHome, "config.toml"), a.plan.CargoConfig, 0o600),
		os.Symlink("/proc/self/fd", descriptorsFolder), a.seedVolume(), os.Chdir(a.plan.Dir))
	if err != nil {
		return fmt.Errorf("prepare the container: %w", err)
	}
	user := usersMachine{launcher: a.launcher}
	for how, paths := range map[operation][]string{bringPath: a.plan.Files, bringFolder: a.plan.Folders} {
		for _, path := range paths {
			if err := user.bring(how, path); err != nil {
				return fault.Input("cannot copy %s into the container (%w); check that you may read it", path, err)
			}
		}
	}
	return nil
}

func (a *agent) start() (*exec.Cmd, error) {
	command := &exec.Cmd{Path: a.program, Args: a.plan.Args, SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
	command.Env = append(slices.Clone(a.plan.Env),
		volumeVariable+"="+a.plan.Volume, "PWD="+a.plan.Dir, "PATH="+programsFolder+":"+os.Getenv("PATH"),
		"DOCKER_HOST=unix://"+engineSocket, "SSH_AUTH_SOCK="+sshSocket, "CARGO_HOME="+cargoHome)
	for i, s := range a.plan.Streams {
		file, err := a.connect(i, s)
		if err != nil {
			return nil, err
		}
		defer func() { _ = file.Close() }()
		for _, descriptor := range s.Descriptors {
			switch descriptor {
			case 0:
				command.Stdin = file
				command.SysProcAttr.Setctty = s.Size != nil
			case 1:
				command.Stdout = file
			case 2:
				command.Stderr = file
			default:
				command.ExtraFiles = append(command.ExtraFiles, file)
			}
		}
	}
	return command, command.Start()
}

// connect returns the command's end of a stream.
func (a *agent) connect(index int, s stream) (*os.File, error) {
	ours, theirs, err := a.ends(s)
	if err != nil {
		return nil, err
	}
	c, err := a.launcher.open(request{Operation: openStream, Number: index})
	if err != nil {
		return nil, err
	}
	if !s.Output {
		go func() {
			_, _ = io.Copy(ours, c)
			_ = ours.Close()
		}()
		return theirs, nil
	}
	// The launcher ends its direction, which carries the keys if any, once it has written all the output.
	a.copying.Go(func() { _, _ = io.Copy(ours, c) })
	a.copying.Go(func() {
		_, _ = io.Copy(c, ours)
		_ = c.CloseWrite()
	})
	return theirs, nil
}

func (a *agent) ends(s stream) (ours, theirs *os.File, err error) {
	switch {
	case s.Size == nil && s.Input:
		theirs, ours, err = os.Pipe()
		return ours, theirs, err
	case s.Size == nil:
		return os.Pipe()
	}
	if ours, theirs, err = pty.Open(); err != nil {
		return nil, nil, err
	}
	a.terminals = append(a.terminals, ours)
	if !s.Input {
		// The user's terminal is in its usual mode, and changes the line endings itself.
		_, err = term.MakeRaw(int(theirs.Fd()))
	}
	return ours, theirs, errors.Join(err, resize(ours, *s.Size))
}

func resize(terminal *os.File, to size) error {
	return pty.Setsize(terminal, &pty.Winsize{Rows: to.Rows, Cols: to.Columns})
}

func (a *agent) obey(control *channel, command *os.Process) {
	for {
		var e event
		if control.decoder.Decode(&e) != nil {
			return
		}
		if e.Interrupt {
			_ = command.Signal(os.Interrupt)
		}
		if e.Resize != nil {
			for _, terminal := range a.terminals {
				_ = resize(terminal, *e.Resize)
			}
		}
	}
}
