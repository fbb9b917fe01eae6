// Package publish copies a finished report to a folder, an S3 bucket or a git branch.
package publish

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"cratequake/internal/fault"
)

// Summary says what Publish did, also when it failed part of the way.
type Summary struct {
	Sent, Unchanged int
	URL             string // where a browser finds the entry page; empty when that cannot be known
}

// Report files are small, so the time goes to round trips. Minio keeps this many connections open.
const parallelFiles = 16

// Publish sends the files of reportDir that differ from those at the destination, and leaves other files there alone.
// The entry page, which leads to the others, changes last, and not at all after a failure, so the report there always works.
func Publish(ctx context.Context, reportDir string, to Destination, entry string) (Summary, error) {
	r, err := readReport(reportDir, entry)
	switch {
	case err != nil:
		return Summary{}, err
	case to.bucket != "":
		return toBucket(ctx, r, to)
	case to.repository != "":
		return toBranch(ctx, r, to)
	case to.folder != "":
		return toFolder(ctx, r, to.folder)
	}
	return Summary{}, fault.Input("there is no destination; %s", forms)
}

type report struct {
	dir   string
	files []file // the entry page is the last
}

type file struct {
	name   string // below the report's folder, with slashes
	source string
	size   int64
}

func (r report) entry() file { return r.files[len(r.files)-1] }

// readReport lists regular files only: a link could publish something that is not part of the report.
func readReport(dir, entry string) (report, error) {
	r := report{dir: dir}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, found fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if found.IsDir() && found.Name() == ".git" {
			return fs.SkipDir
		}
		if !found.Type().IsRegular() || found.Name() == ".git" {
			return nil
		}
		info, err := found.Info()
		if err == nil {
			r.files = append(r.files, file{name, filepath.Join(dir, name), info.Size()})
		}
		return err
	})
	if err != nil {
		return r, fault.Input("cannot read the report in %s (%w); write it with `cratequake report`", dir, err)
	}
	at := slices.IndexFunc(r.files, func(f file) bool { return f.name == entry })
	if at < 0 {
		return r, fault.Input("%s holds no %s; write the report with `cratequake report`", dir, entry)
	}
	last := len(r.files) - 1
	r.files[at], r.files[last] = r.files[last], r.files[at]
	return r, nil
}

// sendAll gives every file to send, several at once, and the entry page only when all others have arrived.
func (r report) sendAll(ctx context.Context, send func(context.Context, file) (sent bool, err error)) (Summary, error) {
	var sent, unchanged atomic.Int64
	sendOne := func(ctx context.Context, f file) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		differed, err := send(ctx, f)
		if differed {
			sent.Add(1)
		} else if err == nil {
			unchanged.Add(1)
		}
		return err
	}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(parallelFiles)
	for _, f := range r.files[:len(r.files)-1] {
		group.Go(func() error { return sendOne(groupCtx, f) })
	}
	err := group.Wait()
	if err == nil {
		err = sendOne(ctx, r.entry())
	}
	return Summary{Sent: int(sent.Load()), Unchanged: int(unchanged.Load())}, err
}
