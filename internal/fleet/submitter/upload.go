package submitter

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"

	"cratequake/internal/cache/diskbudget"
	"cratequake/internal/check"
	"cratequake/internal/experiment"
	"cratequake/internal/experiment/schedule"
	"cratequake/internal/fault"
	"cratequake/internal/files/compress"
	"cratequake/internal/files/fileio"
	"cratequake/internal/files/tree"
	"cratequake/internal/fleet/wire"
	"cratequake/internal/subject"
	"cratequake/internal/text/redact"
	"cratequake/internal/toolchain"
	"cratequake/results"
)

// upload sends the list and the bundles that the coordinator lacks, and names them all in the request.
func (s *submitter) upload(ctx context.Context, known bool, request *wire.SubmitRequest) error {
	settings, err := experiment.SettingsOf(s.Experiment)
	if err != nil {
		return err
	}
	if err := s.addSides(ctx, settings, &request.Spec); err != nil {
		return err
	}
	list, err := fileio.Nameless("")
	if err != nil {
		return err
	}
	defer func() { _ = list.Close() }()
	if request.Folders, err = s.writeList(ctx, list, known); err != nil {
		return err
	}
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(request.Spec.Bundles, request.Folders))))
	offered, err := wire.Call[wire.OfferReply](ctx, s.link, wire.OpOffer, wire.Offer{Experiment: s.Experiment, Bundles: all})
	if err != nil {
		return err
	}
	for _, bundle := range offered.Missing {
		if _, wasOffered := slices.BinarySearch(all, bundle); !wasOffered {
			return fmt.Errorf("the coordinator asks for %s, which was not offered", bundle)
		}
		dir, found := bundle.Find(ctx, s.link.Dirs)
		if !found {
			return fmt.Errorf("the copy of %s is gone; run the same command again", bundle)
		}
		if kind, _ := bundle.Split(); kind == wire.ToolchainBundle {
			s.link.Log.Info("sending " + string(bundle) + " to the fleet")
		}
		if err := s.putObject(ctx, string(bundle), wire.ArchiveOf(dir)); err != nil {
			return err
		}
	}
	request.List = "list-" + rand.Text()
	return s.putObject(ctx, request.List, func(to io.Writer) error {
		_, err := io.Copy(to, io.NewSectionReader(list, 0, math.MaxInt64))
		return err
	})
}

// addSides lists what workers cannot get by name: every toolchain that was not downloaded whole, and the patches.
func (s *submitter) addSides(ctx context.Context, settings check.Settings, spec *wire.RunSpec) (err error) {
	addToolchain := func(t toolchain.Resolved) {
		if t.Source != "" || t.BorrowedCargo != "" {
			spec.Bundles = append(spec.Bundles, wire.BundleOf(wire.ToolchainBundle, t.ID))
		}
	}
	for _, side := range settings.Sides() {
		if *side, err = s.Pinner.ReopenSide(ctx, *side); err != nil {
			return err
		}
		addToolchain(side.Toolchain)
		for _, patch := range side.Patches {
			spec.Bundles = append(spec.Bundles, wire.BundleOf(wire.PatchBundle, patch.Digest))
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
	return s.link.Retry(ctx, func() error {
		err := s.link.PutObject(ctx, name, write)
		if err != nil && s.link.Conn.IsConnected() {
			failures++
		}
		if err != nil && failures == 10 {
			return fault.Input("%s cannot be sent (%w); check that the fleet's queue has disk space", name, err)
		}
		return err
	})
}

// writeList writes the subjects, without the finished ones if the coordinator knows the experiment. It returns the folders among them.
func (s *submitter) writeList(ctx context.Context, to io.Writer, known bool) (folders []wire.Bundle, err error) {
	wire.Prune(wire.FoldersDir(s.link.Dirs))
	packed, position := compress.Writer(to, compress.Fast), 1
	for window, err := range schedule.InWindows(s.Store.Entries(ctx, s.Experiment.Name)) {
		if err != nil {
			return nil, err
		}
		uses := s.plan(ctx, window, position)
		position += len(window)
		for _, entry := range window {
			if known && !s.awaited[entry.Subject] {
				continue
			}
			item, err := s.itemOf(ctx, entry)
			item.Uses, item.DependencyKey = uses[entry.ID], uint64(uses[entry.ID].Position)
			if err := cmp.Or(err, json.NewEncoder(packed).Encode(item)); err != nil {
				return nil, err
			}
			if item.Folder != nil && item.Folder.Problem == "" {
				folders = append(folders, wire.BundleOf(wire.FolderBundle, item.Folder.Digest))
			}
		}
	}
	return folders, packed.Close()
}

// plan places a window's unfinished subjects. A budget's order is random, and has no plan.
func (s *submitter) plan(ctx context.Context, window []results.Entry, first int) map[int64]diskbudget.Uses {
	uses := map[int64]diskbudget.Uses{}
	if s.Budget > 0 {
		return uses
	}
	unfinished := slices.DeleteFunc(slices.Clone(window), func(entry results.Entry) bool { return !s.awaited[entry.Subject] })
	for _, step := range s.Survey.Plan(ctx, unfinished, first) {
		uses[step.Entry.ID] = step.Uses
	}
	return uses
}

// itemOf describes a subject for the list, and copies it if it is a folder.
func (s *submitter) itemOf(ctx context.Context, entry results.Entry) (item wire.Item, err error) {
	if item.Input, err = schedule.InputOf(ctx, s.Store, entry, s.Earlier); err != nil {
		return item, err
	}
	if !s.awaited[entry.Subject] {
		record, err := s.Store.Record(ctx, s.Experiment.Name, entry.Subject)
		return wire.Item{Input: item.Input, Record: &record}, err
	}
	job, err := item.Job()
	if err != nil || job.Subject.Options.Skip || job.Subject.Kind != subject.Folder {
		return item, err
	}
	item.Folder = new(wire.Folder)
	limits := tree.Options{MaxBytes: s.Tuning.SourceBytes, MaxFiles: s.Tuning.SourceFiles}
	var copyErr error
	item.Folder.Digest, err = wire.KeepTree(wire.FoldersDir(s.link.Dirs), func(dir string) error {
		item.Folder.Base, copyErr = s.Pinner.CopyFolder(ctx, job.Subject.Path, dir, limits, s.Tuning.ManifestSize)
		return copyErr
	})
	if copyErr != nil && !fault.IsTransient(copyErr) && ctx.Err() == nil {
		item.Folder.Problem = redact.Secrets(copyErr.Error())
		return item, nil
	}
	return item, err
}
