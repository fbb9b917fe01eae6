package fleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"cratequake/internal/fault"
	"cratequake/internal/fleet/wire"
	"cratequake/results"
)

func download(ctx context.Context, link *wire.Link, p wire.Bundle) func(io.Writer) error {
	return func(to io.Writer) error { return link.GetObject(ctx, string(p), to) }
}

func TestTheServerRefusesAWorkerThatOversteps(t *testing.T) {
	r := newRig(t)
	if _, err := nats.Connect(r.at.Fleet); !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("without credentials: %v", err)
	}
	conn := r.join("a").Conn
	refused := func(subject string, err error) {
		must(t, errors.Join(err, conn.Flush()))
		if last := conn.LastError(); !errors.Is(last, nats.ErrPermissionViolation) || !strings.Contains(last.Error(), subject) {
			t.Errorf("%s is allowed: %v", subject, last)
		}
	}
	for _, subject := range []string{
		wire.JobSubjects + "mine", wire.RequestPrefix + "local." + wire.OpResult, wire.RequestPrefix + "a." + wire.OpSubmit, wire.RequestPrefix + "a." + wire.OpCancel,
		wire.RequestPrefix + "a." + wire.OpRecord, wire.InboxOf("local") + ".x", "$O." + wire.ObjectBucket + ".M.x", "$JS.API.STREAM.DELETE." + wire.JobStream,
		"$JS.API.STREAM.PURGE." + wire.ObjectStream, "$JS.API.STREAM.INFO." + wire.JobStream, "$JS.API.CONSUMER.CREATE." + wire.JobStream + ".mine",
		"$JS.API.STREAM.INFO." + wire.ObjectStream,
	} {
		refused(subject, conn.Publish(subject, nil))
	}
	for _, subject := range []string{wire.RequestPrefix + ">", wire.InboxOf("local") + ".>", wire.JobSubjects + ">"} {
		_, err := conn.SubscribeSync(subject)
		refused(subject, err)
	}
}

// The server sends an answer wherever the request says, without asking whether the sender may publish there.
func TestAnswersToAWorkerAreNeverStored(t *testing.T) {
	r := newRigWithLease(t, time.Hour)
	admin, worker := r.admin(), r.join("a")
	must(t, admin.PutObject(t.Context(), "x", zeros(1000)))
	stored := func() (messages uint64) {
		for _, name := range []string{wire.ObjectStream, wire.JobStream} {
			stream, err := admin.JetStream.Stream(t.Context(), name)
			must(t, err)
			messages += stream.CachedInfo().State.LastSeq
		}
		return messages
	}
	before := stored()
	objects, err := admin.JetStream.Stream(t.Context(), wire.ObjectStream)
	must(t, err)
	keyed := strings.TrimSuffix(objects.CachedInfo().Config.Subjects[0], ">")
	for _, replyTo := range []string{wire.ObjectSubjects + "C.junk", wire.ObjectSubjects + "*.C.junk", wire.JobSubjects + "junk"} {
		answers, err := admin.Conn.SubscribeSync(replyTo)
		must(t, errors.Join(err, admin.Conn.Flush()))
		must(t, worker.Conn.PublishRequest("$JS.API.DIRECT.GET."+wire.ObjectStream, replyTo, []byte(`{"seq":1}`)))
		answer, err := answers.NextMsgWithContext(t.Context())
		must(t, err)
		if strings.Contains(fmt.Sprint(answer.Header), keyed) {
			t.Errorf("an answer gives the key away: %v", answer.Header)
		}
	}
	// A stream stores in order, so these two messages come after any junk.
	must(t, admin.PutObject(t.Context(), "y", zeros(1000)))
	if junk := stored() - before - 2; junk != 0 {
		t.Errorf("%d answers were stored", junk)
	}
}

func TestAWorkerCanAnswerOnlyWhatItWasGiven(t *testing.T) {
	r := newRig(t)
	other := r.join("b")
	r.worker("a", 1, func(ctx context.Context, link *wire.Link, given *wire.Assignment) results.Record {
		own := wire.Delivery{TaskID: wire.TaskID{Run: given.Run, Subject: given.Item.Subject}, Ticket: given.Ticket, Record: regression("x", results.ReasonCompiler, true)}
		neighbours, asConfirmation := own, own
		neighbours.Subject, asConfirmation.Confirmation = own.Subject+"0", true
		for d, by := range map[*wire.Delivery]*wire.Link{&own: other, &neighbours: link, &asConfirmation: link} {
			if _, err := wire.Call[wire.Empty](ctx, by, wire.OpResult, *d); !fault.IsInput(err) {
				t.Errorf("%+v was not refused: %v", d, err)
			}
		}
		return unchanged(ctx, link, given)
	})
	if result := r.wantAll(1, r.submit(r.create("x", 1)))["c0"]; result.Verdict != results.Unchanged || result.Worker != "a" {
		t.Errorf("%+v", result)
	}
	must(t, wire.RosterOf(r.dirs).Revoke("b"))
	r.await("the revoked connection's end", other.Conn.IsClosed)
}

// The first release's workers send the stages of a whole comparison with each confirmation.
func TestAWorkerOfAnotherReleaseIsRefused(t *testing.T) {
	conn := newRig(t).join("a").Conn
	for _, spoken := range []string{"1", "2", "999", ""} {
		request := &nats.Msg{
			Subject: wire.RequestPrefix + "a." + wire.OpHeartbeat, Header: nats.Header{"Part": {"1/1"}, "Protocol": {spoken}},
			Data: []byte(`{"session":"s","state":"ready","slots":1}`),
		}
		reply, err := conn.RequestMsgWithContext(t.Context(), request)
		must(t, err)
		// Every release reads a refusal in this form, and exits with it.
		const want = `{"value":null,"error":"the coordinator runs a different release; run the same cratequake on every machine","refused":true}`
		if string(reply.Data) != want || reply.Header.Get("Part") != "1/1" {
			t.Errorf("protocol %q got %s", spoken, reply.Data)
		}
	}
}
