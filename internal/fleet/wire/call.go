package wire

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"cratequake/internal/fault"
	"cratequake/internal/files/compress"
)

// A NATS message holds 1 MiB and a subject's logs can be larger, so requests and replies go in numbered parts.
const (
	partSize    = 512 << 10
	maxParts    = 96
	maxUnpacked = 128 << 20

	partHeader     = "Part"
	protocolHeader = "Protocol"
)

// pack gives JSON, compressed unless it is short.
func pack[T any](value T) ([]byte, error) {
	text, err := json.Marshal(value)
	if err != nil || len(text) < 8<<10 {
		return text, err
	}
	if len(text) <= maxUnpacked {
		if packed := compress.Pack(text); len(packed) <= partSize*maxParts {
			return packed, nil
		}
	}
	return nil, ErrTooLarge
}

// ErrTooLarge says that a message cannot be sent, even in parts.
var ErrTooLarge = errors.New("it is too large to send; lower --max-log-size")

func unpack[T any](data []byte) (value T, err error) {
	const zstdMagic = "\x28\xb5\x2f\xfd"
	if bytes.HasPrefix(data, []byte(zstdMagic)) {
		plain := compress.Reader(bytes.NewReader(data))
		defer plain.Close()
		// What the limit cuts off is no JSON any more.
		data, err = io.ReadAll(io.LimitReader(plain, maxUnpacked))
		if err != nil {
			return value, err
		}
	}
	return value, json.Unmarshal(data, &value)
}

func sendParts(conn *nats.Conn, subject, replyTo string, data []byte) error {
	total := max((len(data)+partSize-1)/partSize, 1)
	for i := range total {
		header := nats.Header{partHeader: {fmt.Sprintf("%d/%d", i+1, total)}, protocolHeader: {protocol}}
		part := data[i*partSize : min((i+1)*partSize, len(data))]
		if err := conn.PublishMsg(&nats.Msg{Subject: subject, Reply: replyTo, Header: header, Data: part}); err != nil {
			return err
		}
	}
	return nil
}

// assembly gathers the parts of one message.
type assembly struct {
	data  []byte
	parts int
	began time.Time
}

func (a *assembly) add(message *nats.Msg) (complete bool, err error) {
	var number, total int
	_, err = fmt.Sscanf(message.Header.Get(partHeader), "%d/%d", &number, &total)
	if err != nil || number != a.parts+1 || number > total || total > maxParts {
		return false, errors.New("a part of a message was lost")
	}
	a.data, a.parts = append(a.data, message.Data...), number
	return number == total, nil
}

// envelope is every reply.
type envelope[T any] struct {
	Value T      `json:"value"`
	Error string `json:"error,omitempty"`
	// Refused marks an error that asking again will not cure.
	Refused bool `json:"refused,omitempty"`
}

// ErrBusy asks the caller to come back, while the coordinator goes on with the work.
var ErrBusy = errors.New("the coordinator is still working on the request")

// CallOnce makes one request. A refusal is a fault.Input.
func CallOnce[Reply, Request any](ctx context.Context, l *Link, op string, request Request) (reply Reply, err error) {
	data, err := pack(request)
	if err != nil {
		return reply, fault.Input("%w", err)
	}
	inbox, err := l.Conn.SubscribeSync(l.Conn.NewInbox())
	if err != nil {
		return reply, err
	}
	defer func() { _ = inbox.Unsubscribe() }()
	if err := sendParts(l.Conn, RequestPrefix+l.Credentials.Name+"."+op, inbox.Subject, data); err != nil {
		return reply, err
	}
	// A slow line gets a second more for each part.
	wait := l.ReplyTimeout() + time.Duration(len(data)/partSize)*time.Second
	var answer assembly
	for complete := false; !complete; {
		waiting, cancel := context.WithTimeout(ctx, wait)
		message, err := inbox.NextMsgWithContext(waiting)
		cancel()
		if err != nil {
			return reply, fmt.Errorf("the coordinator does not answer (%w)", err)
		}
		if complete, err = answer.add(message); err != nil {
			return reply, err
		}
	}
	opened, err := unpack[envelope[Reply]](answer.data)
	switch {
	case err != nil:
		return reply, err
	case opened.Refused:
		return reply, fault.Input("%s", opened.Error)
	case opened.Error == ErrBusy.Error():
		return reply, ErrBusy
	case opened.Error != "":
		return reply, errors.New(opened.Error)
	}
	return opened.Value, nil
}

