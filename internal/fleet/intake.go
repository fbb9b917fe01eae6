package fleet

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"cratequake/internal/experiment"
	"cratequake/internal/experiment/schedule"
	"cratequake/internal/fault"
	"cratequake/internal/files/compress"
	"cratequake/internal/home"
	"cratequake/results"
)

func sameExperiment(a, b results.Experiment) bool {
	return a.Created.Equal(b.Created) && bytes.Equal(a.Plan, b.Plan)
}

// databaseID is the same for two processes only if they share a home.
func databaseID(dirs home.Dirs) string {
	certificate, _ := os.ReadFile(RosterOf(dirs).at(certificateFile))
	return fmt.Sprintf("%.16x", sha256.Sum256(append(certificate, dirs.Database()...)))
}

// knows tells whether the store has an experiment, and refuses it if another has its name.
func (h *hub) knows(ctx context.Context, offered results.Experiment) (bool, error) {
	if err := experiment.CheckName(offered.Name); err != nil {
		return false, err
	}
	stored, err := h.store.Experiment(ctx, offered.Name)
	if errors.Is(err, results.ErrNotFound) {
		return false, nil
	}
	if err == nil && !sameExperiment(stored, offered) {
		err = fault.Input("the fleet has another experiment %q; use another name, or `cratequake delete %[1]s` on the coordinator", offered.Name)
	}
	return true, err
}

// archive is the coordinator's copy of a submitted parcel, from which a lost object store is filled again.
func (h *hub) archive(p parcel) string { return filepath.Join(h.archives(), string(p)) }
func (h *hub) archives() string        { return filepath.Join(fleetDir(h.dirs), "archives") }

func (h *hub) has(ctx context.Context, p parcel) bool {
	if touch(h.archive(p)) {
		return true
	}
	_, found := shelf{h.dirs}.find(ctx, p)
	return found
}

func (h *hub) offer(ctx context.Context, _ string, o offer) (reply offerReply, err error) {
	if reply.Known, err = h.knows(ctx, o.Experiment); err != nil {
		return reply, err
	}
	for _, p := range o.Parcels {
		if err := p.check(); err != nil {
			return reply, err
		}
		if !h.has(ctx, p) {
			reply.Missing = append(reply.Missing, p)
		}
	}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	r := h.runs[o.Experiment.Name]
	reply.Running, reply.Database = r != nil && r.State == runRunning, databaseID(h.dirs)
	return reply, nil
}

// errSendAgain says that the object store lost what a submission needs.
var errSendAgain = errors.New("an upload was lost")

// submit tells whether a submission was taken. If not, all of it is to be sent again.
func (h *hub) submit(ctx context.Context, _ string, s submission) (bool, error) {
	err := h.chores.do("submit "+s.Brief.Experiment.Name+" "+s.List, func() error { return h.take(ctx, s) })
	switch {
	case errors.Is(err, errSendAgain) || errors.Is(err, jetstream.ErrObjectNotFound):
		return false, nil
	case err != nil && !errors.Is(err, errNotYet) && !fault.IsTransient(err) && ctx.Err() == nil:
		return false, fault.Input("%w", err)
	}
	return true, err
}

func (h *hub) take(ctx context.Context, s submission) error {
	h.submitting.Lock()
	defer h.submitting.Unlock()
	known, err := h.knows(ctx, s.Brief.Experiment)
	if err != nil {
		return err
	}
	r := &run{runState: runState{ID: s.List, State: runRunning, Submitted: time.Now().UTC(), Brief: s.Brief, Folders: s.Folders}}
	earlier, rejoined := h.rejoin(r, s.Priority)
	switch {
	case rejoined:
		return h.saveRun(ctx, earlier, nil)
	case s.List == "":
		return errSendAgain
	case !validName(s.List):
		return fault.Input("%q names no list", s.List)
	case earlier != nil:
		earlier.writes.Wait()
	}
	for _, p := range slices.Concat(s.Brief.Parcels, s.Folders) {
		if err = p.check(); err == nil && !h.has(ctx, p) {
			err = fillFile(h.archive(p), func(to io.Writer) error { return h.link.getObject(ctx, string(p), to) })
		}
		if err != nil {
			return err
		}
	}
	// The list is downloaded first, so that the database is not locked while the network is slow.
	list := filepath.Join(fleetDir(h.dirs), "incoming.list")
	defer func() { _ = os.Remove(list) }()
	if err := fillFile(list, func(to io.Writer) error { return h.link.getObject(ctx, s.List, to) }); err != nil {
		return err
	}
	if !known {
		if err := h.create(ctx, s.Brief.Experiment, list); err != nil {
			return err
		}
	}
	if err := h.activate(ctx, r, tasksOf(list)); err != nil {
		return err
	}
	h.deleteObject(ctx, s.List)
	return nil
}

// rejoin gives a new run its priority. It returns the experiment's earlier run, and whether that serves instead.
func (h *hub) rejoin(r *run, priority *int) (earlier *run, rejoined bool) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	earlier = h.runs[r.name()]
	if priority != nil {
		r.Priority = *priority
	} else if earlier != nil && sameExperiment(earlier.Brief.Experiment, r.Brief.Experiment) {
		r.Priority = earlier.Priority
	}
	// One that ended since the offer has done what was asked.
	rejoined = earlier != nil && (earlier.State == runRunning || earlier.ID == r.ID || r.ID == "")
	if rejoined {
		earlier.Priority = r.Priority
	}
	return earlier, rejoined
}

