package fleet

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"cratequake/internal/check"
	"cratequake/internal/check/pin"
	"cratequake/internal/experiment"
	"cratequake/internal/experiment/schedule"
	"cratequake/internal/fault"
	"cratequake/internal/files/compress"
	"cratequake/internal/files/tree"
	"cratequake/internal/subject"
	"cratequake/internal/text/redact"
	"cratequake/internal/toolchain"
	"cratequake/internal/wait"
	"cratequake/results"
)

// Submission is an experiment of the submitter's own store, for a fleet to work on.
type Submission struct {
	Store      *results.Store
	Experiment results.Experiment
	// Machine needs no engine.
	Pinner *pin.Pinner
	Tuning check.Tuning
	// Priority is nil to keep an earlier one, or else zero. Higher goes first.
	Priority *int
	// Dependencies names what a registry crate uses, as far as that is known. It may be nil.
	Dependencies func(crate string) []string

	rules *schedule.Run
}

// Work is as an experiment's own Work, with the fleet doing the building: finished gets the result of each subject
// that had none, once, after it is in the submitter's store. When the context ends, the fleet goes on.
func (l *Link) Work(ctx context.Context, s Submission, finished func(results.Result)) error {
	return l.work(ctx, s, sync.OnceValues(func() (brief, error) { return briefOf(ctx, s) }), finished)
}

func (l *Link) work(ctx context.Context, s Submission, describe func() (brief, error), finished func(results.Result)) (err error) {
	if s.rules, err = schedule.Open(ctx, s.Store, s.Experiment.Name); err != nil {
		return err
	}
	awaited := map[string]bool{}
	for entry, err := range s.Store.Pending(ctx, s.Experiment.Name) {
		if err != nil {
			return err
		}
		awaited[entry.Subject] = true
	}
	if len(awaited) == 0 {
		return nil
	}
	for {
		offered, err := insist[offerReply](ctx, l, opOffer, offer{Experiment: s.Experiment})
		if err != nil {
			return err
		}
		request := submission{Brief: brief{Experiment: s.Experiment}, Priority: s.Priority}
		if !offered.Running {
			if request.Brief, err = describe(); err != nil {
				return err
			}
			if err := l.uploadList(ctx, s, offered.Known, awaited, &request); err != nil {
				return err
			}
		}
		if taken, err := insist[bool](ctx, l, opSubmit, request); err != nil {
			return err
		} else if taken {
			return l.follow(ctx, s, offered.Database == databaseID(l.dirs), awaited, finished)
		}
	}
}

// briefOf lists what workers cannot get by name: every toolchain that was not downloaded whole, and the patches.
func briefOf(ctx context.Context, s Submission) (brief, error) {
	b := brief{Experiment: s.Experiment, Tuning: s.Tuning}
	settings, _, err := experiment.SettingsOf(s.Experiment)
	if err != nil {
		return b, err
	}
	ship := func(t toolchain.Toolchain) {
		if t.Source != "" || t.BorrowedCargo != "" {
			b.Parcels = append(b.Parcels, parcelOf(toolchainParcel, t.ID))
		}
	}
	for _, side := range []*pin.Side{&settings.Start, &settings.End} {
		if *side, err = s.Pinner.ReopenSide(ctx, *side); err != nil {
			return b, err
		}
		ship(side.Toolchain)
		for _, patch := range side.Patches {
			b.Parcels = append(b.Parcels, parcelOf(patchParcel, patch.Digest))
		}
	}
	b.Resolver = s.Pinner.Resolver(ctx, settings.Start, settings.End)
	if b.Resolver != nil {
		ship(*b.Resolver)
	}
	slices.Sort(b.Parcels)
	b.Parcels = slices.Compact(b.Parcels)
	return b, nil
}

// uploadList sends the subjects, and the parcels that the coordinator lacks.
func (l *Link) uploadList(ctx context.Context, s Submission, known bool, awaited map[string]bool, request *submission) error {
	list, err := os.CreateTemp("", "cratequake-orders-")
	if err != nil {
		return err
	}
	defer func() { _ = list.Close() }()
	if err := os.Remove(list.Name()); err != nil {
		return err
	}
	writer := &orderWriter{Submission: s, shelf: shelf{l.dirs}, folders: map[parcel]bool{}}
	if err := writer.write(ctx, list, known, awaited); err != nil {
		return err
	}
	request.List, request.Folders = "list-"+rand.Text(), slices.Sorted(maps.Keys(writer.folders))
	offered, err := insist[offerReply](ctx, l, opOffer, offer{s.Experiment, slices.Concat(request.Brief.Parcels, request.Folders)})
	if err != nil {
		return err
	}
	for _, p := range offered.Missing {
		if err := l.uploadParcel(ctx, p, slices.Contains(request.Brief.Parcels, p) || writer.folders[p]); err != nil {
			return err
		}
	}
	return l.persistUpload(ctx, request.List, func(to io.Writer) error {
		_, err := io.Copy(to, io.NewSectionReader(list, 0, 1<<62))
		return err
	})
}

func (l *Link) uploadParcel(ctx context.Context, p parcel, offered bool) error {
	if !offered {
		return fmt.Errorf("the coordinator asks for %s, which was not offered", p)
	}
	dir, found := shelf{l.dirs}.find(ctx, p)
	if !found {
		return fmt.Errorf("the copy of %s is gone; run the same command again", p)
	}
	if kind, _ := p.split(); kind == toolchainParcel {
		l.notice("sending " + string(p) + " to the fleet")
	}
	return l.persistUpload(ctx, string(p), func(to io.Writer) error { return writeArchive(to, dir) })
}

