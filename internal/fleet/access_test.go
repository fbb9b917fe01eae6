package fleet

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"cratequake/internal/fault"
	"cratequake/internal/home"
	"cratequake/results"
)

func download(ctx context.Context, link *Link, p parcel) func(io.Writer) error {
	return func(to io.Writer) error { return link.getObject(ctx, string(p), to) }
}

func TestTheServerRefusesAWorkerThatOversteps(t *testing.T) {
	r := newRig(t)
	if _, err := nats.Connect(r.at.Fleet); !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("without credentials: %v", err)
	}
	conn := r.join("a").conn
	refused := func(subject string, err error) {
		must(t, errors.Join(err, conn.Flush()))
		if last := conn.LastError(); !errors.Is(last, nats.ErrPermissionViolation) || !strings.Contains(last.Error(), subject) {
			t.Errorf("%s is allowed: %v", subject, last)
		}
	}
	for _, subject := range []string{
		jobSubjects + "mine", requestPrefix + "local." + opResult, requestPrefix + "a." + opSubmit, requestPrefix + "a." + opCancel,
		requestPrefix + "a." + opRecord, inboxOf("local") + ".x", "$O." + objectBucket + ".M.x", "$JS.API.STREAM.DELETE." + jobStream,
		"$JS.API.STREAM.PURGE." + objectStream, "$JS.API.STREAM.INFO." + jobStream, "$JS.API.CONSUMER.CREATE." + jobStream + ".mine",
	} {
		refused(subject, conn.Publish(subject, nil))
	}
	for _, subject := range []string{requestPrefix + ">", inboxOf("local") + ".>", jobSubjects + ">"} {
		_, err := conn.SubscribeSync(subject)
		refused(subject, err)
	}
}

func TestAWorkerCanAnswerOnlyWhatItWasGiven(t *testing.T) {
	r := newRig(t)
	other := r.join("b")
	r.worker("a", 1, func(ctx context.Context, link *Link, given *assignment) results.Record {
		own := delivery{place: place{given.Run, given.Order.Subject}, Ticket: given.Ticket, Record: regression("x", results.ReasonCompiler, true)}
		neighbours, asConfirmation := own, own
		neighbours.Subject, asConfirmation.Confirmation = own.Subject+"0", true
		for d, by := range map[*delivery]*Link{&own: other, &neighbours: link, &asConfirmation: link} {
			if _, err := insist[nothing](ctx, by, opResult, *d); !fault.IsInput(err) {
				t.Errorf("%+v was not refused: %v", d, err)
			}
		}
		return unchanged(ctx, link, given)
	})
	if result := r.wantAll(1, r.submit(r.create("x", 1)))["c0"]; result.Verdict != results.Unchanged || result.Worker != "a" {
		t.Errorf("%+v", result)
	}
	must(t, RosterOf(r.dirs).Revoke("b"))
	r.await("the revoked connection's end", other.conn.IsClosed)
}

// No address here is dialled or listened on.
func TestBeyondLoopbackTLSAndCredentialsAreRequired(t *testing.T) {
	for address, want := range map[string]bool{
		"127.0.0.1:4222": false, "localhost:4222": false, "[::1]:4222": false,
		"0.0.0.0:4222": true, ":4222": true, "192.0.2.1:4222": true, "localhost.example:4222": true,
	} {
		settings, secure, err := listenSettings(address, false, RosterOf(home.At(t.TempDir())))
		if err != nil || secure != want || strings.Contains(settings, "tls") != want {
			t.Errorf("listening on %s: %q, %v", address, settings, err)
		}
		if local, secure, err := readURL("nats://127.0.0.1:1,nats://" + address); address[0] != ':' && (err != nil || secure != want || local == want) {
			t.Errorf("dialling %s: local %t, TLS %t, %v", address, local, secure, err)
		}
	}
}

// The first release's workers send the stages of a whole comparison with each confirmation.
func TestAWorkerOfAnotherReleaseIsRefused(t *testing.T) {
	conn := newRig(t).join("a").conn
	for _, spoken := range []string{"1", "3", ""} {
		request := &nats.Msg{
			Subject: requestPrefix + "a." + opBeat, Header: nats.Header{"Part": {"1/1"}, "Protocol": {spoken}},
			Data: []byte(`{"session":"s","state":"ready","slots":1}`),
		}
		reply, err := conn.RequestMsgWithContext(t.Context(), request)
		must(t, err)
		// Every release reads a refusal in this form, and exits with it.
		const want = `{"value":null,"error":"the coordinator is of another release; run the same cratequake on every machine","refused":true}`
		if string(reply.Data) != want || reply.Header.Get("Part") != "1/1" {
			t.Errorf("protocol %q got %s", spoken, reply.Data)
		}
	}
}
