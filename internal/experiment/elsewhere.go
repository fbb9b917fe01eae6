package experiment

import (
	"io"

	"cratequake/internal/check"
	"cratequake/internal/home"
	"cratequake/results"
)

// SettingsOf returns what an experiment pinned, and the name of the experiment whose lockfiles it builds, if any.
func SettingsOf(stored results.Experiment) (settings check.Settings, retryOf string, err error) {
	p, err := planOf(stored)
	return p.Settings, p.Subjects.RetryOf, err
}

// Claim keeps other processes from running or deleting an experiment until it is closed.
func Claim(dirs home.Dirs, name string) (io.Closer, error) {
	lock, err := claim(dirs, name)
	if err != nil {
		return nil, err
	}
	return lock, nil
}

// DroppedCredentials counts the subjects whose URLs, as typed, held credentials. Those are never stored.
func (r *Run) DroppedCredentials() int { return len(r.withCredentials) }
