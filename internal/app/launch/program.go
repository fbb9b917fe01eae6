package launch

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"runtime"

	"cratequake/internal/fault"
	"cratequake/internal/text/shell"
)

// linuxProgram finds the program for the engine's machine: this one, or else the one that was installed with it.
func linuxProgram(architecture string) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	if runtime.GOOS == "linux" && runtime.GOARCH == architecture {
		return self, nil
	}
	return installedWith(self, architecture)
}

// installedWith looks where `go install` puts a program for another system. The packages have the same layout.
func installedWith(self, architecture string) (string, error) {
	// A link on the PATH often leads to an unpacked package.
	self, err := filepath.EvalSymlinks(self)
	if err != nil {
		return "", err
	}
	program := filepath.Join(filepath.Dir(self), "linux_"+architecture, "cratequake")
	if _, err := os.Stat(program); err != nil {
		return "", fault.Input("commands run in a Linux container, and the Linux program %s is missing; copy the folder linux_%s there "+
			"from the package, or run this in the clone that you installed from: "+
			"CGO_ENABLED=0 GOOS=linux GOARCH=%[2]s go build -o %s ./cmd/cratequake",
			program, architecture, shell.Line(program))
	}
	return program, nil
}

const programsInVolume = "launch/programs"

// pathInVolume differs for each build of the program, so that an upgrade does not disturb a command that is running.
func pathInVolume(program string) (string, error) {
	info, err := os.Stat(program)
	if err != nil {
		return "", err
	}
	build := sha256.Sum256(fmt.Append(nil, info.Size(), info.ModTime().UnixNano()))
	return path.Join(programsInVolume, fmt.Sprintf("%.8x", build), agentName), nil
}