// persistUpload rides out an outage, but not a full object store.
func (l *Link) persistUpload(ctx context.Context, name string, write func(io.Writer) error) error {
	const tries = 10
	try := 0
	return l.persist(ctx, func() error {
		err := l.putObject(ctx, name, write)
		if err != nil && l.conn.IsConnected() {
			if try++; try == tries {
				return fault.Input("%s cannot be sent (%w); check that the fleet's queue has disk space", name, err)
			}
		}
		return err
	})
}

// orderWriter turns an experiment's subjects into a list for the coordinator.
type orderWriter struct {
	Submission
	shelf   shelf
	folders map[parcel]bool
	retryOf string
	// earlier names the latest other experiments, whose lockfiles tell what repositories depend on.
	earlier []string
}

// write leaves out the finished subjects if the coordinator knows the experiment.
func (w *orderWriter) write(ctx context.Context, to io.Writer, known bool, awaited map[string]bool) (err error) {
	if _, w.retryOf, err = experiment.SettingsOf(w.Experiment); err != nil {
		return err
	}
	if w.earlier, err = latestOthers(ctx, w.Store, w.Experiment.Name); err != nil {
		return err
	}
	prune(w.shelf.folders())
	packed := compress.Writer(to, compress.Fast)
	lines := json.NewEncoder(packed)
	for entry, err := range w.Store.Entries(ctx, w.Experiment.Name) {
		if err == nil && known && !awaited[entry.Subject] {
			continue
		}
		var o order
		if err == nil {
			o.Input, err = schedule.InputOf(ctx, w.Store, entry, w.retryOf)
		}
		if err == nil && awaited[entry.Subject] {
			err = w.complete(ctx, &o)
		} else if err == nil {
			o.Record = new(results.Record)
			*o.Record, err = w.Store.Record(ctx, w.Experiment.Name, entry.Subject)
		}
		if err == nil {
			err = lines.Encode(o)
		}
		if err != nil {
			return err
		}
	}
	return packed.Close()
}

func (w *orderWriter) complete(ctx context.Context, o *order) error {
	job, err := o.Job()
	if err != nil || job.Subject.Options.Skip {
		return err
	}
	o.Likeness = likeness(w.dependenciesOf(ctx, job))
	if job.Subject.Kind != subject.Folder {
		return nil
	}
	o.Folder = new(folder)
	var copyErr error
	o.Folder.Digest, err = keepTree(w.shelf.folders(), func(dir string) error {
		o.Folder.Base, copyErr = w.Pinner.CopyFolder(ctx, job.Subject.Path, dir, tree.Options{MaxBytes: w.Tuning.SourceBytes, MaxFiles: w.Tuning.SourceFiles})
		return copyErr
	})
	if copyErr != nil && !fault.IsTransient(copyErr) && ctx.Err() == nil {
		o.Folder.Problem = redact.Secrets(copyErr.Error())
		return nil
	}
	w.folders[parcelOf(folderParcel, o.Folder.Digest)] = true
	return err
}

func (l *Link) follow(ctx context.Context, s Submission, sharesStore bool, awaited map[string]bool, finished func(results.Result)) error {
	at, total := cursor{Name: s.Experiment.Name}, len(awaited)
	staffed, warned := time.Now(), false
	for {
		news, err := insist[followReply](ctx, l, opFollow, at)
		if err != nil {
			return err
		}
		at = news.Cursor
		var reporting sync.Mutex
		fetching, fetchCtx := errgroup.WithContext(ctx)
		fetching.SetLimit(8)
		for _, name := range news.Subjects {
			if !awaited[name] {
				continue
			}
			delete(awaited, name)
			fetching.Go(func() error {
				result, err := l.fetchResult(fetchCtx, s, sharesStore, name)
				if err == nil {
					reporting.Lock()
					defer reporting.Unlock()
					finished(result)
				}
				return err
			})
		}
		if err := fetching.Wait(); err != nil {
			return err
		}
		switch {
		case news.State == runFinished && len(awaited) > 0:
			return fmt.Errorf("the fleet's run left out %d subjects; run the same command again", len(awaited))
		case news.State == runFinished:
			return nil
		case news.State == runFailed && len(awaited) == total:
			return fault.Input("%s", news.Problem)
		case news.State != runRunning:
			return errors.New(news.Problem)
		case news.Workers > 0:
			staffed, warned = time.Now(), false
		case !warned && time.Since(staffed) > 10*time.Second:
			warned = true
			l.notice("no worker is taking jobs; start one with `cratequake worker`, or see `cratequake fleet status`")
		}
		if len(news.Subjects) < 100 && !wait.For(ctx, 200*time.Millisecond) {
			return ctx.Err()
		}
	}
}

// fetchResult copies a record into the submitter's store, so that `log` and `report` work there as after a local run.
func (l *Link) fetchResult(ctx context.Context, s Submission, sharesStore bool, name string) (results.Result, error) {
	if sharesStore {
		record, err := s.Store.Record(ctx, s.Experiment.Name, name)
		return record.Result, err
	}
	record, err := insist[results.Record](ctx, l, opRecord, recordRequest{s.Experiment.Name, name})
	if err != nil {
		return results.Result{}, err
	}
	return s.rules.Save(ctx, name, record)
}

// Cancel stops an experiment and its running builds, and returns its state.
func (l *Link) Cancel(ctx context.Context, name string) (string, error) {
	return ask[string](ctx, l, opCancel, name)
}

// Status asks what the fleet is doing.
func (l *Link) Status(ctx context.Context) (Status, error) {
	return ask[Status](ctx, l, opStatus, nothing{})
}
