package fleet

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"cratequake/internal/fault"
	"cratequake/internal/files/atomicfile"
	"cratequake/internal/files/compress"
	"cratequake/internal/files/tree"
	"cratequake/internal/home"
	"cratequake/internal/toolchain"
)

// parcel is a tree of files that travels by its digest. It is also the name of its object.
type parcel string

// The kinds of parcel.
const (
	toolchainParcel = "toolchain"
	patchParcel     = "patch"
	folderParcel    = "folder"
)

func parcelOf(kind, digest string) parcel { return parcel(kind + "-" + digest) }

func (p parcel) split() (kind, digest string) {
	kind, digest, _ = strings.Cut(string(p), "-")
	return kind, digest
}

// check keeps a name from another machine from leading to any other file.
func (p parcel) check() error {
	kind, digest := p.split()
	if kind != toolchainParcel && kind != patchParcel && kind != folderParcel || len(digest) < 32 || strings.Trim(digest, "0123456789abcdef") != "" {
		return fault.Input("%q names no toolchain, patch or folder", p)
	}
	return nil
}

// shelf is where a home keeps the parcels that it has unpacked.
type shelf struct{ dirs home.Dirs }

func (s shelf) folders() string { return filepath.Join(fleetDir(s.dirs), "folders") }

func (s shelf) toolchains() *toolchain.Manager { return &toolchain.Manager{Dir: s.dirs.Toolchains()} }

// find returns the folder of a parcel, which for a tree is also where it belongs if it is not here.
func (s shelf) find(ctx context.Context, p parcel) (dir string, found bool) {
	switch kind, digest := p.split(); kind {
	case toolchainParcel:
		return s.toolchains().Folder(ctx, digest)
	case patchParcel:
		dir = filepath.Join(s.dirs.Patches(), digest)
	default:
		dir = filepath.Join(s.folders(), digest)
	}
	return dir, touch(dir)
}

// touch marks a file as used, and tells whether it is there.
func touch(path string) bool { return os.Chtimes(path, time.Now(), time.Now()) == nil }

// keepTree names by its digest what fill puts into a new folder.
func keepTree(parent string, fill func(dir string) error) (digest string, err error) {
	return atomicfile.Folder(parent, func(draft string) (string, error) {
		if err := fill(draft); err != nil {
			return "", err
		}
		return tree.Digest(draft)
	})
}

// receive unpacks the archive that download writes, and checks that it is the parcel.
func (s shelf) receive(ctx context.Context, p parcel, download func(io.Writer) error) error {
	unpack := func(dir string) error {
		return piped(download, func(archive io.Reader) error {
			plain := compress.Reader(archive)
			defer plain.Close()
			// The submitter has applied the experiment's limits.
			return tree.Untar(ctx, plain, dir, tree.Options{MaxBytes: 1 << 40, MaxFiles: 1 << 30})
		})
	}
	kind, digest := p.split()
	if kind == toolchainParcel {
		return s.toolchains().Adopt(ctx, digest, unpack)
	}
	dir, _ := s.find(ctx, p)
	arrived, err := keepTree(filepath.Dir(dir), unpack)
	if err == nil && arrived != digest {
		return fmt.Errorf("%s arrived with other contents", p)
	}
	return err
}

// piped streams what write gives into read. Its error is that of the one which failed first.
func piped(write func(io.Writer) error, read func(io.Reader) error) error {
	from, to := io.Pipe()
	written := make(chan error, 1)
	go func() {
		err := write(to)
		_ = to.CloseWithError(err)
		written <- err
	}()
	err := read(from)
	_ = from.Close()
	if writeErr := <-written; writeErr != nil && !errors.Is(writeErr, io.ErrClosedPipe) {
		return writeErr
	}
	return err
}

func writeArchive(to io.Writer, dir string) error {
	packed := compress.Writer(to, compress.Fast)
	archive := tar.NewWriter(packed)
	return errors.Join(archive.AddFS(os.DirFS(dir)), archive.Close(), packed.Close())
}

// putObject stores what write gives.
func (l *Link) putObject(ctx context.Context, name string, write func(io.Writer) error) error {
	// This bounds the wait for each chunk, where a deadline would have to allow for the whole upload.
	patient, err := jetstream.New(l.conn, jetstream.WithDefaultTimeout(time.Minute))
	if err != nil {
		return err
	}
	bucket, err := patient.ObjectStore(ctx, objectBucket)
	if err != nil {
		return err
	}
	return piped(write, func(data io.Reader) error {
		_, err := bucket.Put(ctx, jetstream.ObjectMeta{Name: name, Opts: &jetstream.ObjectMetaOptions{ChunkSize: partSize}}, &wholeReads{data})
		return err
	})
}

// wholeReads fills each chunk, however little the source gives at a time.
type wholeReads struct{ io.Reader }

func (w *wholeReads) Read(buffer []byte) (int, error) {
	n, err := io.ReadFull(w.Reader, buffer)
	if n > 0 && errors.Is(err, io.ErrUnexpectedEOF) {
		err = nil
	}
	return n, err
}

func (l *Link) objectInfo(ctx context.Context, name string) (*jetstream.ObjectInfo, error) {
	bucket, err := l.js.ObjectStore(ctx, objectBucket)
	if err != nil {
		return nil, err
	}
	return bucket.GetInfo(ctx, name)
}

// hasObject is false also for an object whose description outlived its chunks, as after a failed upload, or is junk.
func (l *Link) hasObject(ctx context.Context, name string) (bool, error) {
	info, err := l.objectInfo(ctx, name)
	if errors.Is(err, jetstream.ErrObjectNotFound) || (err == nil && (info.Name != name || info.Digest == "")) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	stream, err := l.js.Stream(ctx, objectStream)
	if err != nil {
		return false, err
	}
	stored, err := stream.Info(ctx, jetstream.WithSubjectFilter(chunkSubject(info)))
	return err == nil && stored.State.Subjects[chunkSubject(info)] >= uint64(info.Chunks), err
}

func chunkSubject(info *jetstream.ObjectInfo) string { return "$O." + objectBucket + ".C." + info.NUID }

// getObject asks for an object's chunks one by one, which needs no right but to read.
func (l *Link) getObject(ctx context.Context, name string, to io.Writer) error {
	info, err := l.objectInfo(ctx, name)
	if err != nil {
		return fault.Transient(err)
	}
	stream, err := l.js.Stream(ctx, objectStream)
	if err != nil {
		return fault.Transient(err)
	}
	chunks := jetstream.WithGetMsgSubject(chunkSubject(info))
	for n, next := uint32(0), uint64(1); n < info.Chunks; n++ {
		chunk, err := stream.GetMsg(ctx, next, chunks)
		if err != nil {
			return fault.Transient(err)
		}
		if _, err := to.Write(chunk.Data); err != nil {
			return err
		}
		next = chunk.Sequence + 1
	}
	return nil
}

// keptFor is how long copies of folders and archives of parcels outlast their last use.
const keptFor = 14 * 24 * time.Hour

// prune removes from a folder what has not been used for long, and returns the names.
func prune(dir string) (removed []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > keptFor && os.RemoveAll(filepath.Join(dir, entry.Name())) == nil {
			removed = append(removed, entry.Name())
		}
	}
	return removed
}
