// Package fleet runs experiments on many machines.
//
// A coordinator keeps a shallow JetStream queue of jobs, each a short batch of subjects. A worker that holds a
// job's lease asks the coordinator for its subjects one by one, and acknowledges the job only when all their
// results are on the coordinator's disk. That disk is the source of truth: whatever is not there is queued again.
package fleet

import (
	"time"

	"cratequake/internal/check"
	"cratequake/internal/experiment/schedule"
	"cratequake/internal/toolchain"
	"cratequake/results"
)

// Names in NATS. A request's subject ends in the sender's credentials, which the server vouches for, and an operation.
const (
	jobStream     = "CRATEQUAKE_JOBS"
	jobConsumer   = "workers"
	jobSubjects   = "cratequake.job."
	objectBucket  = "cratequake"
	objectStream  = "OBJ_" + objectBucket
	requestPrefix = "cratequake.request."
)

// protocol changes whenever a worker or submitter of an earlier release would misread a message.
const protocol = "2"

func inboxOf(credentials string) string { return "_INBOX_" + credentials }

// What workers may ask.
const (
	opBeat    = "beat"
	opClaim   = "claim"
	opResult  = "result"
	opBrief   = "brief"
	opProvide = "provide"
)

// What submitters may ask.
const (
	opOffer  = "offer"
	opSubmit = "submit"
	opFollow = "follow"
	opRecord = "record"
	opCancel = "cancel"
	opStatus = "status"
)

// brief is what a worker needs to know of an experiment.
type brief struct {
	Experiment results.Experiment `json:"experiment"`
	// Tuning's Jobs and CacheSize are each worker's own.
	Tuning   check.Tuning         `json:"tuning"`
	Resolver *toolchain.Toolchain `json:"resolver,omitempty"`
	// Parcels are the toolchains and patches that cannot be had by name.
	Parcels []parcel `json:"parcels,omitempty"`
}

// order is one subject of a submitted list.
type order struct {
	schedule.Input
	Folder *folder `json:"folder,omitempty"`
	// Likeness sorts subjects with similar dependencies together.
	Likeness uint64 `json:"likeness,omitempty"`
	// Record is a final result that the submitter had already.
	Record *results.Record `json:"record,omitempty"`
}

// folder is a folder subject as it was when submitted.
type folder struct {
	Digest  string `json:"digest,omitempty"`
	Base    string `json:"base,omitempty"`
	Problem string `json:"problem,omitempty"`
}

// sender is a worker's process.
type sender struct {
	Session string `json:"session"`
	// Instance tells apart the workers that share credentials.
	Instance string `json:"instance,omitempty"`
}

// place is a subject's place in a run.
type place struct {
	Run     string `json:"run"`
	Subject string `json:"subject"`
}

// The states of a worker.
const (
	workerReady    = "ready"
	workerSick     = "sick"
	workerDraining = "draining"
	workerStopped  = "stopped"
)

type beat struct {
	sender
	Version string   `json:"version"`
	State   string   `json:"state"`
	Problem string   `json:"problem,omitempty"`
	Slots   int      `json:"slots"`
	Running []inHand `json:"running,omitempty"`
	// Unfit says, for each run that the worker cannot build, why.
	Unfit map[string]string `json:"unfit,omitempty"`
}

type beatReply struct {
	Lease time.Duration `json:"lease"`
	// Ended lists the worker's runs that are over.
	Ended []string `json:"ended,omitempty"`
}

type claim struct {
	sender
	Job string `json:"job"`
	// Alone says that the worker is running nothing else.
	Alone bool `json:"alone,omitempty"`
}

// The answers to a claim.
const (
	stepBuild = "build"
	// stepDone means that the job may be acknowledged.
	stepDone = "done"
	// stepPass leaves the job to another worker or a later time.
	stepPass = "pass"
	// stepAlone has the worker finish all else, and claim again.
	stepAlone = "alone"
)

type claimReply struct {
	Step       string      `json:"step"`
	Assignment *assignment `json:"assignment,omitempty"`
}

// assignment is one subject for one worker.
type assignment struct {
	Run   string `json:"run"`
	Order order  `json:"order"`
	// Ticket lets these credentials, and no others, answer.
	Ticket string `json:"ticket"`
	// First is set for a confirmation, and Cure if that includes the search for a cure.
	First *results.Result `json:"first,omitempty"`
	Cure  bool            `json:"cure,omitempty"`
}

type delivery struct {
	sender
	place
	Ticket       string         `json:"ticket"`
	Confirmation bool           `json:"confirmation,omitempty"`
	Record       results.Record `json:"record"`
}

type offer struct {
	Experiment results.Experiment `json:"experiment"`
	Parcels    []parcel           `json:"parcels,omitempty"`
}

type offerReply struct {
	// Known means that the coordinator has the experiment, and Running that it needs no list.
	Known   bool     `json:"known"`
	Running bool     `json:"running"`
	Missing []parcel `json:"missing,omitempty"`
	// Database identifies the coordinator's, which a submitter under the same home shares.
	Database string `json:"database"`
}

type submission struct {
	Brief brief `json:"brief"`
	// List names the object that holds the orders. Without it, only a running experiment's priority is set.
	List    string   `json:"list,omitempty"`
	Folders []parcel `json:"folders,omitempty"`
	// Priority is nil to keep an earlier one.
	Priority *int `json:"priority,omitempty"`
}

// The states of a run.
const (
	runRunning   = "running"
	runFinished  = "finished"
	runCancelled = "cancelled"
	runFailed    = "failed"
)

// cursor is a follower's place among a run's finished subjects. Their order holds for one Epoch.
type cursor struct {
	Name  string `json:"name"`
	Epoch string `json:"epoch"`
	Next  int    `json:"next"`
}

type followReply struct {
	Cursor   cursor   `json:"cursor"`
	Subjects []string `json:"subjects,omitempty"`
	// State stays runRunning until the follower has heard of every subject.
	State   string `json:"state"`
	Problem string `json:"problem,omitempty"`
	Workers int    `json:"workers"`
}

type recordRequest struct {
	Name    string `json:"name"`
	Subject string `json:"subject"`
}

type nothing struct{}

// inHand is a subject that a worker is building, with the ticket that shows it was given.
type inHand struct {
	place
	Ticket string `json:"ticket"`
}
