// Package fleet runs experiments on many machines.
//
// A coordinator keeps a shallow JetStream queue of jobs, each a short batch of subjects. A worker that holds a
// job's lease asks the coordinator for its subjects one by one, and acknowledges the job only when all their
// results are in the coordinator's database. That is the source of truth: whatever is not there is queued again.
package fleet
