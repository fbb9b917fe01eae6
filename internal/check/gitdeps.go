package check

import (
	"context"

	"cratequake/gitrepo"
	"cratequake/internal/subject"
	"cratequake/internal/text/plainlog"
)

// cloneGit is cargo.LockOptions.CloneGit. A folder is the user's own, and a registry crate is a stranger's.
func (t *Trial) cloneGit(ctx context.Context, url string, revisions []string, dir string) error {
	options := gitrepo.CloneOptions{Revisions: revisions, Log: plainlog.New(t.checker.Notice)}
	switch s := t.job.Subject; s.Kind {
	case subject.Repository:
		options.Dependent = s.URL
	case subject.Folder:
		options.Dependent = "file:///"
	}
	return gitrepo.CloneDependency(ctx, url, dir, options)
}
