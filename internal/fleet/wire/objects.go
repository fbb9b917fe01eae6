package wire

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"cratequake/internal/fault"
)

// object is the message that describes an object. It is stored after the chunks.
// The client library's object store cannot be used, because it needs the stream's configuration even to read: see Stream.
type object struct {
	Name   string `json:"name"`
	ID     string `json:"nuid"`
	Chunks uint64 `json:"chunks"`
}

// These subjects follow ObjectSubjects.
func (o object) chunkSubject() string { return "C." + o.ID }
func descriptionSubject(name string) string {
	return "M." + base64.URLEncoding.EncodeToString([]byte(name))
}

// Stream configures a stream that stores under a prefix only what is published with the key after that prefix.
// NATS sends an answer to any subject that a request names, so a worker that knew a stream's subjects could have answers
// stored there. The key shows in the stream's configuration, which workers may not read, and in no stored message.
func Stream(name, prefix, key string) jetstream.StreamConfig {
	keyed := prefix + key + ".>"
	return jetstream.StreamConfig{
		Name: name, Subjects: []string{keyed},
		SubjectTransform: &jetstream.SubjectTransformConfig{Source: keyed, Destination: prefix + ">"},
	}
}

// PutObject stores what write gives, in place of any object of that name.
func (l *Link) PutObject(ctx context.Context, name string, write func(io.Writer) error) error {
	stream, err := l.JetStream.Stream(ctx, ObjectStream)
	if err != nil {
		return err
	}
	earlier, err := l.findObject(ctx, name)
	if err != nil && !errors.Is(err, jetstream.ErrObjectNotFound) {
		return err
	}
	fresh := object{Name: name, ID: rand.Text()}
	err = piped(write, func(data io.Reader) error { return l.sendChunks(ctx, stream, &fresh, data) })
	unused := fresh
	if err == nil {
		description, _ := json.Marshal(fresh)
		// This may be stored even if it fails, so the chunks of both objects then stay until they expire.
		if err := l.store(ctx, stream, descriptionSubject(name), description, replacing()); err != nil {
			return err
		}
		unused = earlier
	}
	if unused.ID != "" {
		_ = stream.Purge(context.WithoutCancel(ctx), jetstream.WithPurgeSubject(ObjectSubjects+unused.chunkSubject()))
	}
	return err
}

// sendChunks sends at least one, and counts them in o.
func (l *Link) sendChunks(ctx context.Context, stream jetstream.Stream, o *object, data io.Reader) error {
	for {
		chunk, err := io.ReadAll(io.LimitReader(data, partSize))
		if err != nil {
			return err
		}
		if err := l.store(ctx, stream, o.chunkSubject(), chunk, nil); err != nil {
			return err
		}
		o.Chunks++
		if len(chunk) < partSize {
			return nil
		}
	}
}

// replacing makes a message the only one of its subject.
func replacing() nats.Header { return nats.Header{jetstream.MsgRollup: {jetstream.MsgRollupSubject}} }

// store adds a message to the objects' stream. The wait is bounded for each, since a server that cannot write does not answer.
func (l *Link) store(ctx context.Context, stream jetstream.Stream, subject string, data []byte, header nats.Header) error {
	ctx, cancel := context.WithTimeout(ctx, 3*l.ReplyTimeout())
	defer cancel()
	keyed := strings.TrimSuffix(stream.CachedInfo().Config.Subjects[0], ">")
	_, err := l.JetStream.PublishMsg(ctx, &nats.Msg{Subject: keyed + subject, Data: data, Header: header})
	return err
}

// ProbeObjects tells whether the object store can be written to.
func (l *Link) ProbeObjects(ctx context.Context) error {
	stream, err := l.JetStream.Stream(ctx, ObjectStream)
	if err != nil {
		return err
	}
	return l.store(ctx, stream, "probe", nil, replacing())
}

// DeleteObject removes an object's description, and then its chunks.
func (l *Link) DeleteObject(ctx context.Context, name string) error {
	found, err := l.findObject(ctx, name)
	if err != nil {
		return err
	}
	stream, err := l.JetStream.Stream(ctx, ObjectStream)
	if err != nil {
		return err
	}
	if err := stream.Purge(ctx, jetstream.WithPurgeSubject(ObjectSubjects+descriptionSubject(name))); err != nil {
		return err
	}
	return stream.Purge(ctx, jetstream.WithPurgeSubject(ObjectSubjects+found.chunkSubject()))
}

// directGet asks for the last message of a subject, or for its first from a sequence number on.
type directGet struct {
	LastOf string `json:"last_by_subj,omitempty"`
	NextOf string `json:"next_by_subj,omitempty"`
	From   uint64 `json:"seq,omitempty"`
}

// readMessage needs no right but that to read the objects' stream.
func (l *Link) readMessage(ctx context.Context, wanted directGet) (*nats.Msg, error) {
	ctx, cancel := context.WithTimeout(ctx, l.ReplyTimeout())
	defer cancel()
	request, _ := json.Marshal(wanted)
	message, err := l.Conn.RequestWithContext(ctx, readObjects, request)
	if err != nil {
		return nil, err
	}
	switch message.Header.Get("Status") {
	case "":
		return message, nil
	case "404":
		return nil, jetstream.ErrObjectNotFound
	}
	return nil, fmt.Errorf("the object store cannot be read (%s)", message.Header.Get("Description"))
}

// findObject takes a description that is junk, or that marks an object as deleted, for none.
func (l *Link) findObject(ctx context.Context, name string) (object, error) {
	message, err := l.readMessage(ctx, directGet{LastOf: ObjectSubjects + descriptionSubject(name)})
	if err != nil {
		return object{}, err
	}
	var found object
	if json.Unmarshal(message.Data, &found) != nil || found.Name != name || found.Chunks == 0 || !ValidName(found.ID) {
		return object{}, jetstream.ErrObjectNotFound
	}
	return found, nil
}

// HasObject is false also for an object whose description outlived its chunks.
func (l *Link) HasObject(ctx context.Context, name string) (bool, error) {
	found, err := l.findObject(ctx, name)
	if errors.Is(err, jetstream.ErrObjectNotFound) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	stream, err := l.JetStream.Stream(ctx, ObjectStream)
	if err != nil {
		return false, err
	}
	chunks := ObjectSubjects + found.chunkSubject()
	stored, err := stream.Info(ctx, jetstream.WithSubjectFilter(chunks))
	return err == nil && stored.State.Subjects[chunks] >= found.Chunks, err
}

// GetObject asks for an object's chunks one by one.
func (l *Link) GetObject(ctx context.Context, name string, to io.Writer) error {
	found, err := l.findObject(ctx, name)
	if err != nil {
		return fault.Transient(err)
	}
	wanted := directGet{NextOf: ObjectSubjects + found.chunkSubject(), From: 1}
	for range found.Chunks {
		chunk, err := l.readMessage(ctx, wanted)
		if err != nil {
			return fault.Transient(err)
		}
		sequence, err := strconv.ParseUint(chunk.Header.Get(jetstream.SequenceHeader), 10, 64)
		if err != nil {
			return fault.Transient(err)
		}
		if _, err := to.Write(chunk.Data); err != nil {
			return err
		}
		wanted.From = sequence + 1
	}
	return nil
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
