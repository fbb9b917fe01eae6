package fleet

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"cratequake/internal/fault"
	"cratequake/internal/files/atomicfile"
	"cratequake/internal/fleet/wire"
	"cratequake/results"
)

func regression(cause string, reason results.Reason, withMessage bool) results.Record {
	result := results.Unbuilt(results.Regressed, reason, "")
	result.Cause = &results.Cause{ID: cause, Reason: reason}
	if withMessage {
		result.Added = []results.Message{{Level: results.Error}}
	}
	return results.Record{Result: result, Stages: []results.Stage{{Name: "check"}}}
}

func repeated(given *wire.Assignment) results.Record {
	result := *given.First
	result.Confirmed = true
	return results.Record{Result: result, Stages: []results.Stage{{Name: "confirm check"}}}
}

func TestAnotherWorkerConfirmsADifference(t *testing.T) {
	// No worker is lost here, and a stall of the machine must not make one look so.
	r := newRigWithLease(t, 10*time.Second)
	for _, name := range []string{"a", "b"} {
		r.worker(name, 2, func(_ context.Context, _ *wire.Link, given *wire.Assignment) results.Record {
			if given.First == nil {
				return regression("one", results.ReasonCompiler, false)
			}
			return repeated(given)
		})
	}
	status := r.submitter()
	r.await("both workers", func() bool { s, _ := status.Status(t.Context()); return len(s.Workers) == 2 })
	for name, result := range r.wantAll(6, r.submit(r.create("x", 6))) {
		if !result.Confirmed || result.Worker == "" || result.ConfirmingWorker == "" || result.Worker == result.ConfirmingWorker {
			t.Errorf("%s: %+v", name, result)
		}
	}
}

func TestASubjectThatKillsWorkersBecomesInconclusive(t *testing.T) {
	r := newRig(t)
	var kills atomic.Int64
	for _, name := range []string{"a", "b", "c", "d"} {
		r.worker(name, 3, func(ctx context.Context, link *wire.Link, given *wire.Assignment) results.Record {
			if given.Item.Subject == "c1" {
				kills.Add(1)
				link.Close()
			}
			return unchanged(ctx, link, given)
		})
	}
	for name, result := range r.wantAll(100, r.submit(r.create("x", 100))) {
		if (name == "c1") != (result.Verdict == results.Inconclusive) {
			t.Errorf("%s is %s", name, result.Verdict)
		}
	}
	if kills.Load() != 3 {
		t.Errorf("it killed %d workers", kills.Load())
	}
}

func TestALostQueueIsFilledAgain(t *testing.T) {
	r := newRig(t)
	wait, status := r.submit(r.create("x", 30)), r.submitter()
	r.await("jobs", func() bool { s, _ := status.Status(t.Context()); return s.Queue.Waiting > 0 })
	admin := r.admin()
	must(t, errors.Join(admin.JetStream.DeleteStream(t.Context(), wire.JobStream), admin.JetStream.DeleteObjectStore(t.Context(), wire.ObjectBucket)))
	r.worker("a", 1, unchanged)
	r.wantAll(30, wait)
}

func TestARestartKeepsFirstResultsAndBuildsInHand(t *testing.T) {
	r := newRig(t)
	var firsts atomic.Int64
	confirming, restarted := make(chan struct{}, 8), make(chan struct{})
	r.worker("a", 1, func(_ context.Context, _ *wire.Link, given *wire.Assignment) results.Record {
		if given.First == nil {
			firsts.Add(1)
			return regression("one", results.ReasonCompiler, true)
		}
		confirming <- struct{}{}
		<-restarted
		return repeated(given)
	})
	wait := r.submit(r.create("x", 1))
	<-confirming
	r.stop()
	r.serve(strings.TrimPrefix(r.at.Fleet, "nats://"))
	close(restarted)
	if result := r.wantAll(1, wait)["c0"]; !result.Confirmed || firsts.Load() != 1 || len(confirming) != 0 {
		t.Errorf("%d first builds and %d more confirmations gave %+v", firsts.Load(), len(confirming), result)
	}
}

