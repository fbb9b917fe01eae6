package experiment

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"cratequake/cargo"
	"cratequake/internal/check"
	"cratequake/internal/check/checktest"
	"cratequake/internal/subject"
	"cratequake/results"
)

func TestCreatingPinsTheSidesAndStoresEachSubjectOnce(t *testing.T) {
	t.Parallel()
	f, list := newFixture(t), folders(t, "good", "bad")
	got := f.work(f.options("x", list[0], list[1], list[0]))
	if want := map[string]results.Verdict{list[0].String(): results.Unchanged, list[1].String(): results.Regressed}; !maps.Equal(got, want) {
		t.Errorf("got %v", got)
	}
	if got := f.subjects("x"); !slices.Equal(got, namesOf(list...)) {
		t.Errorf("stored %v", got)
	}
	stored, err := Find(t.Context(), f.Store, "x")
	must(t, err)
	if !strings.Contains(stored.Start.Version, "1.90.0") || !strings.Contains(stored.End.Version, "1.91.0") || stored.ImageID != "scripted" {
		t.Errorf("stored %+v", stored)
	}
	settings, err := SettingsOf(stored)
	must(t, err)
	pinned, _, err := Pinned(t.Context(), f.Store)
	if want := []string{settings.Start.Toolchain.ID, settings.End.Toolchain.ID}; err != nil || want[0] == "" || !slices.Equal(pinned, want) {
		t.Errorf("pinned %v, %v", pinned, err)
	}
}

func TestMistakesAreRefusedBeforeAMachineIsNeeded(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.Machine = func() (*check.Machine, error) { return nil, errors.New("there is no engine") }
	listing := func(text string) Options {
		return Options{Name: "x", Subjects: Subjects{List: "-", Stdin: strings.NewReader(text)}}
	}
	for want, options := range map[string]Options{
		"is not a valid experiment name": f.options("a/b", folders(t, "good")...),
		`no experiment "x" yet`:          f.options("x"),
		"contains no subject":            listing("# nothing\n"),
		"5 more lines cannot be read":    listing("serde\n" + strings.Repeat("ftp://a/b\n", mostComplaints+5)),
		`no experiment "gone"`:           {Name: "x", Subjects: Subjects{Selection: "retry:gone"}},
	} {
		wantRefusal(t, f.open(options), want)
	}
	if all, err := f.Store.Experiments(t.Context()); err != nil || len(all) > 0 {
		t.Errorf("stored %+v, %v", all, err)
	}
}

func TestAnInterruptedRunResumesWithTheRest(t *testing.T) {
	t.Parallel()
	f, list := newFixture(t), folders(t, "0", "1", "2", "3", "4", "5")
	run, err := Open(t.Context(), f.Host, f.options("x", list...))
	must(t, err)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	var reported []string
	err = run.Work(ctx, func(result results.Result) {
		reported = append(reported, result.Subject)
		interrupt()
	})
	if !errors.Is(err, context.Canceled) || len(reported) == len(list) {
		t.Fatalf("got %d results and %v", len(reported), err)
	}
	wantRefusal(t, f.open(f.options("x")), "is being run by another process")
	wantRefusal(t, Delete(t.Context(), f.Store, f.Dirs, "x"), "is being run by another process")
	must(t, run.Close())

	reported = slices.AppendSeq(reported, maps.Keys(f.work(f.options("x"))))
	if slices.Sort(reported); !slices.Equal(reported, slices.Sorted(slices.Values(namesOf(list...)))) {
		t.Errorf("the two runs reported %v", reported)
	}
	if again := f.work(f.options("x")); len(again) > 0 {
		t.Errorf("a finished experiment reported %v", again)
	}
}

