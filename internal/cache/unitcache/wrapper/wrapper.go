// Package wrapper is what cargo runs in place of rustc and of build scripts. It relays or measures.
//
// It starts once per unit, so it takes over in init and imports next to nothing: Go initialises a package as soon
// as its imports are, which here is before the product's large libraries.
package wrapper

import (
	"os"
	"syscall"
)

// Root holds all of ours in a container.
const Root = "/cratequake"

// Executable is where our own executable is mounted, and Run is a folder of this build.
const (
	Executable = Root + "/exe"
	Run        = Root + "/run"
)

// The links to Executable, whose names say what it is to do.
const (
	// Compiler and Script hand a call of rustc or of a build script to the supervisor.
	Compiler = Run + "/rustc"
	Script   = Run + "/script"
	// Refuser fails.
	Refuser = Run + "/refuse"
)

// Measurer is a second mount of our executable. It answers the calls that are in Failures, and runs and measures any other.
const Measurer = Root + "/measure"

// Variable names cargo's wrapper. Build scripts ask to be run again when the better known RUSTC_WRAPPER changes.
const Variable = "CARGO_BUILD_RUSTC_WRAPPER"

// Failures holds pairs of a Call's Identity and a Reply.
const Failures = Run + "/failures"

// Socket is the supervisor's address, in the container's own network namespace.
const Socket = "@cratequake"

// Refused is the Reply that leaves a unit to the plain pass.
var Refused = Reply{Status: 1}

func init() {
	if len(os.Args) == 0 {
		return
	}
	switch os.Args[0] {
	case Compiler, Script:
		finish(ask())
	case Refuser:
		finish(Refused)
	case Measurer:
		finish(replay())
	}
}

func finish(reply Reply) {
	_, _ = os.Stdout.Write(reply.Stdout)
	_, _ = os.Stderr.Write(reply.Stderr)
	syscall.Exit(reply.Status)
}

func thisCall() Call {
	dir, _ := syscall.Getwd()
	return Call{Role: os.Args[0], Dir: dir, Args: os.Args[1:], Env: os.Environ()}
}

func ask() Reply {
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil || syscall.Connect(fd, &syscall.SockaddrUnix{Name: Socket}) != nil {
		return Refused
	}
	connection := os.NewFile(uintptr(fd), Socket)
	if Send(connection, thisCall().Encode()) != nil {
		return Refused
	}
	message, err := Receive(connection)
	if err != nil {
		return Refused
	}
	return DecodeReply(message)
}

func replay() Reply {
	call := thisCall()
	known, _ := os.ReadFile(Failures)
	identity := string(call.Identity())
	for pairs := split(known); len(pairs) >= 2; pairs = pairs[2:] {
		if string(pairs[0]) == identity {
			return DecodeReply(pairs[1])
		}
	}
	if len(call.Args) == 0 {
		return Refused
	}
	return runMeasured(call)
}

// LookPath finds a program as a shell would, or returns its name.
func LookPath(program, path string) string {
	for i := range len(program) {
		if program[i] == '/' {
			return program
		}
	}
	for start, i := 0, 0; i <= len(path); i++ {
		if i < len(path) && path[i] != ':' {
			continue
		}
		candidate := path[start:i] + "/" + program
		if info, err := os.Stat(candidate); err == nil && !info.IsDir() && info.Mode()&0o111 != 0 {
			return candidate
		}
		start = i + 1
	}
	return program
}
