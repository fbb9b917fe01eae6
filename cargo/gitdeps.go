package cargo

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"cratequake/internal/fault"
	"cratequake/internal/files/fileio"
	"cratequake/internal/text/redact"
	"cratequake/sandbox"
)

// No container has the user's git credentials or git configuration. So where cargo cannot fetch a git repository,
// the host clones it, and cargo fetches from that clone under the same address. A clone may be private, so from then on
// the subject keeps its git downloads to itself: any build can read the shared ones.

// clonesHome is XDG_CONFIG_HOME while fetching. Its folder git holds the clones, and the configuration that leads to them.
const clonesHome = "/clones"

var (
	gitFetchFailed = regexp.MustCompile(`failed to (?:(?:clone|fetch) into|fetch submodule)`)
	gitSource      = regexp.MustCompile("(?m)(?:^ *[Uu]nable to update|failed to fetch submodule `.*` from) " + `([^\s"\\]+:[^\s"\\]+)$`)
	// The host would only wait for such a server again.
	gitServerFails = regexp.MustCompile(`Operation too slow|(?:got|status code:) 5\d\d`)
	diskTrouble    = regexp.MustCompile(`(?i)no space left|input/output error`)
)

// gitFailure is cargo's failure to fetch one repository.
type gitFailure struct {
	address string
	// revision is the dependency's rev, if it has one.
	revision string
	// context is the complaint up to the repository, which names the dependency.
	context string
	said    answer
}

// unfetchedRepository finds the repository that cargo could not fetch: a dependency, or a submodule of one.
func (a answer) unfetchedRepository() (gitFailure, bool) {
	complaint := a.complaint()
	matches := gitSource.FindAllStringSubmatchIndex(complaint, -1)
	if !a.says(gitFetchFailed) || a.says(gitServerFails) || a.says(diskTrouble) || len(matches) == 0 {
		return gitFailure{}, false
	}
	last := matches[len(matches)-1]
	address, query, _ := splitGitSource(complaint[last[2]:last[3]])
	return gitFailure{address: address, revision: query.Get("rev"), context: complaint[:last[1]], said: a}, true
}

// splitGitSource reads ADDRESS?QUERY#COMMIT.
func splitGitSource(source string) (address string, query url.Values, commit string) {
	source, commit, _ = strings.Cut(strings.TrimPrefix(source, "git+"), "#")
	address, rest, _ := strings.Cut(source, "?")
	query, _ = url.ParseQuery(rest)
	return address, query, commit
}

// run runs the steps, and again each time that a repository had to be cloned for them.
func (f fetcher) run(ctx context.Context, steps []step) error {
	const mostClones = 200
	var cloned []string
	for {
		if err := f.runOnce(ctx, steps); err != nil || f.cloneGit == nil || f.offline {
			return err
		}
		var failure gitFailure
		found := slices.ContainsFunc(steps, func(s step) (found bool) {
			failure, found = s.answer.unfetchedRepository()
			return found
		})
		switch {
		case !found:
			return nil
		case slices.Contains(cloned, failure.address):
			// The repository lacks what the subject asks for.
			return rejectResolve(failure.said.readable())
		case len(cloned) == mostClones:
			return rejectResolve(fmt.Sprintf("more than %d git dependencies cannot be fetched by cargo itself; vendor them", mostClones))
		}
		if err := f.clone(ctx, failure); err != nil {
			return err
		}
		cloned = append(cloned, failure.address)
		for _, s := range steps {
			*s.answer = answer{}
		}
	}
}

func (f fetcher) clonesFolder() string { return filepath.Join(f.scratch, "clones") }

func (f fetcher) clone(ctx context.Context, failure gitFailure) error {
	f.log.Add("cargo cannot fetch "+redact.Secrets(failure.address)+", so it is cloned outside the container", true, false)
	name := fmt.Sprintf("%.10x", sha256.Sum256([]byte(failure.address)))
	dir := filepath.Join(f.clonesFolder(), name)
	if err := errors.Join(os.RemoveAll(dir), makeFolders(dir, ".")); err != nil {
		return err
	}
	if err := f.cloneGit(ctx, failure.address, f.revisionsOf(failure), dir); err != nil {
		rejection := rejectResolve(answer{stderr: failure.context}.readable() + "\n\nCaused by:\n  " + redact.Secrets(err.Error()))
		if fault.IsTransient(err) || ctx.Err() != nil {
			return fault.Transient(rejection)
		}
		return rejection
	}
	rule := fmt.Sprintf("[url \"file://%s\"]\n\tinsteadOf = \"%s\"\n", path.Join(clonesHome, "git", name), failure.address)
	return errors.Join(fileio.Append(filepath.Join(f.clonesFolder(), "config"), rule), sandbox.Grant(f.clonesFolder()))
}

// revisionsOf lists the commits and refs of a repository that the subject names, since no branch may lead to them.
func (f fetcher) revisionsOf(failure gitFailure) []string {
	revisions := strings.Fields(failure.revision)
	root, err := os.OpenRoot(f.project.tree)
	if err != nil {
		return revisions
	}
	defer func() { _ = root.Close() }()
	lockfile, _ := readAtMost(root, path.Join(f.project.root, lockfileName), lockfileSize(f.project.manifestSize))
	for _, locked := range Packages(lockfile) {
		if address, query, commit := splitGitSource(locked.Source); address == failure.address {
			revisions = append(append(revisions, commit), query["rev"]...)
		}
	}
	return revisions
}

// ownDownloads takes the place of the shared downloads for git, once there is a clone. Before that it is empty.
func (f fetcher) ownDownloads() string {
	if _, err := os.Stat(f.clonesFolder()); err != nil {
		return ""
	}
	return filepath.Join(f.scratch, "git-downloads")
}

// withClones lets a command's cargo find the clones, if there are any.
func (f fetcher) withClones(command sandbox.Command) (sandbox.Command, error) {
	own := f.ownDownloads()
	if own == "" {
		return command, nil
	}
	for _, home := range command.Mounts {
		if filepath.Dir(home.Source) != filepath.Clean(f.downloadsRoot) {
			continue
		}
		git := filepath.Join(filepath.Base(home.Source), "git")
		if err := errors.Join(makeFolders(own, git), sandbox.Grant(own)); err != nil {
			return command, err
		}
		over := sandbox.Mount{Source: filepath.Join(own, git), Target: home.Target + "/git", Writable: true}
		command.Mounts = append(command.Mounts, over)
	}
	command.Mounts = append(command.Mounts, sandbox.Mount{Source: f.clonesFolder(), Target: path.Join(clonesHome, "git")})
	command.Env = append(command.Env, "XDG_CONFIG_HOME="+clonesHome)
	return command, nil
}

// downloadsOf is the folder in which a side's build finds one kind of download, given the CARGO_HOME that it shares.
func (s *lockedSide) downloadsOf(kind, shared string) string {
	if kind == "git" && s.fetched.ownDownloads != "" {
		return filepath.Join(s.fetched.ownDownloads, filepath.Base(shared), kind)
	}
	return filepath.Join(shared, kind)
}
