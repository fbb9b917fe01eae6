package wrapper

import (
	"os"
	"strconv"
	"syscall"
	"time"
)

// runMeasured runs a call to its end, and ends as it did.
func runMeasured(call Call) Reply {
	files := []uintptr{os.Stdin.Fd(), os.Stdout.Fd(), os.Stderr.Fd()}
	pid, err := syscall.ForkExec(LookPath(call.Args[0], os.Getenv("PATH")), call.Args, &syscall.ProcAttr{Env: call.Env, Files: files})
	var status syscall.WaitStatus
	var usage syscall.Rusage
	for waiting := err == nil; waiting; waiting = err == syscall.EINTR { //nolint:errorlint // Package errors would delay our init.
		_, err = syscall.Wait4(pid, &status, 0, &usage)
	}
	if err == nil && status.Signaled() {
		// Cargo must see the signal, and Go would catch one that we sent to ourselves.
		err = syscall.Exec("/bin/sh", []string{"sh", "-c", "kill -" + strconv.Itoa(int(status.Signal())) + " $$"}, nil)
	}
	switch {
	case err != nil:
		return Reply{Status: 127, Stderr: []byte(call.Args[0] + ": " + err.Error() + "\n")}
	case status.ExitStatus() != 0:
		return Reply{Status: status.ExitStatus()}
	}
	return Reply{Stderr: CostLine(call, time.Duration(usage.Utime.Nano()+usage.Stime.Nano()), usage.Maxrss<<10)}
}

// CostLine says what a call of rustc took, or nothing for a call that is not cargo's own.
// Cargo passes the line on, and repeats it for a unit that is fresh. Package cargo reads it.
func CostLine(call Call, cpu time.Duration, memory int64) []byte {
	kind, name, output, fromCargo := "lib", "", "check", false
	for i, arg := range call.Args {
		switch {
		case i > 0 && call.Args[i-1] == "--crate-name":
			name = arg
		case arg == "--test":
			kind = "test"
		case i > 0 && arg == "bin" && call.Args[i-1] == "--crate-type":
			kind = "bin"
		case arg == "--emit=dep-info,link" || arg == "--emit=dep-info,metadata,link":
			output = "build"
		case arg == "--error-format=json":
			fromCargo = true
		}
	}
	pkg, version := call.Variable("CARGO_PKG_NAME"), call.Variable("CARGO_PKG_VERSION")
	if !fromCargo || name == "" || pkg == "" {
		return nil
	}
	return []byte("cratequake: " + pkg + " " + version + " (" + output + " of " + kind + " " + name + ") took " +
		strconv.FormatFloat(cpu.Seconds(), 'f', 2, 64) + " s of CPU and " + strconv.FormatInt(memory>>20, 10) + " MiB\n")
}

// Variable is the value of one of the call's environment variables.
func (c Call) Variable(name string) string {
	for _, setting := range c.Env {
		if len(setting) > len(name) && setting[:len(name)+1] == name+"=" {
			return setting[len(name)+1:]
		}
	}
	return ""
}
