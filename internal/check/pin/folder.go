package pin

import (
	"context"
	"fmt"
	"path/filepath"

	"cratequake/cargo"
	"cratequake/internal/files/tree"
)

// CopyFolder copies a folder or, if it is a member of one, its whole workspace. It returns the folder's place in the copy.
func (p *Pinner) CopyFolder(ctx context.Context, folder, to string, options tree.Options) (string, error) {
	folder, err := filepath.EvalSymlinks(folder)
	if err != nil {
		return "", fmt.Errorf("the folder cannot be read: %w", err)
	}
	root := cargo.WorkspaceOf(folder)
	if root != folder && options.Log != nil {
		options.Log("the folder is built within the workspace at " + root)
	}
	options.Exclude = []string{p.Dirs.Data, p.Dirs.Cache}
	if err := tree.CopyFolder(ctx, root, to, options); err != nil {
		return "", err
	}
	return filepath.Rel(root, folder)
}
