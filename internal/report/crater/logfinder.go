package crater

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cratequake/internal/fault"
	"cratequake/internal/files/compress"
	"cratequake/internal/files/fileio"
	"cratequake/internal/text/decode"
)

// logFinder finds logs by name. Archives can only be read from start to end, so their logs go to a scratch file first.
type logFinder struct {
	folders []*os.Root
	scratch *os.File
	size    int64
	index   map[digest]span
}

type span struct {
	offset int64
	length int32
}

func openLogs(ctx context.Context, sources []string, scratchDir string) (*logFinder, error) {
	s := &logFinder{index: map[digest]span{}}
	if len(sources) == 0 {
		return s, nil
	}
	var err error
	s.scratch, err = fileio.Nameless(scratchDir)
	for _, source := range sources {
		if err == nil {
			err = s.add(ctx, source)
		}
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *logFinder) close() {
	for _, folder := range s.folders {
		_ = folder.Close()
	}
	_ = s.scratch.Close() // It may be nil, which Close allows.
}

func (s *logFinder) add(ctx context.Context, source string) error {
	info, err := os.Stat(source)
	if err != nil {
		return fault.Input("cannot read logs: %w; name a log archive or a report's folder", err)
	}
	if !info.IsDir() {
		return s.addArchive(ctx, source)
	}
	folder, err := os.OpenRoot(source)
	if err != nil {
		return fault.Input("cannot read logs: %w", err)
	}
	s.folders = append(s.folders, folder)
	for _, dir := range []string{archiveFolder, "."} {
		// The pattern is well formed, and Glob has no other error.
		names, _ := fs.Glob(folder.FS(), filepath.Join(dir, "*.tar*"))
		names = slices.DeleteFunc(names, func(name string) bool { return !isArchiveName(name) })
		if i := slices.IndexFunc(names, func(name string) bool { return strings.HasPrefix(filepath.Base(name), allLogs+".") }); i >= 0 {
			names = names[i : i+1]
		}
		for _, name := range names {
			if err := s.addArchive(ctx, filepath.Join(source, name)); err != nil {
				return err
			}
		}
	}
	return nil
}

func isArchiveName(name string) bool {
	return strings.HasSuffix(name, archiveEnding) || strings.HasSuffix(name, ".tar.gz") || strings.HasSuffix(name, ".tar")
}

// readLog also takes a packed log, since crater stores log.txt as gzip.
func readLog(r io.Reader) ([]byte, error) {
	plain, err := compress.Unpacked(r)
	if err != nil {
		return nil, err
	}
	defer func() { _ = plain.Close() }()
	return clip(decode.Reader(plain), largestReadLog)
}

func (s *logFinder) addArchive(ctx context.Context, name string) error {
	damaged := func(err error) error {
		return fault.Input("%s is not a complete .tar.zst, .tar.gz or .tar archive (%w); download it again", name, err)
	}
	file, err := os.Open(name)
	if err != nil {
		return fault.Input("cannot read logs: %w", err)
	}
	defer func() { _ = file.Close() }()
	plain, err := compress.Unpacked(file)
	if err != nil {
		return damaged(err)
	}
	defer func() { _ = plain.Close() }()
	for members := tar.NewReader(plain); ctx.Err() == nil; {
		header, err := members.Next()
		if errors.Is(err, io.EOF) {
			// The checksum comes after the last member.
			if _, err = io.Copy(io.Discard, plain); err == nil {
				return nil
			}
		}
		if err != nil {
			return damaged(err)
		}
		key := memberKey(header.Name)
		if _, have := s.index[digestOf(key)]; have || key == "" || header.Typeflag != tar.TypeReg {
			continue
		}
		text, err := readLog(members)
		if err != nil {
			return damaged(err)
		}
		n, err := s.scratch.Write(compress.Pack(text))
		if err != nil {
			return fmt.Errorf("unpack %s: %w", name, err)
		}
		s.index[digestOf(key)] = span{s.size, int32(n)}
		s.size += int64(n)
	}
	return ctx.Err()
}

// memberKey is ID/TOOLCHAIN.txt for a member of crater's archives, and TOOLCHAIN/KIND/NAME/log.txt for one of
// a packed report. Folders above those, and the choice of what to escape, do not count.
func memberKey(name string) string {
	parts := strings.Split(name, "/")
	if len(parts) >= 4 && parts[len(parts)-1] == logFile {
		return decode.Percent(strings.Join(parts[len(parts)-4:], "/"))
	}
	kind := slices.IndexFunc(parts, func(part string) bool { return slices.Contains([]string{"reg", "gh", "git", "path", "local"}, part) })
	if kind < 0 || !strings.HasSuffix(name, ".txt") {
		return ""
	}
	return decode.Percent(strings.Join(parts[kind:], "/"))
}

// find returns the log of one of a crate's runs, or nil. The toolchain is as config.json names it.
func (s *logFinder) find(crate crateResult, r *run, toolchain string) (*buildLog, error) {
	if r == nil || s.scratch == nil {
		return nil, nil
	}
	spelled := crate.Krate.spelled()
	names := []string{decode.Percent(r.Log) + "/" + logFile}
	for _, toolchain := range slices.Compact([]string{toolchainIn(r.Log, crate.Krate), toolchain}) {
		names = append(names,
			crate.Verdict+"/"+spelled.id+"/"+fileName(toolchain)+".txt",
			fileName(toolchain)+"/"+spelled.kind+"/"+fileName(spelled.folder)+"/"+logFile)
	}
	for _, name := range names {
		if text, found, err := s.read(name); err != nil {
			return nil, err
		} else if found {
			return newBuildLog(text), nil
		}
	}
	return nil, nil
}

func (s *logFinder) read(name string) (text []byte, found bool, err error) {
	if at, found := s.index[digestOf(memberKey(name))]; found {
		packed := make([]byte, at.length)
		if _, err := s.scratch.ReadAt(packed, at.offset); err != nil {
			return nil, false, err
		}
		text, err := compress.Unpack(packed)
		return text, true, err
	}
	for _, folder := range s.folders {
		// The name is a stranger's: os.Root refuses one that leads out of the folder.
		if info, err := folder.Stat(name); err != nil || !info.Mode().IsRegular() {
			continue
		}
		file, err := folder.Open(name)
		if err == nil {
			text, err = readLog(file)
			_ = file.Close()
		}
		if err != nil {
			return nil, false, fault.Input("cannot read the log %q in %s (%w); download it again", name, folder.Name(), err)
		}
		return text, true, nil
	}
	return nil, false, nil
}
