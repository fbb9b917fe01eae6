package wire

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"cratequake/internal/fault"
)

// PutObject stores what write gives.
func (l *Link) PutObject(ctx context.Context, name string, write func(io.Writer) error) error {
	// This bounds the wait for each chunk, where a deadline would have to allow for the whole upload.
	js, err := jetstream.New(l.Conn, jetstream.WithDefaultTimeout(time.Minute))
	if err != nil {
		return err
	}
	bucket, err := js.ObjectStore(ctx, ObjectBucket)
	if err != nil {
		return err
	}
	return piped(write, func(data io.Reader) error {
		_, err := bucket.Put(ctx, jetstream.ObjectMeta{Name: name, Opts: &jetstream.ObjectMetaOptions{ChunkSize: partSize}}, data)
		return err
	})
}

func (l *Link) objectInfo(ctx context.Context, name string) (*jetstream.ObjectInfo, error) {
	bucket, err := l.JetStream.ObjectStore(ctx, ObjectBucket)
	if err != nil {
		return nil, err
	}
	return bucket.GetInfo(ctx, name)
}

// HasObject is false also for an object whose description outlived its chunks, as after a failed upload, or is junk.
func (l *Link) HasObject(ctx context.Context, name string) (bool, error) {
	info, err := l.objectInfo(ctx, name)
	if errors.Is(err, jetstream.ErrObjectNotFound) || (err == nil && (info.Name != name || info.Digest == "")) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	stream, err := l.JetStream.Stream(ctx, ObjectStream)
	if err != nil {
		return false, err
	}
	stored, err := stream.Info(ctx, jetstream.WithSubjectFilter(chunkSubject(info)))
	return err == nil && stored.State.Subjects[chunkSubject(info)] >= uint64(info.Chunks), err
}

func chunkSubject(info *jetstream.ObjectInfo) string { return "$O." + ObjectBucket + ".C." + info.NUID }

// GetObject asks for an object's chunks one by one, which needs no right but to read.
func (l *Link) GetObject(ctx context.Context, name string, to io.Writer) error {
	info, err := l.objectInfo(ctx, name)
	if err != nil {
		return fault.Transient(err)
	}
	stream, err := l.JetStream.Stream(ctx, ObjectStream)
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

// piped streams what write gives into read. Its error is that of the one which failed first.
func piped(write func(io.Writer) error, read func(io.Reader) error) error {
	from, to := io.Pipe()
	written := make(chan error, 1)
	go func() {
		// Each read becomes a chunk of an object, so small writes are gathered.
		gathered := bufio.NewWriterSize(to, partSize)
		err := cmp.Or(write(gathered), gathered.Flush())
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