// Call repeats a request until it is answered or refused. Every operation is safe to repeat.
func Call[Reply, Request any](ctx context.Context, l *Link, op string, request Request) (reply Reply, err error) {
	err = l.Retry(ctx, func() (err error) {
		reply, err = CallOnce[Reply](ctx, l, op, request)
		return err
	})
	return reply, err
}

// Handler answers a request that the named credentials sent.
type Handler func(ctx context.Context, credentials string, data []byte) []byte

// Handle makes a Handler that decodes the request and encodes the reply.
func Handle[Request, Reply any](answer func(context.Context, string, Request) (Reply, error)) Handler {
	return func(ctx context.Context, credentials string, data []byte) []byte {
		request, err := unpack[Request](data)
		if err != nil {
			return Failure(fault.Input("the request cannot be read: %w", err))
		}
		reply, err := answer(ctx, credentials, request)
		if err != nil {
			return Failure(err)
		}
		if data, err = pack(envelope[Reply]{Value: reply}); err != nil {
			return Failure(fault.Input("%w", err))
		}
		return data
	}
}

// Failure encodes an error as a reply.
func Failure(err error) []byte {
	data, _ := pack(envelope[*Empty]{Error: err.Error(), Refused: fault.IsInput(err)})
	return data
}

// listener passes complete requests on. NATS calls receive for one message at a time.
type listener struct {
	conn    *nats.Conn
	answer  func(credentials, op string, data []byte) []byte
	partial map[string]*assembly
}

// Listen answers every member's requests, each in a goroutine of its own, until the subscription is ended.
func (l *Link) Listen(answer func(credentials, op string, data []byte) []byte) (*nats.Subscription, error) {
	requests := &listener{conn: l.Conn, answer: answer, partial: map[string]*assembly{}}
	subscription, err := l.Conn.Subscribe(RequestPrefix+"*.*", requests.receive)
	if err != nil {
		return nil, err
	}
	return subscription, errors.Join(subscription.SetPendingLimits(-1, 256<<20), l.Conn.Flush())
}

func (l *listener) receive(message *nats.Msg) {
	credentials, op, _ := strings.Cut(strings.TrimPrefix(message.Subject, RequestPrefix), ".")
	// A reply is sent with the coordinator's rights, so it goes nowhere but to the sender's own inbox.
	if !strings.HasPrefix(message.Reply, InboxOf(credentials)+".") {
		return
	}
	if spoken := message.Header.Get(protocolHeader); spoken != protocol {
		err := fault.Input("the coordinator runs a different release; run the same cratequake on every machine")
		_ = sendParts(l.conn, message.Reply, "", Failure(err))
		return
	}
	request := l.partial[message.Reply]
	if request == nil {
		request = &assembly{began: time.Now()}
	}
	delete(l.partial, message.Reply)
	if complete, err := request.add(message); err == nil && complete {
		go func() { _ = sendParts(l.conn, message.Reply, "", l.answer(credentials, op, request.data)) }()
	} else if err == nil && l.hasRoom() {
		l.partial[message.Reply] = request
	}
}

// hasRoom bounds the memory of unfinished requests. The sender of one that is dropped asks again.
func (l *listener) hasRoom() bool {
	const maxBytes, longest = 256 << 20, 2 * time.Minute
	held := 0
	for key, request := range l.partial {
		if time.Since(request.began) > longest {
			delete(l.partial, key)
		} else {
			held += max(len(request.data), partSize)
		}
	}
	return held < maxBytes
}
