package experiment

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"cratequake/internal/check"
	"cratequake/internal/check/pin"
	"cratequake/internal/experiment/schedule"
	"cratequake/internal/fault"
	"cratequake/results"
)

// Part is the database of one shard.
type Part struct {
	// Label names it in errors.
	Label string
	Store *results.Store

	about results.Experiment
	plan  plan
}

// Merge stores as one experiment, named as, all the shards of the experiment name. It stores all or nothing.
func Merge(ctx context.Context, into *results.Store, name, as string, parts []Part) (results.Experiment, error) {
	if err := CheckName(as); err != nil {
		return results.Experiment{}, err
	}
	if err := readParts(ctx, name, parts); err != nil {
		return results.Experiment{}, err
	}
	merged, whole := parts[0].about, parts[0].plan
	whole.Shard, whole.Places = Shard{}, nil
	// The subjects are one sample only if all shards drew them alike.
	if slices.ContainsFunc(parts, func(p Part) bool { return !reflect.DeepEqual(p.about.SampleSeed, merged.SampleSeed) }) {
		merged.SampleSeed = nil
	}
	var err error
	if merged.Plan, err = json.Marshal(whole); err != nil {
		return merged, err
	}
	merged.Name = as
	if err := into.Create(ctx, merged, interleave(ctx, name, parts)); errors.Is(err, results.ErrExists) {
		return merged, fault.Input("this home already has an experiment %q; name the merged one with --as, or use another --home", as)
	} else if err != nil {
		return merged, err
	}
	tally, err := into.Tally(ctx, as)
	if err == nil && tally.Total != whole.Subjects.Count {
		err = fault.Input("the shards hold %d of the list's %d subjects, so they read it in different orders, or with other lockfiles; "+
			"give all of them one --list file, the same folders and the same release of cratequake", tally.Total, whole.Subjects.Count)
	}
	for i := 0; i < len(parts) && err == nil; i++ {
		err = copyRecords(ctx, parts[i].Store, name, into, as)
	}
	if err != nil {
		return merged, errors.Join(err, into.Delete(context.WithoutCancel(ctx), as))
	}
	return merged, nil
}

// ImageNotice says so if the parts, which Merge has read, were built in several versions of their image. Otherwise it is empty.
func ImageNotice(parts []Part) string {
	for _, part := range parts {
		if first := parts[0]; part.about.ImageID != first.about.ImageID {
			return fmt.Sprintf("%s and %s were built in different versions of the image %s, but each subject used only one version; "+
				"to rule that out, give all shards an --image with a digest", first.Label, part.Label, part.about.Image)
		}
	}
	return ""
}

// readParts sorts the parts, and refuses them unless they are all the shards of one experiment.
func readParts(ctx context.Context, name string, parts []Part) (err error) {
	for i := range parts {
		part := &parts[i]
		if part.about, err = part.Store.Experiment(ctx, name); errors.Is(err, results.ErrNotFound) {
			return fault.Input("%s has no experiment %q; give the name that the shards ran under", part.Label, name)
		} else if err != nil {
			return err
		}
		if part.plan, err = planOf(part.about); err != nil {
			return err
		}
		if part.plan.Shard.Of == 0 {
			return fault.Input("the experiment in %s is not a shard; merge only what `run --shard` made", part.Label)
		}
		if image, first := part.about.Image, parts[0].about.Image; image != first {
			return fault.Input("%s was built in the image %s and %s in the image %s, so their results may differ for that reason alone; "+
				"delete the experiment in one of them, and run that shard again with the other's --image", parts[0].Label, first, part.Label, image)
		}
		if differences := part.plan.shardDifferences(parts[0].plan); len(differences) > 0 {
			return fault.Input("%s does not belong with %s: %s; run every shard with the same list and exact toolchain names",
				part.Label, parts[0].Label, strings.Join(differences, ", "))
		}
	}
	slices.SortStableFunc(parts, func(a, b Part) int { return a.plan.Shard.Index - b.plan.Shard.Index })
	for i := 1; i < len(parts); i++ {
		if parts[i].plan.Shard == parts[i-1].plan.Shard {
			return fault.Input("%s and %s are both shard %s; name each shard once", parts[i-1].Label, parts[i].Label, parts[i].plan.Shard)
		}
	}
	for i := range parts[0].plan.Shard.Of {
		if i >= len(parts) || parts[i].plan.Shard.Index != i+1 {
			return fault.Input("shard %s is missing; name the home or the database of every shard", Shard{i + 1, parts[0].plan.Shard.Of})
		}
	}
	return nil
}

