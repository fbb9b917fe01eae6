package cargo

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"

	"cratequake/internal/fault"
)

// Cargo trusts what it has downloaded. An archive that a kill or a full disk cut short stays for ever, and so does an
// index file with wrong bytes, whose damaged releases cargo then says do not exist.
var (
	blamedArchive = regexp.MustCompile("failed to (?:download|unpack package) `([\\w-]+) v([\\w.+-]+)")
	blamedIndex   = regexp.MustCompile("(?:no matching package named|searched package name:|failed to select a version for(?: the requirement)?|" +
		"checksum for|verify the checksum of) `([\\w-]+)")
)

// run keeps the faults of the disk, the downloads and the registry from passing for cargo's answer about the project.
func (l *locker) run(ctx context.Context, steps []step) error {
	for doubted := map[string]bool{}; ; {
		err := l.fetcher.run(ctx, steps)
		first := slices.IndexFunc(steps, func(s step) bool { return s.answer.failed })
		if ctx.Err() != nil || err == nil && first < 0 {
			return err
		}
		if err := cmp.Or(diskFault(l.scratch), diskFault(l.downloadsRoot), err); err != nil {
			return err
		}
		steps = steps[first:]
		if again, err := l.mend(ctx, steps, doubted); err != nil || !again {
			return err
		}
	}
}

// mend removes the damaged downloads that failed steps blame, and tells whether the steps might now do better.
// doubted holds what has had its second chance.
func (l *locker) mend(ctx context.Context, steps []step, doubted map[string]bool) (again bool, err error) {
	downloads, err := os.OpenRoot(l.downloadsRoot)
	if err != nil {
		return false, err
	}
	defer func() { _ = downloads.Close() }()
	blamed := map[string]answer{}
	for _, s := range steps {
		if !s.answer.failed {
			continue
		}
		complaint := s.answer.complaint()
		if complaint == "" {
			return false, errors.New("cargo failed to fetch and did not say why")
		}
		// Cargo also says "failed to download" of a crate whose manifest it refuses, and the other side may yet build that.
		if strings.Contains(complaint, "failed to download") && !s.answer.says(badManifest) || strings.Contains(complaint, "invalid url") {
			// It holds the address of the downloads.
			removeUnsound(downloads, "*/registry/index/*/config.json", func([]byte) bool { return false })
		}
		if match := blamedArchive.FindStringSubmatch(complaint); match != nil {
			if name := match[1] + "-" + match[2] + ".crate"; removeUnsound(downloads, "*/registry/cache/*/"+name, isWholeArchive) && !doubted[name] {
				doubted[name], again = true, true
			}
		}
		if match := blamedIndex.FindStringSubmatch(complaint); match != nil && l.options.Checksums != nil {
			blamed[strings.ToLower(match[1])] = *s.answer
		}
	}
	for name, failure := range blamed {
		checksums, err := l.options.Checksums(ctx, name)
		if fault.IsTransient(err) {
			return false, fault.Transient(rejectResolve(err.Error()))
		} else if err != nil {
			continue
		}
		hasAll := func(index []byte) bool {
			return !slices.ContainsFunc(checksums, func(sum string) bool { return !bytes.Contains(index, []byte(sum)) })
		}
		const cached = "*/registry/index/*/.cache/*/"
		short, long := removeUnsound(downloads, cached+name, hasAll), removeUnsound(downloads, cached+"*/"+name, hasAll)
		if !doubted[name] {
			doubted[name], again = true, true
		} else if short || long {
			return false, fault.Transient(rejectResolve("the registry's answers about " + name + " differ: " + failure.readable()))
		}
	}
	return again, ctx.Err()
}

// removeUnsound tells whether it removed any of the files that match. It spares sound ones, which builds may be reading.
func removeUnsound(root *os.Root, pattern string, isSound func([]byte) bool) (removed bool) {
	const largest = 256 << 20
	names, _ := fs.Glob(root.FS(), pattern)
	for _, name := range names {
		if content, err := readAtMost(root, name, largest); err == nil && len(content) < largest && !isSound(content) && root.Remove(name) == nil {
			removed = true
		}
	}
	return removed
}

func isWholeArchive(content []byte) bool {
	// Cargo itself unpacks no more than this of a small archive.
	const mostUnpacked = 512 << 20
	unpacked, err := gzip.NewReader(bytes.NewReader(content))
	if err == nil {
		_, err = io.Copy(io.Discard, io.LimitReader(unpacked, mostUnpacked))
	}
	return err == nil
}
