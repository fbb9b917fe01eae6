// Command cargo-quake is what cargo runs for `cargo quake`. It starts cratequake under its own name.
package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

func main() {
	program, err := find()
	if err == nil {
		err = syscall.Exec(program, append([]string{"cargo-quake"}, os.Args[1:]...), os.Environ())
	}
	fmt.Fprintf(os.Stderr, "cargo-quake: %v; install cratequake beside cargo-quake or on the PATH\n", err)
	os.Exit(2)
}

// find prefers the program that was installed together with this one.
func find() (string, error) {
	if self, err := os.Executable(); err == nil {
		if program, err := exec.LookPath(filepath.Join(filepath.Dir(self), "cratequake")); err == nil {
			return program, nil
		}
	}
	return exec.LookPath("cratequake")
}
