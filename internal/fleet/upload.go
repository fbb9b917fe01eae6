package fleet

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"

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
	"cratequake/results"
)

// upload sends the list and the parcels that the coordinator lacks, and names them all in the request.
func (s *submitter) upload(ctx context.Context, known bool, request *submission) error {
	settings, retryOf, err := experiment.SettingsOf(s.Experiment)
	if err != nil {
		return err
	}
	if err := s.addSides(ctx, settings, &request.Brief); err != nil {
		return err
	}
	list, err := os.CreateTemp("", "cratequake-orders-")
	if err != nil {
		return err
	}
	defer func() { _ = list.Close() }()
	if err := os.Remove(list.Name()); err != nil {
		return err
	}
	if request.Folders, err = s.writeList(ctx, list, known, retryOf); err != nil {
		return err
	}
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(request.Brief.Parcels, request.Folders))))
	offered, err := insist[offerReply](ctx, s.link, opOffer, offer{Experiment: s.Experiment, Parcels: all})
	if err != nil {
		return err
	}
	for _, p := range offered.Missing {
		if _, wasOffered := slices.BinarySearch(all, p); !wasOffered {
			return fmt.Errorf("the coordinator asks for %s, which was not offered", p)
		}
		dir, found := p.find(ctx, s.link.dirs)
		if !found {
			return fmt.Errorf("the copy of %s is gone; run the same command again", p)
		}
		if kind, _ := p.split(); kind == toolchainParcel {
			s.link.log.Info("sending " + string(p) + " to the fleet")
		}
		if err := s.putObject(ctx, string(p), archiveOf(dir)); err != nil {
			return err
		}
	}
	request.List = "list-" + rand.Text()
	return s.putObject(ctx, request.List, contentsOf(list))
}

// addSides lists what workers cannot get by name: every toolchain that was not downloaded whole, and the patches.
func (s *submitter) addSides(ctx context.Context, settings check.Settings, spec *brief) (err error) {
	addToolchain := func(t toolchain.Resolved) {
		if t.Source != "" || t.BorrowedCargo != "" {
			spec.Parcels = append(spec.Parcels, parcelOf(toolchainParcel, t.ID))
		}
	}
	for _, side := range []*pin.Side{&settings.Start, &settings.End} {
		if *side, err = s.Pinner.ReopenSide(ctx, *side); err != nil {
			return err
		}
		addToolchain(side.Toolchain)
		for _, patch := range side.Patches {
			spec.Parcels = append(spec.Parcels, parcelOf(patchParcel, patch.Digest))
		}
	}
	spec.Resolver = s.Pinner.Resolver(ctx, settings.Start, settings.End)
	if spec.Resolver != nil {
		addToolchain(*spec.Resolver)
	}
	return nil
}

// putObject retries for as long as the connection is down, and otherwise ten times.
func (s *submitter) putObject(ctx context.Context, name string, write func(io.Writer) error) error {
	failures := 0
	return s.link.persist(ctx, func() error {
		err := s.link.putObject(ctx, name, write)
		if err != nil && s.link.conn.IsConnected() {
			failures++
		}
		if err != nil && failures == 10 {
			return fault.Input("%s cannot be sent (%w); check that the fleet's queue has disk space", name, err)
		}
		return err
	})
}

// writeList writes the subjects, without the finished ones if the coordinator knows the experiment. It returns the folders among them.
func (s *submitter) writeList(ctx context.Context, to io.Writer, known bool, retryOf string) (folders []parcel, err error) {
	if s.earlier, err = latestOthers(ctx, s.Store, s.Experiment.Name); err != nil {
		return nil, err
	}
	prune(foldersDir(s.link.dirs))
	packed := compress.Writer(to, compress.Fast)
	for entry, err := range s.Store.Entries(ctx, s.Experiment.Name) {
		if err != nil {
			return nil, err
		}
		if known && !s.awaited[entry.Subject] {
			continue
		}
		o, err := s.itemOf(ctx, entry, retryOf)
		if err := cmp.Or(err, json.NewEncoder(packed).Encode(o)); err != nil {
			return nil, err
		}
		if o.Folder != nil && o.Folder.Problem == "" {
			folders = append(folders, parcelOf(folderParcel, o.Folder.Digest))
		}
	}
	return folders, packed.Close()
}

// itemOf describes a subject for the list, and copies it if it is a folder.
func (s *submitter) itemOf(ctx context.Context, entry results.Entry, retryOf string) (o order, err error) {
	if o.Input, err = schedule.InputOf(ctx, s.Store, entry, retryOf); err != nil {
		return o, err
	}
	if !s.awaited[entry.Subject] {
		record, err := s.Store.Record(ctx, s.Experiment.Name, entry.Subject)
		return order{Input: o.Input, Record: &record}, err
	}
	job, err := o.Job()
	if err != nil || job.Subject.Options.Skip {
		return o, err
	}
	o.Likeness = likeness(s.dependenciesOf(ctx, job))
	if job.Subject.Kind != subject.Folder {
		return o, nil
	}
	o.Folder = new(folder)
	limits := tree.Options{MaxBytes: s.Tuning.SourceBytes, MaxFiles: s.Tuning.SourceFiles}
	var copyErr error
	o.Folder.Digest, err = keepTree(foldersDir(s.link.dirs), func(dir string) error {
		o.Folder.Base, copyErr = s.Pinner.CopyFolder(ctx, job.Subject.Path, dir, limits)
		return copyErr
	})
	if copyErr != nil && !fault.IsTransient(copyErr) && ctx.Err() == nil {
		o.Folder.Problem = redact.Secrets(copyErr.Error())
		return o, nil
	}
	return o, err
}