func TestOnlyTheFirstDeliveryCountsHoweverLarge(t *testing.T) {
	r := newRig(t)
	var log []results.Line
	for range 100_000 {
		log = append(log, results.Line{Text: rand.Text()})
	}
	r.worker("a", 1, func(ctx context.Context, link *wire.Link, given *wire.Assignment) results.Record {
		early := wire.Delivery{TaskID: wire.TaskID{Run: given.Run, Subject: given.Item.Subject}, Ticket: given.Ticket, Record: unchanged(ctx, link, given)}
		if given.Item.Subject == "c0" {
			early.Record.Stages = []results.Stage{{Output: log}}
		}
		if _, err := wire.Call[wire.Empty](ctx, link, wire.OpResult, early); err != nil {
			t.Error(err)
		}
		return results.Record{Result: results.Unbuilt(results.Failing, "", "")}
	})
	for name, result := range r.wantAll(3, r.submit(r.create("x", 3))) {
		if result.Verdict != results.Unchanged {
			t.Errorf("%s is %s", name, result.Verdict)
		}
	}
	record, err := wire.Call[results.Record](t.Context(), r.submitter(), wire.OpRecord, wire.RecordRequest{Name: "x", Subject: "c0"})
	if err != nil || len(record.Stages[0].Output) != len(log) {
		t.Errorf("the log did not come back whole: %v", err)
	}
}

func TestBatchesHoldSubjectsWithTheSameDependencies(t *testing.T) {
	r := newRig(t)
	s := r.create("x", 90)
	families := [][]string{{"serde", "syn"}, {"tokio", "mio"}, {"clap"}}
	family := func(crate string) int { return int(crate[len(crate)-1]) % len(families) }
	s.Survey.Named = func(crate string) []string { return families[family(crate)] }
	changes, last := 0, -1
	var mutex sync.Mutex
	r.worker("a", 1, func(ctx context.Context, link *wire.Link, given *wire.Assignment) results.Record {
		mutex.Lock()
		defer mutex.Unlock()
		if now := family(given.Item.Subject); now != last {
			changes, last = changes+1, now
		}
		return unchanged(ctx, link, given)
	})
	r.wantAll(90, r.submit(s))
	mutex.Lock()
	defer mutex.Unlock()
	// Jobs are published side by side, so neighbours may swap.
	if changes > 12 {
		t.Errorf("the worker changed between families %d times; in the list's order it would be about 80", changes)
	}
}

func TestASickWorkersResultIsNotKept(t *testing.T) {
	r := newRig(t)
	var sick atomic.Bool
	r.start(r.join("a"), 1, simulated{
		build: func(context.Context, *wire.Assignment) (results.Record, error) {
			sick.Store(true)
			return results.Record{Retry: true, Result: results.Unbuilt(results.Inconclusive, results.ReasonDisk, "")}, nil
		},
		health: func() error {
			if sick.Load() {
				return errors.New("the disk is full")
			}
			return nil
		},
	})
	wait := r.submit(r.create("x", 4))
	r.await("the sickness", sick.Load)
	r.worker("b", 1, unchanged)
	for name, result := range r.wantAll(4, wait) {
		if result.Worker != "b" {
			t.Errorf("%s: %+v", name, result)
		}
	}
}

func TestARunThatNoWorkerCanBuildFailsAndSaysWhy(t *testing.T) {
	r := newRig(t)
	r.start(r.join("a"), 1, simulated{
		health: healthy,
		build: func(context.Context, *wire.Assignment) (results.Record, error) {
			return results.Record{}, errors.New("no such image")
		},
	})
	if _, err := r.submit(r.create("x", 4))(); !fault.IsInput(err) || !strings.Contains(err.Error(), "a says: no such image") {
		t.Error(err)
	}
}

func TestBundlesArriveWholeOrNotAtAll(t *testing.T) {
	r := newRig(t)
	link, far := r.submitter(), newHome(t).dirs
	digest, err := wire.KeepTree(wire.FoldersDir(r.dirs), func(dir string) error {
		return errors.Join(os.MkdirAll(filepath.Join(dir, "empty"), 0o755), os.WriteFile(filepath.Join(dir, "run"), []byte("x"), 0o755),
			os.Symlink("run", filepath.Join(dir, "link")))
	})
	must(t, err)
	p, reader := wire.BundleOf(wire.FolderBundle, digest), r.join("a")
	dir, _ := p.Find(t.Context(), r.dirs)
	must(t, link.PutObject(t.Context(), string(p), wire.ArchiveOf(dir)))
	must(t, p.Receive(t.Context(), far, download(t.Context(), reader, p)))
	other := wire.BundleOf(wire.PatchBundle, strings.Repeat("0", 64))
	if err := other.Receive(t.Context(), far, download(t.Context(), reader, p)); err == nil {
		t.Error("other contents were accepted")
	}
	if wire.Bundle("folder-../../"+digest).Check() == nil {
		t.Error("a path was accepted as a digest")
	}
}

