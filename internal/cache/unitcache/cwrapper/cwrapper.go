// Package cwrapper is what a confined build script runs in place of a C or C++ compiler. It preprocesses the file
// with the script's own rights, and asks the supervisor for the object. Whatever that cannot serve goes to the real compiler.
package cwrapper

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"cratequake/internal/cache/unitcache/wrapper"
)

const (
	// Role is the link to our executable that the stand-ins name as their interpreter.
	Role = wrapper.Run + "/c"
	// Dir holds the stand-ins, and goes first on a script's PATH.
	Dir = wrapper.Run + "/c-compilers"
	// Socket is the descriptor over which the supervisor is handed a connection for each request.
	Socket = 5
)

// Install writes a stand-in for each compiler that is on a search path, and returns the real ones.
func Install(searchPath string) (compilers []string, err error) {
	err = os.MkdirAll(Dir, 0o755)
	for _, name := range []string{"cc", "c++", "gcc", "g++"} {
		if found := wrapper.LookPath(name, searchPath); found != name {
			compilers = append(compilers, found)
			err = errors.Join(err, os.WriteFile(path.Join(Dir, name), []byte("#!"+Role+"\n"), 0o755))
		}
	}
	return compilers, err
}

func init() {
	if len(os.Args) < 2 || os.Args[0] != Role {
		return
	}
	// GCC finds its own folder by searching the PATH for its name.
	search := strings.Join(slices.DeleteFunc(strings.Split(os.Getenv("PATH"), ":"), func(dir string) bool { return dir == Dir }), ":")
	_ = os.Setenv("PATH", search)
	name, args := path.Base(os.Args[1]), os.Args[2:]
	compiler := wrapper.LookPath(name, search)
	if call, plain := parse(args); plain && compileShared(compiler, call) {
		os.Exit(0)
	}
	err := syscall.Exec(compiler, append([]string{name}, args...), os.Environ())
	_, _ = os.Stderr.WriteString(name + ": " + err.Error() + "\n")
	os.Exit(127)
}

var lineMarker = regexp.MustCompile(`(?m)^# \d+ ".*`)

// compileShared prints nothing unless it succeeds, so that every error is the real compiler's.
func compileShared(compiler string, c call) bool {
	if kind, err := syscall.GetsockoptInt(Socket, syscall.SOL_SOCKET, syscall.SO_TYPE); err != nil || kind != syscall.SOCK_SEQPACKET {
		return false
	}
	var complaints bytes.Buffer
	preprocess := exec.Command(compiler, c.preprocessing...)
	preprocess.Stderr = &complaints
	text, err := preprocess.Output()
	if err != nil || complaints.Len() > 0 {
		return false
	}
	// The folder's name differs between toolchains. In a marker it reaches only messages and debug information.
	if out := []byte(os.Getenv("OUT_DIR")); len(out) > 0 && bytes.Contains(text, out) {
		text = lineMarker.ReplaceAllFunc(text, func(line []byte) []byte { return bytes.ReplaceAll(line, out, []byte("/out")) })
	}
	reply, err := ask(Request{Compiler: compiler, IsC: c.isC, Flags: c.compiling, Text: text})
	if err != nil || reply.Status != 0 || os.WriteFile(c.object, reply.Stdout, 0o644) != nil {
		return false
	}
	_, _ = os.Stderr.Write(reply.Stderr)
	return true
}

// ask gets the object as the reply's Stdout.
func ask(request Request) (wrapper.Reply, error) {
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|closeOnExec, 0)
	if err != nil {
		return wrapper.Refused, err
	}
	connection := os.NewFile(uintptr(ends[0]), "supervisor")
	err = errors.Join(syscall.Sendmsg(Socket, []byte{0}, syscall.UnixRights(ends[1]), nil, noSignal), syscall.Close(ends[1]))
	if err == nil {
		err = wrapper.Send(connection, request.Encode())
	}
	if err != nil {
		return wrapper.Refused, err
	}
	message, err := wrapper.Receive(connection)
	return wrapper.DecodeReply(message), err
}

// Request is all that decides one object.
type Request struct {
	Compiler string
	// IsC is false for a file whose name says that it is C++.
	IsC   bool
	Flags []string
	// Text is preprocessed.
	Text []byte
}

// Encode is the inverse of DecodeRequest.
func (r Request) Encode() []byte {
	language := "c++"
	if r.IsC {
		language = "c"
	}
	return append([]byte(strings.Join(append([]string{r.Compiler, language}, r.Flags...), "\x00")+"\x00\x00"), r.Text...)
}

// DecodeRequest returns a Request without a Compiler if the message is none.
func DecodeRequest(message []byte) Request {
	head, text, _ := bytes.Cut(message, []byte("\x00\x00"))
	words := strings.Split(string(head), "\x00")
	if len(words) < 2 {
		return Request{}
	}
	return Request{Compiler: words[0], IsC: words[1] == "c", Flags: words[2:], Text: text}
}
