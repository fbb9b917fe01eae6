package gitrepo

import (
	"bytes"
	"context"
	"fmt"
	"path"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/config"

	"cratequake/internal/files/tree"
	"cratequake/internal/text/redact"
)

// A submodule costs a connection, so it counts as many files. A low limit on files does not lower their number.
const filesPerSubmodule = 500

// admit refuses too many submodules before any of them is fetched.
func (x *export) admit(links []gitlink, declared map[string]declaration) error {
	for _, link := range links {
		if d := declared[link.name]; d.url != "" && !d.disabled {
			x.submodules++
		}
	}
	if most := max(x.maxFiles, tree.DefaultMaxFiles) / filesPerSubmodule; x.submodules > most {
		return fmt.Errorf("%w of %d submodules; raise it with --max-source-files, which allows one for each %d files", tree.ErrLimit, most, filesPerSubmodule)
	}
	return nil
}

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
		return leaveEmpty(redact.Message(err.Error()))
	}
	for _, way := range origin.alternatives() {
		if err = x.repository(ctx, way, commit.String(), at); !isGone(err) {
			break
		}
	}
	switch {
	case isGone(err):
		return leaveEmpty(redact.Message(err.Error()))
	case err != nil:
		return fmt.Errorf("submodule %q: %w", at, err)
	}
	return nil
}
