package fleet

import (
	"context"
	"os"
	"sync"
	"testing"
	"time"

	"cratequake/internal/check"
	"cratequake/internal/check/checktest"
	"cratequake/internal/experiment"
	"cratequake/internal/fleet/submitter"
	"cratequake/internal/fleet/wire"
	"cratequake/internal/fleet/worker"
	"cratequake/internal/home"
	"cratequake/internal/subject"
	"cratequake/results"
	"cratequake/sandbox"
)

// path is a way to run experiments on a scripted builder.
type path struct {
	// stores are all those that get the results.
	stores []*results.Store
	// run creates or resumes an experiment, and returns the results that it reported.
	run func(name, retryOf string, subjects []subject.Subject, backend *checktest.Backend, changes ...change) []results.Result
}

// change is a flag of one run.
type change func(*experiment.Options)

// forgetBuilds keeps a run from reusing the builds of the one before, so that its own can be counted.
func forgetBuilds(t *testing.T, dirs home.Dirs) { must(t, os.RemoveAll(dirs.Builds())) }

func runOptions(sides experiment.Request, name, retryOf string, subjects []subject.Subject, changes []change) experiment.Options {
	options := experiment.Options{Name: name, Request: sides, Tuning: check.Tuning{Jobs: 1}, Typed: func(string) bool { return true }}
	options.Subjects.Typed = subjects
	if retryOf != "" {
		options.Subjects = experiment.Subjects{Selection: "retry:" + retryOf}
	}
	for _, change := range changes {
		change(&options)
	}
	return options
}

func localPath(t *testing.T) path {
	user, sides := newHome(t), request(t)
	run := func(name, retryOf string, subjects []subject.Subject, backend *checktest.Backend, changes ...change) (reported []results.Result) {
		forgetBuilds(t, user.dirs)
		opened, err := experiment.Open(t.Context(), user.host(backend), runOptions(sides, name, retryOf, subjects, changes))
		must(t, err)
		must(t, opened.Work(t.Context(), func(result results.Result) { reported = append(reported, result) }))
		must(t, opened.Close())
		return reported
	}
	return path{stores: []*results.Store{user.store}, run: run}
}

// fleetPath gives the submitter, the coordinator and each of two workers a home of its own. Every run finds them newly started.
func fleetPath(t *testing.T) path {
	user, center, sides := newHome(t), newHome(t), request(t)
	// No worker is lost here, and a stall of the machine must not make one look so.
	center.lease = 12 * time.Second
	homes := map[string]home.Dirs{"a": home.At(t.TempDir()), "b": home.At(t.TempDir())}
	for name := range homes {
		must(t, wire.RosterOf(center.dirs).Add(name, wire.Worker, center.credentials(name)))
	}
	must(t, wire.RosterOf(center.dirs).Add("user", wire.Submitter, center.credentials("user")))
	dial := func(name string, dirs home.Dirs, role wire.Role) *wire.Link {
		link, err := wire.Dial(dirs, wire.Access{URL: center.at.Fleet, Credentials: center.credentials(name), Log: quiet}, role)
		must(t, err)
		t.Cleanup(link.Close)
		return link
	}
	run := func(name, retryOf string, subjects []subject.Subject, backend *checktest.Backend, changes ...change) (reported []results.Result) {
		center.serve("127.0.0.1:0")
		defer center.stop()
		var workers sync.WaitGroup
		defer workers.Wait()
		working, drain := context.WithCancel(t.Context())
		defer drain()
		for name, dirs := range homes {
			forgetBuilds(t, dirs)
			machine := backend.Machine(t, dirs)
			builder := &worker.MachineBuilder{Link: dial(name, dirs, wire.Worker), Machine: machine, Slots: machine.NewSlots(1, sandbox.Limits{})}
			workers.Go(func() {
				if err := worker.Run(working, builder.Link, worker.Options{Builder: builder, Slots: 1, Finished: func(results.Result) {}}); err != nil {
					t.Error(err)
				}
			})
		}
		options, host := runOptions(sides, name, retryOf, subjects, changes), user.host(backend)
		options.Elsewhere = true
		opened, err := experiment.Open(t.Context(), host, options)
		must(t, err)
		submission := submitter.Submission{
			Store: user.store, Experiment: opened.Experiment, Pinner: host.Pinner, Earlier: opened.Earlier, Budget: options.Budget,
			Tuning: options.Tuning,
		}
		submission.Survey, err = opened.Survey(t.Context(), len(subjects))
		must(t, err)
		link := dial("user", user.dirs, wire.Submitter)
		must(t, submitter.Work(t.Context(), link, submission, func(result results.Result) { reported = append(reported, result) }))
		return reported
	}
	return path{stores: []*results.Store{user.store, center.store}, run: run}
}
