package gitrepo

import (
	"bytes"
	"context"
	"fmt"
	"path"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/config"
)

// Each one costs a connection, so the limit on files is no bound on their time.
const mostSubmodules = 1000

// declaration is what .gitmodules says about one path.
type declaration struct {
	url      string
	disabled bool
}

// parseGitmodules keeps what precedes a syntax error: the rest is reported as undeclared.
func parseGitmodules(text []byte) map[string]declaration {
	parsed := config.New()
	_ = config.NewDecoder(bytes.NewReader(bytes.TrimPrefix(text, []byte("\ufeff")))).Decode(parsed)
	declared := map[string]declaration{}
	for _, section := range parsed.Section("submodule").Subsections {
		declared[path.Clean(section.Option("path"))] = declaration{section.Option("url"), section.Option("update") == "none"}
	}
	return declared
}

// submodule fills the folder at. Many builds never look there, so one that is gone does not stop the export.
// A fault of the network does: the same commit must always give the same tree.
func (x *export) submodule(ctx context.Context, parent address, d declaration, commit plumbing.Hash, at string) error {
	leaveEmpty := func(reason string) error {
		x.w.Logf("left the submodule %q empty: %s", at, reason)
		return nil
	}
	switch {
	case d.url == "":
		return leaveEmpty(".gitmodules gives no address for it")
	case d.disabled:
		return leaveEmpty(".gitmodules says `update = none`")
	}
	origin, err := parent.submodule(d.url)
	if err != nil {
		return leaveEmpty(oneLine(err))
	}
	if x.submodules++; x.submodules > mostSubmodules {
		return fmt.Errorf("the source has more than %d submodules; clone it yourself and name the folder", mostSubmodules)
	}
	for _, way := range origin.alternatives() {
		if err = x.repository(ctx, way, commit.String(), at); !isGone(err) {
			break
		}
	}
	switch {
	case isGone(err):
		return leaveEmpty(oneLine(err))
	case err != nil:
		return fmt.Errorf("submodule %q: %w", at, err)
	}
	return nil
}
