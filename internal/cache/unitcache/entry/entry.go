// Package entry keeps each unit's output as one file, which appears whole or not at all and can be deleted at any time.
//
// The file holds the contents of the unit's files, its stdout and its stderr; then a Unit in JSON; then the length
// of that JSON, and a digest of all that came before.
package entry

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"unicode/utf8"
)

// Unit is what a command left behind.
type Unit struct {
	Key    string
	Status int
	// Files are in an order in which they can be made.
	Files                  []File
	StdoutSize, StderrSize int64
	// Digest differs between two runs that made different files. It leaves out what they printed, such as the time that
	// they took, so that a unit which is compiled again still fits the dependents that are stored.
	Digest uint64

	Stdout, Stderr []byte `json:"-"`
}

// File is a regular file, a folder or a link.
type File struct {
	Name string
	Mode fs.FileMode
	Size int64  `json:",omitempty"`
	Link string `json:",omitempty"`
}

// An output past these limits is not kept.
const (
	mostBytes = 2 << 30
	mostFiles = 200_000
)

// ErrDamaged is the error for an entry that is not as it was written.
var ErrDamaged = errors.New("the entry is damaged")

// List describes the files below a folder.
func List(dir string) ([]File, error) {
	var files []File
	var total int64
	err := filepath.WalkDir(dir, func(path string, found fs.DirEntry, err error) error {
		if err != nil || path == dir {
			return err
		}
		info, err := found.Info()
		if err != nil {
			return err
		}
		file := File{Name: path[len(dir)+1:], Mode: info.Mode() & (fs.ModeType | fs.ModePerm)}
		switch file.Mode.Type() {
		case 0:
			file.Size = info.Size()
		case fs.ModeSymlink:
			file.Link, err = os.Readlink(path)
		case fs.ModeDir:
		default:
			return fmt.Errorf("%s is a special file", path)
		}
		files, total = append(files, file), total+file.Size
		if total > mostBytes || len(files) > mostFiles || !utf8.ValidString(file.Name+"/"+file.Link) {
			return fmt.Errorf("%s is too large to keep, or has a name that is not UTF-8", dir)
		}
		return err
	})
	return files, err
}

// digest is two different CRCs, which processors compute about as fast as they copy. It has only accidents to
// find, since nothing that a stranger wrote can write to an entry.
type digest struct{ castagnoli, ieee uint32 }

var castagnoli = sync.OnceValue(func() *crc32.Table { return crc32.MakeTable(crc32.Castagnoli) })

func (d *digest) Write(p []byte) (int, error) {
	d.castagnoli, d.ieee = crc32.Update(d.castagnoli, castagnoli(), p), crc32.Update(d.ieee, crc32.IEEETable, p)
	return len(p), nil
}

func (d *digest) sum() uint64 { return uint64(d.castagnoli)<<32 | uint64(d.ieee) }

const wordSize = 8

// buffers are small enough to stay in the processor's cache between reading, summing and writing.
var buffers = sync.Pool{New: func() any { return new([256 << 10]byte) }}

func copyExactly(to io.Writer, from io.Reader, size int64) error {
	buffer := buffers.Get().(*[256 << 10]byte)
	defer buffers.Put(buffer)
	n, err := io.CopyBuffer(struct{ io.Writer }{to}, io.LimitReader(from, size), buffer[:])
	if err == nil && n != size {
		return io.ErrUnexpectedEOF
	}
	return err
}

// Write packs the unit, whose files are below dir, and sets its Digest.
func (u *Unit) Write(to io.Writer, dir string) error {
	var sum digest
	buffered := bufio.NewWriter(to)
	both := io.MultiWriter(buffered, &sum)
	for _, file := range u.Files {
		if file.Size == 0 {
			continue
		}
		from, err := os.Open(filepath.Join(dir, file.Name))
		if err != nil {
			return err
		}
		if err := errors.Join(copyExactly(both, from, file.Size), from.Close()); err != nil {
			return err
		}
	}
	ofFiles := sum
	_, _ = fmt.Fprintf(&ofFiles, "%#v", u.Files)
	u.Digest = ofFiles.sum()
	u.StdoutSize, u.StderrSize = int64(len(u.Stdout)), int64(len(u.Stderr))
	index, err := json.Marshal(u)
	if err != nil {
		return err
	}
	// A bufio.Writer keeps its first error for Flush.
	for _, part := range [][]byte{u.Stdout, u.Stderr, index, binary.LittleEndian.AppendUint64(nil, uint64(len(index)))} {
		_, _ = both.Write(part)
	}
	_, _ = buffered.Write(binary.LittleEndian.AppendUint64(nil, sum.sum()))
	return buffered.Flush()
}

// read unpacks an entry into an empty folder. After an error, what is in the folder is not to be used.
func read(from *os.File, key, dir string) (*Unit, error) {
	info, err := from.Stat()
	if err != nil {
		return nil, err
	}
	var tail [2 * wordSize]byte
	end := info.Size() - int64(len(tail))
	if _, err := from.ReadAt(tail[:], end); err != nil {
		return nil, ErrDamaged
	}
	indexSize := binary.LittleEndian.Uint64(tail[:])
	if indexSize > uint64(end) {
		return nil, ErrDamaged
	}
	unit := new(Unit)
	if json.NewDecoder(io.NewSectionReader(from, end-int64(indexSize), int64(indexSize))).Decode(unit) != nil || unit.Key != key {
		return nil, ErrDamaged
	}
	var sum digest
	contents := io.TeeReader(io.LimitReader(from, end+wordSize), &sum)
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	for _, file := range unit.Files {
		if err := file.make(root, contents); err != nil {
			return nil, err
		}
	}
	var stdout, stderr bytes.Buffer
	err = errors.Join(copyExactly(&stdout, contents, unit.StdoutSize), copyExactly(&stderr, contents, unit.StderrSize),
		copyExactly(io.Discard, contents, int64(indexSize)+wordSize))
	if err != nil || sum.sum() != binary.LittleEndian.Uint64(tail[wordSize:]) {
		return nil, ErrDamaged
	}
	unit.Stdout, unit.Stderr = stdout.Bytes(), stderr.Bytes()
	return unit, nil
}

func (f File) make(root *os.Root, contents io.Reader) error {
	switch f.Mode.Type() {
	case fs.ModeDir:
		return root.Mkdir(f.Name, f.Mode.Perm()|0o700)
	case fs.ModeSymlink:
		return root.Symlink(f.Link, f.Name)
	}
	to, err := root.OpenFile(f.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, f.Mode.Perm())
	if err != nil {
		return err
	}
	return errors.Join(copyExactly(to, contents, f.Size), to.Close())
}