func TestResumingRefusesChangedSettings(t *testing.T) {
	t.Parallel()
	f, list := newFixture(t), folders(t, "0", "1")
	must(t, f.open(f.options("x", list...)))
	skipped := list[1]
	skipped.Options.Skip = true
	for name, c := range map[string]struct {
		change  func(*Options)
		refusal string
	}{
		"the same command":  {func(*Options) {}, ""},
		"another order":     {func(o *Options) { o.Subjects.Typed = []subject.Subject{list[1], list[0]} }, ""},
		"the default image": {func(o *Options) { o.Request.Image = "scripted" }, ""},
		"the name alone":    {func(o *Options) { o.Subjects, o.Request = Subjects{}, Request{} }, ""},
		"a changed default": {func(o *Options) { o.Request.Mode, o.Defaulted = cargo.Build, []string{"mode"} }, ""},
		"another mode":      {func(o *Options) { o.Request.Mode = cargo.Build }, "--mode was check and is now build"},
		"another end":       {func(o *Options) { o.Request.End = "beta" }, "and is now beta"},
		"more memory":       {func(o *Options) { o.Request.Limits.Memory = 2 << 30 }, "--memory was 0 and is now 2g"},
		"a shorter list":    {func(o *Options) { o.Subjects.Typed = list[:1] }, "it had 2 subjects and has 1"},
		"a skip":            {func(o *Options) { o.Subjects.Typed = []subject.Subject{list[0], skipped} }, "the list has changed"},
		"a selection":       {func(o *Options) { o.Subjects = Subjects{Selection: "top-5"} }, "--crates was none and is now top-5"},
		"a shard":           {func(o *Options) { o.Shard = Shard{1, 2} }, "--shard was none and is now 1/2"},
		"a typed flag alone": {func(o *Options) {
			o.Subjects, o.Request.Limits.Timeout, o.Typed = Subjects{}, time.Minute, func(flag string) bool { return flag == "timeout" }
		}, "--timeout was 0s and is now 1m0s"},
	} {
		t.Run(name, func(t *testing.T) {
			options := f.options("x", list...)
			c.change(&options)
			if c.refusal == "" {
				must(t, f.open(options))
			} else {
				wantRefusal(t, f.open(options), c.refusal)
			}
		})
	}
}

func TestARetryTakesTheSubjectsWithAVerdict(t *testing.T) {
	t.Parallel()
	f, list := newFixture(t), folders(t, "good", "bad")
	f.work(f.options("x", list...))
	options := f.options("again")
	options.Subjects = Subjects{Selection: "retry:x", Verdicts: []results.Verdict{results.Regressed}}
	if got := f.work(options); !maps.Equal(got, map[string]results.Verdict{list[1].String(): results.Regressed}) {
		t.Errorf("got %v", got)
	}
}

func TestAFaultOnResumingKeepsAnUnfinishedRegression(t *testing.T) {
	t.Parallel()
	f, list := newFixture(t), folders(t, "bad")
	f.work(f.options("x", list...))
	record, err := f.Store.Record(t.Context(), "x", list[0].String())
	must(t, err)
	record.Retry = true
	must(t, f.Store.Save(t.Context(), record))
	f.backend.Script = func(checktest.Build) (cargo.Report, error) { return cargo.Report{}, errors.New("the engine hung up") }
	reported := f.work(f.options("x"))[list[0].String()]
	if record, err = f.Store.Record(t.Context(), "x", list[0].String()); reported != results.Regressed || record.Result.Verdict != reported {
		t.Errorf("reported %s and stored %s, %v", reported, record.Result.Verdict, err)
	}
}

func TestCredentialsInAURLAreNotStored(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	typed, err := ParseTyped("https://me:typed-secret@forge.invalid/private.git")
	must(t, err)
	options := f.options("x", typed)
	options.Elsewhere = true
	run, err := Open(t.Context(), f.Host, options)
	must(t, err)
	entry, err := FindEntry(t.Context(), f.Store, "x", "https://forge.invalid/private.git")
	if err != nil || run.DroppedCredentials() != 1 || strings.Contains(entry.Subject+string(entry.Spec), "typed-secret") {
		t.Errorf("stored %s as %s, %v", entry.Subject, entry.Spec, err)
	}
}

func TestFindEntryTakesShorterNames(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	options := f.options("x")
	options.Subjects = Subjects{List: "-", Stdin: strings.NewReader("one@1.0.0\ntwo@1.0.0\ntwo@2.0.0\n")}
	must(t, f.open(options))
	if entry, err := FindEntry(t.Context(), f.Store, "x", "one"); err != nil || entry.Subject != "one@1.0.0" {
		t.Errorf("got %q, %v", entry.Subject, err)
	}
	for typed, refusal := range map[string]string{
		"two": "could be two@1.0.0 or two@2.0.0", "three": "has no subject three; `cratequake results x`",
		"tw": "perhaps you meant two@1.0.0; `cratequake results x`",
	} {
		_, err := FindEntry(t.Context(), f.Store, "x", typed)
		wantRefusal(t, err, refusal)
	}
}

func TestOnlyTheNewestChecksAreKept(t *testing.T) {
	t.Parallel()
	f, list := newFixture(t), folders(t, "good")
	for i := range keptChecks + 2 {
		options := f.options(fmt.Sprint(i), list...)
		options.Temporary, options.Elsewhere = i > 0, true
		must(t, f.open(options))
	}
	all, err := f.Store.Experiments(t.Context())
	if err != nil || len(all) != keptChecks+1 || all[0].Name != "0" || all[1].Name != "2" {
		t.Errorf("%d are kept, %v", len(all), err)
	}
}
