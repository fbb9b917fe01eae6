// Package wire is what the members of a fleet share: the messages, the connection, the credentials, and the trees of
// files that travel by digest.
package wire

import (
	"time"

	"cratequake/internal/check"
	"cratequake/internal/experiment/schedule"
	"cratequake/internal/toolchain"
	"cratequake/results"
)

// Names in NATS. A request's subject ends in the sender's credentials, which the server vouches for, and an operation.
const (
	JobStream      = "CRATEQUAKE_JOBS"
	JobConsumer    = "workers"
	JobSubjects    = "cratequake.job."
	ObjectBucket   = "cratequake"
	ObjectStream   = "OBJ_" + ObjectBucket
	ObjectSubjects = "$O." + ObjectBucket + "."
	RequestPrefix  = "cratequake.request."

	readObjects = "$JS.API.DIRECT.GET." + ObjectStream
)

// protocol changes whenever a worker or submitter of an earlier release would misread a message.
const protocol = "6"

// InboxOf is the prefix of the subjects at which a member gets replies.
func InboxOf(credentials string) string { return "_INBOX_" + credentials }

// What workers may ask.
const (
	OpHeartbeat = "beat"
	OpClaim     = "claim"
	OpResult    = "result"
	OpSpec      = "brief"
	OpProvide   = "provide"
)

// What submitters may ask.
const (
	OpOffer  = "offer"
	OpSubmit = "submit"
	OpFollow = "follow"
	OpRecord = "record"
	OpCancel = "cancel"
	OpStatus = "status"
)

// RunSpec is what a worker needs to know of an experiment.
type RunSpec struct {
	Experiment results.Experiment `json:"experiment"`
	// Tuning's Jobs and CacheSize are each worker's own.
	Tuning   check.Tuning        `json:"tuning"`
	Resolver *toolchain.Resolved `json:"resolver,omitempty"`
	// Bundles are the toolchains and patches that cannot be had by name.
	Bundles []Bundle `json:"parcels,omitempty"`
}

// Item is one subject of a submitted list. The coordinator stores it, so its JSON is a file format, as is that of RunSpec.
type Item struct {
	schedule.Input
	Folder *Folder `json:"folder,omitempty"`
	// DependencyKey sorts subjects with similar dependencies together.
	DependencyKey uint64 `json:"likeness,omitempty"`
	// Record is a final result that the submitter had already.
	Record *results.Record `json:"record,omitempty"`
}

// Folder is a folder subject as it was when submitted.
type Folder struct {
	Digest  string `json:"digest,omitempty"`
	Base    string `json:"base,omitempty"`
	Problem string `json:"problem,omitempty"`
}

// Sender is a worker's process.
type Sender struct {
	Session string `json:"session"`
	// Instance tells apart the workers that share credentials.
	Instance string `json:"instance,omitempty"`
}

// TaskID names a subject of a run.
type TaskID struct {
	Run     string `json:"run"`
	Subject string `json:"subject"`
}

// The states of a worker.
const (
	WorkerReady    = "ready"
	WorkerSick     = "sick"
	WorkerDraining = "draining"
	WorkerStopped  = "stopped"
)

// Heartbeat is a worker's state, which it sends four times a lease.
type Heartbeat struct {
	Sender
	Version string       `json:"version"`
	State   string       `json:"state"`
	Problem string       `json:"problem,omitempty"`
	Slots   int          `json:"slots"`
	Running []ActiveTask `json:"running,omitempty"`
	// Unfit says, for each run that the worker cannot build, why.
	Unfit map[string]string `json:"unfit,omitempty"`
}

// HeartbeatReply answers a Heartbeat.
type HeartbeatReply struct {
	Lease time.Duration `json:"lease"`
	// Ended lists the worker's runs that are over.
	Ended []string `json:"ended,omitempty"`
}

// Claim asks for a job's next subject.
type Claim struct {
	Sender
	Job string `json:"job"`
	// Alone says that the worker is running nothing else.
	Alone bool `json:"alone,omitempty"`
}

// The answers to a claim.
const (
	StepBuild = "build"
	// StepDone means that the job may be acknowledged.
	StepDone = "done"
	// StepPass leaves the job to another worker or a later time.
	StepPass = "pass"
	// StepAlone has the worker finish all else, and claim again.
	StepAlone = "alone"
)

// ClaimReply has an Assignment with StepBuild.
type ClaimReply struct {
	Step       string      `json:"step"`
	Assignment *Assignment `json:"assignment,omitempty"`
}

// Assignment is one subject for one worker.
type Assignment struct {
	Run  string `json:"run"`
	Item Item   `json:"order"`
	// Ticket lets these credentials, and no others, answer.
	Ticket string `json:"ticket"`
	// First is set for a confirmation. Cure and Vouched are then as in triage.Plan.
	First   *results.Result `json:"first,omitempty"`
	Cure    bool            `json:"cure,omitempty"`
	Vouched bool            `json:"vouched,omitempty"`
}

// Delivery answers an Assignment. The record of a confirmation holds only the stages that it added.
type Delivery struct {
	Sender
	TaskID
	Ticket       string         `json:"ticket"`
	Confirmation bool           `json:"confirmation,omitempty"`
	Record       results.Record `json:"record"`
}

// Offer asks what the coordinator lacks of an experiment.
type Offer struct {
	Experiment results.Experiment `json:"experiment"`
	Bundles    []Bundle           `json:"parcels,omitempty"`
}

// OfferReply answers an Offer.
type OfferReply struct {
	// Known means that the coordinator has the experiment, and Running that it needs no list.
	Known   bool     `json:"known"`
	Running bool     `json:"running"`
	Missing []Bundle `json:"missing,omitempty"`
	// Database identifies the coordinator's, which a submitter under the same home shares.
	Database string `json:"database"`
}

// SubmitRequest starts or resumes a run.
type SubmitRequest struct {
	Spec RunSpec `json:"brief"`
	// List names the object that holds the items. Without it, only a running experiment's priority is set.
	List    string   `json:"list,omitempty"`
	Folders []Bundle `json:"folders,omitempty"`
	// Priority is nil to keep an earlier one.
	Priority *int `json:"priority,omitempty"`
	// Budget, if set, is for how long after the submission subjects are handed out, in the order of the experiment's seed.
	Budget time.Duration `json:"budget,omitempty"`
}

// The states of a run.
const (
	RunRunning   = "running"
	RunFinished  = "finished"
	RunCancelled = "cancelled"
	RunFailed    = "failed"
)

// Cursor is a follower's place among a run's finished subjects. Their order holds for one Epoch.
type Cursor struct {
	Name  string `json:"name"`
	Epoch string `json:"epoch"`
	Next  int    `json:"next"`
}

// FollowReply names the subjects that have finished since a Cursor.
type FollowReply struct {
	Cursor   Cursor   `json:"cursor"`
	Subjects []string `json:"subjects,omitempty"`
	// State stays RunRunning until the follower has heard of every subject.
	State   string `json:"state"`
	Problem string `json:"problem,omitempty"`
	Workers int    `json:"workers"`
}

// RecordRequest asks for a finished subject's record.
type RecordRequest struct {
	Name    string `json:"name"`
	Subject string `json:"subject"`
}

// Empty is a request or a reply without contents.
type Empty struct{}

// ActiveTask is a subject that a worker is building, with the ticket that shows it was given.
type ActiveTask struct {
	TaskID
	Ticket string `json:"ticket"`
}
