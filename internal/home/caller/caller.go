// Package caller reaches the machine on which the user typed the command, when the command runs in a container.
// Code that reads or writes the user's own files goes through it. Package app/launch provides the connection.
package caller

import (
	"context"

	"cratequake/internal/files/tree"
)

// Remote is nil when the command runs on the user's machine. It is set before the command starts.
var Remote Machine

// Machine is the user's. Its methods are safe for concurrent use, and take paths as the user knows them.
type Machine interface {
	// Bring gives this container a copy of a file, at the same path. Of a folder it makes only the subfolders, empty.
	Bring(path string) error
	// BringToolchain returns a folder of the home that has what builds need of a toolchain's folder.
	BringToolchain(ctx context.Context, dir string) (string, error)
	// CopySubject and CopyPatch fill dst with what package pin would take of a folder.
	CopySubject(ctx context.Context, folder, dst string, options tree.Options, manifestSize int64) (base string, err error)
	CopyPatch(ctx context.Context, folder, dst string) error
	// Publish sends the report in dir from the user's machine, which has the credentials for that.
	Publish(ctx context.Context, dir, destination, entry string) (sent, unchanged int, url string, err error)
	// DefaultIndex asks the user's cargo for the address of its registry.
	DefaultIndex(ctx context.Context) (string, error)
}

// Bring makes a path that the user named ready to be looked at. What cannot be brought is then found missing.
func Bring(path string) {
	if Remote != nil {
		_ = Remote.Bring(path)
	}
}
