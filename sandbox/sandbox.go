// Package sandbox runs one command in a Docker container under hard limits.
//
// A command that fails is a value, an Exit. An error means that it could not be run.
package sandbox

import (
	"io"
	"time"
)

// Command is what to run, and with what.
type Command struct {
	Image string
	Args  []string
	// Env is the whole environment, beside what the image sets.
	Env    []string
	Dir    string
	Mounts []Mount
	// Network shares the host's network. The default is a loopback of its own, and no /etc/hosts.
	Network bool
	Limits  Limits
	// Owner labels the container, so that RemoveOwned can find it after its process died.
	Owner string
	// Ready, if set, is called once the container has started. The command and its time limit begin when it returns.
	Ready func() error
	// Stdout and Stderr default to discarding.
	Stdout, Stderr io.Writer
}

// Mount shows a file or folder of the host, read-only by default.
type Mount struct {
	Source, Target string
	Writable       bool
}

// Limits bound a command. A zero field sets no limit.
type Limits struct {
	Memory    int64         `json:"memory"`
	CPUs      float64       `json:"cpus"`
	Processes int64         `json:"processes"`
	Timeout   time.Duration `json:"timeout"`
	// Disk bounds the size of the host's folder DiskFolder.
	Disk       int64  `json:"disk"`
	DiskFolder string `json:"-"`
}

// Limit names the limit that a command hit.
type Limit string

// The limits that can end a command.
const (
	Memory    Limit = "memory"
	Time      Limit = "time"
	Disk      Limit = "disk"
	Processes Limit = "process"
)

// Exit is how a command ended.
type Exit struct {
	Code int
	// Limit can be set with a Code of 0, when the kernel killed a child whose parent carried on.
	Limit Limit
}
