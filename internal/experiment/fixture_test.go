package experiment

import (
	"strings"
	"testing"

	"cratequake/cargo"
	"cratequake/internal/check"
	"cratequake/internal/check/checktest"
	"cratequake/internal/fault"
	"cratequake/internal/home"
	"cratequake/internal/subject"
	"cratequake/results"
)

// fixture is a home with a real store, whose builds follow a script. By default the subject "bad" regresses.
type fixture struct {
	Host
	t       *testing.T
	backend *checktest.Backend
	request Request
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantRefusal(t *testing.T, err error, text string) {
	t.Helper()
	if !fault.IsInput(err) || !strings.Contains(err.Error(), text) {
		t.Errorf("want bad input with %q, got %v", text, err)
	}
}

func newFixture(t *testing.T) *fixture {
	backend := &checktest.Backend{Script: func(build checktest.Build) (cargo.Report, error) {
		if build.Code == "bad" {
			return checktest.Regresses(build)
		}
		return checktest.Passes(), nil
	}}
	dirs := home.At(t.TempDir())
	store, err := results.Open(t.Context(), dirs.Database())
	must(t, err)
	t.Cleanup(func() { _ = store.Close() })
	machine := backend.Machine(t, dirs)
	return &fixture{
		Host: Host{Dirs: dirs, Store: store, Pinner: machine.Pinner, Machine: func() (*check.Machine, error) { return machine, nil }},
		t:    t, backend: backend,
		request: Request{Start: checktest.Toolchain(t, "1.90.0"), End: checktest.Toolchain(t, "1.91.0"), Mode: cargo.Check, CapLints: "warn"},
	}
}

func folders(t *testing.T, codes ...string) (subjects []subject.Subject) {
	for _, code := range codes {
		subjects = append(subjects, checktest.Crate(t, code))
	}
	return subjects
}

// options are those of a command on which no flag was typed.
func (f *fixture) options(name string, subjects ...subject.Subject) Options {
	return Options{
		Name: name, Request: f.request, Subjects: Subjects{Typed: subjects}, Tuning: check.Tuning{Jobs: 1, NoCache: true},
		Typed: func(string) bool { return false },
	}
}

// open creates or resumes an experiment, and leaves it at once.
func (f *fixture) open(options Options) error {
	run, err := Open(f.t.Context(), f.Host, options)
	if err != nil {
		return err
	}
	return run.Close()
}

// work returns the verdicts that a run reported, by subject.
func (f *fixture) work(options Options) map[string]results.Verdict {
	f.t.Helper()
	run, err := Open(f.t.Context(), f.Host, options)
	must(f.t, err)
	reported := map[string]results.Verdict{}
	must(f.t, run.Work(f.t.Context(), func(result results.Result) { reported[result.Subject] = result.Verdict }))
	must(f.t, run.Close())
	return reported
}

func (f *fixture) subjects(name string) (names []string) {
	for entry, err := range f.Store.Entries(f.t.Context(), name) {
		must(f.t, err)
		names = append(names, entry.Subject)
	}
	return names
}

func namesOf(subjects ...subject.Subject) (names []string) {
	for _, s := range subjects {
		names = append(names, s.String())
	}
	return names
}
