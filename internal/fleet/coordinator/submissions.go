package coordinator

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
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
	"cratequake/internal/fleet/wire"
	"cratequake/results"
)

func sameExperiment(a, b results.Experiment) bool {
	return a.Created.Equal(b.Created) && bytes.Equal(a.Plan, b.Plan)
}

// knows tells whether the store has an experiment, and refuses it if another has its name.
func (c *coordinator) knows(ctx context.Context, offered results.Experiment) (bool, error) {
	if err := experiment.CheckName(offered.Name); err != nil {
		return false, err
	}
	stored, err := c.store.Experiment(ctx, offered.Name)
	if errors.Is(err, results.ErrNotFound) {
		return false, nil
	}
	if err == nil && !sameExperiment(stored, offered) {
		err = fault.Input("the fleet has another experiment %q; use another name, or `cratequake delete %[1]s` on the coordinator", offered.Name)
	}
	return true, err
}

func (c *coordinator) offer(ctx context.Context, _ string, offer wire.Offer) (reply wire.OfferReply, err error) {
	if reply.Known, err = c.knows(ctx, offer.Experiment); err != nil {
		return reply, err
	}
	// The submitter says why it waits, and asks again.
	if err := c.problem(); err != nil {
		return reply, err
	}
	for _, bundle := range offer.Bundles {
		if err := bundle.Check(); err != nil {
			return reply, err
		}
		if !c.has(ctx, bundle) {
			reply.Missing = append(reply.Missing, bundle)
		}
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	r := c.runs[offer.Experiment.Name]
	reply.Running, reply.Database = r != nil && r.State == wire.RunRunning, wire.DatabaseID(c.dirs)
	return reply, nil
}

// errSendAgain says that the object store lost what a submission needs.
var errSendAgain = errors.New("an upload was lost")

// submit tells whether a submission was taken. If not, all of it is to be sent again.
func (c *coordinator) submit(ctx context.Context, _ string, s wire.SubmitRequest) (bool, error) {
	err := c.slowWork("submit "+s.Spec.Experiment.Name+" "+s.List, func() error { return c.startRun(ctx, s) })
	switch {
	case errors.Is(err, errSendAgain) || errors.Is(err, jetstream.ErrObjectNotFound):
		return false, nil
	case fault.IsNoSpace(err):
		return false, fullDisk(c.dirs.Data)
	case err != nil && !errors.Is(err, wire.ErrBusy) && !fault.IsTransient(err) && ctx.Err() == nil:
		return false, fault.Input("%w", err)
	}
	return true, err
}

func (c *coordinator) startRun(ctx context.Context, s wire.SubmitRequest) error {
	c.submitting.Lock()
	defer c.submitting.Unlock()
	known, err := c.knows(ctx, s.Spec.Experiment)
	if err != nil {
		return err
	}
	r := &run{runState: runState{ID: s.List, State: wire.RunRunning, Submitted: time.Now().UTC(), Spec: s.Spec, Folders: s.Folders}}
	seed := s.Spec.Experiment.SampleSeed
	if seed != nil {
		r.Budget = s.Budget
	}
	earlier, rejoined := c.rejoin(r, s.Priority)
	switch {
	case rejoined:
		return c.saveRun(ctx, earlier, nil)
	case s.List == "":
		return errSendAgain
	case !wire.ValidName(s.List):
		return fault.Input("%q names no list", s.List)
	case earlier != nil:
		earlier.writes.Wait()
	}
	for _, bundle := range slices.Concat(s.Spec.Bundles, s.Folders) {
		if err = bundle.Check(); err == nil && !c.has(ctx, bundle) {
			err = wire.FillFile(c.archive(bundle), func(to io.Writer) error { return c.link.GetObject(ctx, string(bundle), to) })
		}
		if err != nil {
			return err
		}
	}
	// The list is downloaded first, so that the database is not locked while the network is slow.
	list := filepath.Join(wire.Dir(c.dirs), "incoming.list")
	defer func() { _ = os.Remove(list) }()
	if err := wire.FillFile(list, func(to io.Writer) error { return c.link.GetObject(ctx, s.List, to) }); err != nil {
		return err
	}
	if !known {
		if err := c.create(ctx, s.Spec.Experiment, list); err != nil {
			return err
		}
	}
	if seed != nil {
		if err := c.store.SetSampleSeed(ctx, r.name(), *seed); err != nil {
			return err
		}
	}
	if err := c.store.Reopen(ctx, r.name(), s.Spec.Tuning.SizeLimits()); err != nil {
		return err
	}
	if err := c.activate(ctx, r, tasksOf(list)); err != nil {
		return err
	}
	_ = c.link.DeleteObject(ctx, s.List)
	return nil
}

// rejoin gives a new run its priority. It returns the experiment's earlier run, and whether that serves instead.
func (c *coordinator) rejoin(r *run, priority *int) (earlier *run, rejoined bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	earlier = c.runs[r.name()]
	if priority != nil {
		r.Priority = *priority
	} else if earlier != nil && sameExperiment(earlier.Spec.Experiment, r.Spec.Experiment) {
		r.Priority = earlier.Priority
	}
	// One that ended since the offer has done what was asked.
	rejoined = earlier != nil && (earlier.State == wire.RunRunning || earlier.ID == r.ID || r.ID == "")
	if rejoined {
		earlier.Priority = r.Priority
	}
	return earlier, rejoined
}

// create stores a submitted experiment with the results that the submitter had already.
func (c *coordinator) create(ctx context.Context, about results.Experiment, list string) error {
	err := c.store.Create(ctx, about, func(yield func(results.Entry, error) bool) {
		for item, err := range readList(list) {
			if !yield(results.Entry{Subject: item.Subject, Spec: item.Spec, Revision: item.Revision}, err) {
				return
			}
		}
	})
	if err != nil {
		return err
	}
	rules, openErr := schedule.Open(ctx, c.store, about.Name)
	for item, err := range readList(list) {
		if err == nil && item.Record != nil {
			_, err = rules.Save(ctx, item.Subject, *item.Record)
		}
		if err := cmp.Or(openErr, err); err != nil {
			return errors.Join(err, c.store.Delete(context.WithoutCancel(ctx), about.Name))
		}
	}
	return nil
}

// tasksOf yields a task for each subject of a list that came without a result.
func tasksOf(list string) iter.Seq2[results.Task, error] {
	return func(yield func(results.Task, error) bool) {
		for item, readErr := range readList(list) {
			if readErr == nil && item.Record != nil {
				continue
			}
			input, err := json.Marshal(item)
			if !yield(results.Task{Subject: item.Subject, Input: input}, cmp.Or(readErr, err)) {
				return
			}
		}
	}
}

// readList reads a list, which is compressed JSON Lines.
func readList(path string) iter.Seq2[wire.Item, error] {
	return func(yield func(wire.Item, error) bool) {
		file, err := os.Open(path)
		if err != nil {
			yield(wire.Item{}, err)
			return
		}
		defer func() { _ = file.Close() }()
		plain := compress.Reader(file)
		defer func() { _ = plain.Close() }()
		for lines := json.NewDecoder(plain); ; {
			var item wire.Item
			if err := lines.Decode(&item); errors.Is(err, io.EOF) || !yield(item, err) || err != nil {
				return
			}
		}
	}
}
