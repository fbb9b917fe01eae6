//go:build engines

package main

import (
	"path/filepath"
	"testing"
)

// TestThisEngine tries the engine at DOCKER_HOST with `doctor` and one case for each limit. `make test` has the same cases.
func TestThisEngine(t *testing.T) {
	shared := newWorld(t)
	// The cases have no dependencies, and a rootless engine could not reach a registry on loopback.
	shared.setenv("CARGO_HOME", t.TempDir())
	t.Run("doctor", func(t *testing.T) {
		t.Log(shared.in(t).want(0, "doctor", "--image", "host").stdout)
	})
	for _, c := range []struct{ limit, file string }{
		{"cores", "one-core"}, {"memory", "out-of-memory"}, {"processes", "too-many-processes"},
		{"time", "never-finishes"}, {"disk", "fills-the-disk"}, {"output", "error-after-flood"},
	} {
		t.Run(c.limit, func(t *testing.T) {
			w := shared.in(t)
			w.dir = t.TempDir()
			runCase(w, filepath.Join("testdata", "cases", c.file+".txtar"))
		})
	}
}
