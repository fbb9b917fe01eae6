package fleet

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"cratequake/internal/fault"
	"cratequake/internal/fleet/wire"
	"cratequake/internal/home"
	"cratequake/internal/testenv"
	"cratequake/results"
)

const smallDisk = 64 << 20

// newRigOnSmallDisk gives the coordinator's home a file system of its own.
func newRigOnSmallDisk(t *testing.T) *rig {
	t.Parallel()
	dir := t.TempDir()
	testenv.MountSmallDisk(t, dir, "size=64m")
	r := openHome(t, home.At(dir))
	r.serve("127.0.0.1:0")
	return r
}

func (r *rig) fillDisk() (makeRoom func()) {
	ballast := filepath.Join(r.dirs.Data, "ballast")
	if err := os.WriteFile(ballast, make([]byte, smallDisk), 0o644); !errors.Is(err, syscall.ENOSPC) {
		r.tb.Fatalf("the disk is not full: %v", err)
	}
	return func() { must(r.tb, os.Remove(ballast)) }
}

func (r *rig) awaitHealth(status int, text string) {
	r.tb.Helper()
	r.await("/healthz to say "+text, func() bool {
		response, err := http.Get(r.at.Status + "/healthz")
		must(r.tb, err)
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return response.StatusCode == status && strings.Contains(string(body), text)
	})
}

func zeros(n int) func(io.Writer) error {
	return func(to io.Writer) error {
		_, err := to.Write(make([]byte, n))
		return err
	}
}

// overfill sends what does not fit until its effect is seen. The server gives no answer to a write that failed.
func (r *rig) overfill(link *wire.Link, effect string, seen func() bool) {
	ctx, cancel := context.WithCancel(r.tb.Context())
	ended := make(chan error)
	go func() { ended <- link.PutObject(ctx, "large", zeros(smallDisk)) }()
	r.await(effect, seen)
	cancel()
	if <-ended == nil {
		r.tb.Fatal("the upload was stored")
	}
}

func TestARunOutlastsAFullDiskOnTheCoordinator(t *testing.T) {
	r := newRigOnSmallDisk(t)
	const subjects = 40
	var builds atomic.Int64
	halfWay, filled := make(chan struct{}), make(chan struct{})
	pause := sync.OnceFunc(func() {
		close(halfWay)
		<-filled
	})
	r.worker("a", 2, func(ctx context.Context, link *wire.Link, given *wire.Assignment) results.Record {
		if given.First != nil {
			return repeated(given)
		}
		if builds.Add(1) > subjects/2 {
			pause()
		}
		if strings.HasSuffix(given.Item.Subject, "1") {
			return regression(given.Item.Subject, results.ReasonCompiler, true)
		}
		return unchanged(ctx, link, given)
	})
	wait := r.submit(r.create("x", subjects))
	<-halfWay
	r.awaitHealth(http.StatusOK, "ok")
	makeRoom := r.fillDisk()
	close(filled)
	r.awaitHealth(http.StatusServiceUnavailable, "results cannot be stored")
	link := r.submitter()
	r.overfill(link, "the problem in the status", func() bool {
		s, _ := link.Status(t.Context())
		return strings.Contains(s.Queue.Problem, "the queue is stopped")
	})

	makeRoom()
	for name, result := range r.wantAll(subjects, wait) {
		if regressed := strings.HasSuffix(name, "1"); regressed != result.Confirmed || !regressed && result.Verdict != results.Unchanged {
			t.Errorf("%s: %+v", name, result)
		}
	}
	r.awaitHealth(http.StatusOK, "ok")
	r.wantAll(3, r.submit(r.create("next", 3)))
}

func TestASubmissionWaitsForRoom(t *testing.T) {
	r := newRigOnSmallDisk(t)
	r.worker("a", 1, unchanged)
	submission, link := r.create("x", 3), r.submitter()
	makeRoom := r.fillDisk()
	r.awaitHealth(http.StatusServiceUnavailable, "free some space")
	wait := r.submit(submission)
	_, err := wire.CallOnce[wire.OfferReply](t.Context(), link, wire.OpOffer, wire.Offer{Experiment: submission.Experiment})
	if err == nil || fault.IsInput(err) || !strings.Contains(err.Error(), "free some space") {
		t.Errorf("want a reason to ask again, got %v", err)
	}
	makeRoom()
	r.wantAll(3, wait)
	r.awaitHealth(http.StatusOK, "ok")
}

func TestAQueueThatFilledTheDiskItselfIsEmptied(t *testing.T) {
	r := newRigOnSmallDisk(t)
	link := r.submitter()
	r.overfill(link, "a restart", func() bool { return link.Conn.Stats().Reconnects > 0 })
	r.awaitHealth(http.StatusOK, "ok")
	// The restarted server still takes up new credentials.
	r.worker("a", 1, unchanged)
	r.wantAll(3, r.submit(r.create("x", 3)))
}

func TestACoordinatorStopsWhileResultsWaitForRoom(t *testing.T) {
	r := newRigOnSmallDisk(t)
	building, filled := make(chan struct{}, 1), make(chan struct{})
	r.worker("a", 1, func(ctx context.Context, link *wire.Link, given *wire.Assignment) results.Record {
		building <- struct{}{}
		<-filled
		return unchanged(ctx, link, given)
	})
	wait := r.submit(r.create("x", 1))
	<-building
	makeRoom := r.fillDisk()
	close(filled)
	r.awaitHealth(http.StatusServiceUnavailable, "results cannot be stored")
	r.stop()
	makeRoom()
	r.serve(strings.TrimPrefix(r.at.Fleet, "nats://"))
	r.wantAll(1, wait)
}

// A queue that answers questions may still refuse every message, as a cluster does at its account's limit.
func TestAQueueThatStoresNothingIsUnhealthy(t *testing.T) {
	r := newRig(t)
	admin := r.admin()
	stream, err := admin.JetStream.Stream(t.Context(), wire.ObjectStream)
	must(t, err)
	config := stream.CachedInfo().Config
	for _, step := range []struct {
		maxSize int32
		status  int
		text    string
	}{{1, http.StatusServiceUnavailable, "cannot store anything"}, {-1, http.StatusOK, "ok"}} {
		config.MaxMsgSize = step.maxSize
		_, err = admin.JetStream.UpdateStream(t.Context(), config)
		must(t, err)
		r.awaitHealth(step.status, step.text)
	}
}