func TestAnObjectWithoutItsChunksIsMissing(t *testing.T) {
	admin := newRig(t).admin()
	must(t, admin.PutObject(t.Context(), "x", func(to io.Writer) error {
		_, err := io.WriteString(to, "content")
		return err
	}))
	if whole, err := admin.HasObject(t.Context(), "x"); !whole || err != nil {
		t.Fatalf("got %v, %v", whole, err)
	}
	stream, err := admin.JetStream.Stream(t.Context(), wire.ObjectStream)
	must(t, err)
	must(t, stream.Purge(t.Context(), jetstream.WithPurgeSubject("$O."+wire.ObjectBucket+".C.>")))
	if whole, err := admin.HasObject(t.Context(), "x"); whole || err != nil {
		t.Errorf("got %v, %v", whole, err)
	}
}

func TestObjectsOfEverySizeComeBackAndLeaveNothingBehind(t *testing.T) {
	r := newRigWithLease(t, time.Hour)
	sender, reader := r.submitter(), r.join("a")
	const chunk = 512 << 10
	for _, size := range []int{0, 1, chunk, 2*chunk + 1} {
		content := make([]byte, size)
		_, _ = rand.Read(content)
		must(t, sender.PutObject(t.Context(), "x", atomicfile.Bytes(content)))
		cut := errors.New("cut")
		err := sender.PutObject(t.Context(), "x", func(to io.Writer) error { return errors.Join(zeros(2*chunk)(to), cut) })
		if !errors.Is(err, cut) {
			t.Errorf("a cut upload gave %v", err)
		}
		var got bytes.Buffer
		if err := reader.GetObject(t.Context(), "x", &got); err != nil || !bytes.Equal(got.Bytes(), content) {
			t.Errorf("%d bytes came back as %d and %v", size, got.Len(), err)
		}
	}
	must(t, sender.DeleteObject(t.Context(), "x"))
	stream, err := sender.JetStream.Stream(t.Context(), wire.ObjectStream)
	must(t, err)
	if left := stream.CachedInfo().State.Msgs; left != 0 {
		t.Errorf("%d messages are left", left)
	}
}

// Earlier releases made streams without a key, and wrote objects with the client library.
func TestTheStreamsOfAnEarlierReleaseAreTakenOver(t *testing.T) {
	r := newRigWithLease(t, time.Hour)
	js := r.admin().JetStream
	must(t, errors.Join(js.DeleteStream(t.Context(), wire.JobStream), js.DeleteStream(t.Context(), wire.ObjectStream)))
	_, err := js.CreateStream(t.Context(), jetstream.StreamConfig{
		Name: wire.JobStream, Subjects: []string{wire.JobSubjects + "*"}, Retention: jetstream.WorkQueuePolicy,
	})
	must(t, err)
	bucket, err := js.CreateObjectStore(t.Context(), jetstream.ObjectStoreConfig{Bucket: wire.ObjectBucket, TTL: wire.KeptFor})
	must(t, err)
	_, err = bucket.PutString(t.Context(), "x", "content")
	must(t, err)
	r.stop()
	r.lease = testLease
	r.serve("127.0.0.1:0")
	var got strings.Builder
	if err := r.join("a").GetObject(t.Context(), "x", &got); err != nil || got.String() != "content" {
		t.Errorf("got %q and %v", got.String(), err)
	}
	r.worker("a", 1, unchanged)
	r.wantAll(3, r.submit(r.create("x", 3)))
}

func TestADifferenceOutlastsTheLossOfItsConfirmingWorkers(t *testing.T) {
	r := newRig(t)
	for _, name := range []string{"a", "b", "c", "d"} {
		r.worker(name, 1, func(_ context.Context, link *wire.Link, given *wire.Assignment) results.Record {
			if given.First != nil {
				link.Close()
			}
			return regression("one", results.ReasonCompiler, true)
		})
	}
	got := r.wantAll(1, r.submit(r.create("x", 1)))["c0"]
	if got.Verdict != results.Regressed || got.Confirmed || !strings.Contains(got.Detail, "3 workers were lost") {
		t.Errorf("got %+v", got)
	}
	if left, err := r.store.Unfinished(t.Context(), "x"); left != 1 {
		t.Errorf("resuming would try %d subjects (%v)", left, err)
	}
}
