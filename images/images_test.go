package images

import (
	"regexp"
	"testing"
)

func TestSlimRunsACompilerFromUbuntu2404(t *testing.T) {
	// The minor version of each base image's glibc. A new base needs its own here.
	glibc := map[string]int{"debian:bookworm-slim": 36, "ubuntu:24.04": 39, "debian:trixie-slim": 41}
	base := string(regexp.MustCompile(`(?m)^FROM (\S+)`).FindSubmatch(dockerfile)[1])
	if glibc[base] < glibc["ubuntu:24.04"] {
		t.Errorf("the glibc of %s is too old, or is not listed", base)
	}
}
