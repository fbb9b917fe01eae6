package publish

import (
	"context"
	"os"
	"slices"

	"cratequake/gitrepo"
)

// Without this file, GitHub Pages runs the report through Jekyll, which drops names that start with "_" or ".".
const noJekyll = ".nojekyll"

// toBranch needs no order among the files: one commit brings them all.
func toBranch(ctx context.Context, r report, to Destination) (Summary, error) {
	var files []gitrepo.File
	for _, f := range r.files {
		files = append(files, gitrepo.File{Name: f.name, Source: f.source})
	}
	marked := slices.ContainsFunc(r.files, func(f file) bool { return f.name == noJekyll })
	if !marked {
		files = append(files, gitrepo.File{Name: noJekyll, Source: os.DevNull})
	}
	changed, err := gitrepo.Push(ctx, to.repository, to.branch, "Publish a cratequake report", files)
	if err != nil {
		return Summary{}, err
	}
	summary := Summary{URL: to.pagesURL(r.entry().name)}
	for _, f := range changed {
		if marked || f.Name != noJekyll {
			summary.Sent++
		}
	}
	summary.Unchanged = len(r.files) - summary.Sent
	return summary, nil
}