func (p plan) shardDifferences(first plan) []string {
	// Where a local toolchain or patch lies may differ from runner to runner; what it holds may not.
	request := p.Request
	request.Start, request.End, request.Candidates = first.Request.Start, first.Request.End, first.Request.Candidates
	// The image that was used counts, whether it was named or was the default.
	request.Image = first.Request.Image
	differences := request.differences(first.Request, func(string) bool { return true })
	if p.Shard.Of != first.Shard.Of {
		differences = append(differences, fmt.Sprintf("it is one of %d shards, not of %d", p.Shard.Of, first.Shard.Of))
	}
	if p.Subjects.Digest != first.Subjects.Digest {
		differences = append(differences, "its list is different")
	}
	if essence(p.Settings.Start) != essence(first.Settings.Start) {
		differences = append(differences, "its start toolchain is different")
	}
	if essence(p.Settings.End) != essence(first.Settings.End) {
		differences = append(differences, "its end toolchain is different")
	}
	sameCandidate := func(a, b check.Candidate) bool { return essence(a.Side) == essence(b.Side) }
	if !slices.EqualFunc(p.Settings.Candidates, first.Settings.Candidates, sameCandidate) {
		differences = append(differences, "its candidates are different")
	}
	return differences
}

// essence is the same for sides that build alike. A release is the same whether rustup or cratequake fetched it.
func essence(side pin.Side) string {
	t := side.Toolchain
	compiler := t.Pinned
	if filepath.IsAbs(compiler) {
		compiler = t.ID
	}
	return fmt.Sprintf("%q %q", []string{compiler, t.Version, t.Host, t.RustFlags, t.RustdocFlags, t.CargoFlags, t.Target}, side.Patches)
}

// interleave undoes the dealing, so that the subjects are in the list's order again.
func interleave(ctx context.Context, name string, parts []Part) iter.Seq2[results.Entry, error] {
	return func(yield func(results.Entry, error) bool) {
		// holders maps a place in the list to the shards that claim it: one, unless they disagreed.
		hands, holders := make([]func() (results.Entry, error, bool), len(parts)), map[int][]int{}
		for i, part := range parts {
			next, stop := iter.Pull2(part.Store.Entries(ctx, name))
			defer stop()
			hands[i] = next
			for _, place := range part.plan.Places {
				holders[place] = append(holders[place], i)
			}
		}
		for place := range parts[0].plan.Subjects.Count {
			from := holders[place]
			if len(holders) == 0 {
				from = []int{place % len(parts)}
			}
			for _, i := range from {
				if entry, err, found := hands[i](); found && !yield(entry, err) {
					return
				}
			}
		}
	}
}

func copyRecords(ctx context.Context, from *results.Store, name string, into *results.Store, as string) error {
	rules, err := schedule.Open(ctx, into, as)
	if err != nil {
		return err
	}
	for entry, err := range from.Entries(ctx, name, results.Verdicts()...) {
		if err != nil {
			return err
		}
		record, err := from.Record(ctx, name, entry.Subject)
		if err != nil {
			return err
		}
		if _, err := rules.Save(ctx, entry.Subject, record); err != nil {
			return err
		}
	}
	return nil
}
