package experiment

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"cratequake/cargo"
	"cratequake/internal/check/checktest"
	"cratequake/internal/subject"
	"cratequake/results"
)

func TestParseShard(t *testing.T) {
	if got, err := ParseShard("2/8"); err != nil || got != (Shard{2, 8}) {
		t.Errorf("got %v, %v", got, err)
	}
	for _, text := range []string{"", "2", "0/2", "3/2", "a/b", "1/2/3"} {
		_, err := ParseShard(text)
		wantRefusal(t, err, "I from 1 to N")
	}
}

// shardOf runs a shard of the experiment x in a home of its own.
func shardOf(t *testing.T, request Request, shard Shard, list []subject.Subject) Part {
	f := newFixture(t)
	options := f.options("x", list...)
	options.Request, options.Shard = request, shard
	f.work(options)
	return Part{Label: "part " + shard.String(), Store: f.Store}
}

func TestMergedShardsAreTheWholeExperiment(t *testing.T) {
	t.Parallel()
	f, list := newFixture(t), folders(t, "0", "bad", "2", "3", "4")
	first, second := shardOf(t, f.request, Shard{1, 2}, list), shardOf(t, f.request, Shard{2, 2}, list)
	if tally, err := second.Store.Tally(t.Context(), "x"); err != nil || tally.Total != 2 || tally.Verdicts[results.Regressed] != 1 {
		t.Errorf("the second shard has %+v, %v", tally, err)
	}
	_, err := Merge(t.Context(), f.Store, "x", "whole", []Part{second, first})
	must(t, err)
	if got := f.subjects("whole"); !slices.Equal(got, namesOf(list...)) {
		t.Errorf("the order is %v", got)
	}
	record, err := f.Store.Record(t.Context(), "whole", list[1].String())
	if err != nil || record.Result.Verdict != results.Regressed || !record.Result.Confirmed || len(record.Stages) == 0 {
		t.Errorf("got %+v, %v", record, err)
	}
	if left := f.work(f.options("whole", list...)); len(left) > 0 {
		t.Errorf("resuming the merged experiment built %v", left)
	}
	_, err = Merge(t.Context(), f.Store, "x", "whole", []Part{first, second})
	wantRefusal(t, err, "--as")
}

func TestMergeDoesNotSilentlyMixImages(t *testing.T) {
	t.Parallel()
	f, list := newFixture(t), folders(t, "0", "1")
	builtIn := func(image string, index int) Part {
		request := f.request
		request.Image = image
		return shardOf(t, request, Shard{index, 2}, list)
	}
	// The scripted backend's default image is called "scripted".
	first := builtIn("", 1)
	_, err := Merge(t.Context(), f.Store, "x", "whole", []Part{first, builtIn("host", 2)})
	wantRefusal(t, err, "part 1/2 was built in the image scripted and part 2/2 in the image host")

	parts := []Part{first, builtIn("scripted", 2)}
	_, err = Merge(t.Context(), f.Store, "x", "whole", parts)
	must(t, err)
	if notice := ImageNotice(parts); notice != "" {
		t.Errorf("one image gives the notice %q", notice)
	}
	parts[1].about.ImageID = "rebuilt"
	if notice := ImageNotice(parts); !strings.Contains(notice, "different versions of the image scripted") {
		t.Errorf("two versions give the notice %q", notice)
	}
}

func TestMergeRefusesShardsThatDoNotBelongTogether(t *testing.T) {
	t.Parallel()
	f, list := newFixture(t), folders(t, "0", "1", "2")
	otherMode, otherEnd := f.request, f.request
	otherMode.Mode, otherEnd.End = cargo.Build, checktest.Toolchain(t, "1.92.0")
	first := shardOf(t, f.request, Shard{1, 2}, list)
	for want, others := range map[string][]Part{
		"shard 2/2 is missing":           nil,
		"both shard 1/2":                 {first},
		`has no experiment "x"`:          {{Store: f.Store}},
		"is not a shard":                 {shardOf(t, f.request, Shard{}, list)},
		"one of 3 shards":                {shardOf(t, f.request, Shard{2, 3}, list)},
		"its list is different":          {shardOf(t, f.request, Shard{2, 2}, list[:2])},
		"--mode was check":               {shardOf(t, otherMode, Shard{2, 2}, list)},
		"its end toolchain is different": {shardOf(t, otherEnd, Shard{2, 2}, list)},
		"in different orders":            {shardOf(t, f.request, Shard{2, 2}, []subject.Subject{list[1], list[0], list[2]})},
	} {
		_, err := Merge(t.Context(), f.Store, "x", "whole", append([]Part{first}, others...))
		wantRefusal(t, err, want)
		if _, err := f.Store.Experiment(t.Context(), "whole"); !errors.Is(err, results.ErrNotFound) {
			t.Errorf("%s: the experiment was stored (%v)", want, err)
		}
	}
}