// create stores a submitted experiment with the results that the submitter had already.
func (h *hub) create(ctx context.Context, about results.Experiment, list string) error {
	err := h.store.Create(ctx, about, func(yield func(results.Entry, error) bool) {
		for o, err := range readOrders(list) {
			if !yield(results.Entry{Subject: o.Subject, Spec: o.Spec, Revision: o.Revision}, err) {
				return
			}
		}
	})
	if err != nil {
		return err
	}
	rules, openErr := schedule.Open(ctx, h.store, about.Name)
	for o, err := range readOrders(list) {
		if err == nil && o.Record != nil {
			_, err = rules.Save(ctx, o.Subject, *o.Record)
		}
		if err := cmp.Or(openErr, err); err != nil {
			return errors.Join(err, h.store.Delete(context.WithoutCancel(ctx), about.Name))
		}
	}
	return nil
}

// tasksOf yields a task for each subject of a list that came without a result.
func tasksOf(list string) iter.Seq2[results.Task, error] {
	return func(yield func(results.Task, error) bool) {
		for o, readErr := range readOrders(list) {
			if readErr == nil && o.Record != nil {
				continue
			}
			input, err := json.Marshal(o)
			if !yield(results.Task{Subject: o.Subject, Input: input}, cmp.Or(readErr, err)) {
				return
			}
		}
	}
}

// readOrders reads a list, which is compressed JSON Lines.
func readOrders(path string) iter.Seq2[order, error] {
	return func(yield func(order, error) bool) {
		file, err := os.Open(path)
		if err != nil {
			yield(order{}, err)
			return
		}
		defer func() { _ = file.Close() }()
		plain := compress.Reader(file)
		defer plain.Close()
		for lines := json.NewDecoder(plain); ; {
			var o order
			if err := lines.Decode(&o); errors.Is(err, io.EOF) || !yield(o, err) || err != nil {
				return
			}
		}
	}
}

// provide sees to it that a parcel is in the object store. One of the coordinator's own home is put there only
// now, because workers under that home never ask.
func (h *hub) provide(ctx context.Context, _ string, p parcel) (nothing, error) {
	if !h.needed()[p] {
		return nothing{}, fault.Input("no running experiment uses %s", p)
	}
	return nothing{}, h.chores.do(string(p), func() error {
		if whole, err := h.link.hasObject(ctx, string(p)); whole || err != nil {
			return err
		}
		if archive, err := os.Open(h.archive(p)); err == nil {
			defer func() { _ = archive.Close() }()
			return h.link.putObject(ctx, string(p), func(to io.Writer) error {
				_, err := io.Copy(to, archive)
				return err
			})
		}
		dir, found := shelf{h.dirs}.find(ctx, p)
		if !found {
			return fault.Input("the coordinator's copy of %s is gone; cancel the experiment and run the same command again", p)
		}
		return h.link.putObject(ctx, string(p), func(to io.Writer) error { return writeArchive(to, dir) })
	})
}

func (h *hub) needed() map[parcel]bool {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	needed := map[parcel]bool{}
	for _, r := range h.runs {
		if r.State == runRunning {
			for _, p := range slices.Concat(r.Brief.Parcels, r.Folders) {
				needed[p] = true
			}
		}
	}
	return needed
}

func (h *hub) pruneParcels(ctx context.Context) {
	for p := range h.needed() {
		h.has(ctx, p)
	}
	prune(shelf{h.dirs}.folders())
	for _, name := range prune(h.archives()) {
		h.deleteObject(ctx, name)
	}
}

// deleteObject may fail, since every object expires.
func (h *hub) deleteObject(ctx context.Context, name string) {
	if bucket, err := h.link.js.ObjectStore(ctx, objectBucket); err == nil {
		_ = bucket.Delete(ctx, name)
	}
}

func (h *hub) named(name string) (*run, error) {
	if r := h.runs[name]; r != nil {
		return r, nil
	}
	return nil, fault.Input("the fleet has no experiment %q; `cratequake fleet status` shows those that it has", name)
}

// cancel answers once the run's new state is stored.
func (h *hub) cancel(_ context.Context, credentials, name string) (state string, err error) {
	h.mutex.Lock()
	r, err := h.named(name)
	if err != nil {
		h.mutex.Unlock()
		return "", err
	}
	h.end(r, runCancelled, "cancelled by "+credentials+"; finished results are kept, and the same command resumes it")
	h.mutex.Unlock()
	r.writes.Wait()
	return r.State, nil
}

func (h *hub) follow(ctx context.Context, _ string, at cursor) (followReply, error) {
	const mostSubjects = 2000
	h.mutex.Lock()
	defer h.mutex.Unlock()
	r, err := h.named(at.Name)
	if err != nil {
		return followReply{}, err
	}
	if r.followed = time.Now(); r.epoch == "" {
		if err := h.loadFinished(ctx, r); err != nil {
			return followReply{}, err
		}
	}
	if at.Epoch != r.epoch || at.Next < 0 || at.Next > len(r.finished) {
		at.Epoch, at.Next = r.epoch, 0
	}
	news := r.finished[at.Next:min(at.Next+mostSubjects, len(r.finished))]
	at.Next += len(news)
	reply := followReply{Cursor: at, Subjects: news, State: runRunning}
	if at.Next == len(r.finished) {
		reply.State, reply.Problem = r.State, r.Problem
	}
	for _, s := range h.sessions {
		if s.State == workerReady && h.alive(s) {
			reply.Workers++
		}
	}
	return reply, nil
}

func (h *hub) record(ctx context.Context, _ string, wanted recordRequest) (results.Record, error) {
	record, err := h.store.Record(ctx, wanted.Name, wanted.Subject)
	if errors.Is(err, results.ErrNotFound) {
		err = fault.Input("%w", err)
	}
	return record, err
}
