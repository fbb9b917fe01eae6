// Package experiment stores a list of subjects with pinned settings, and works through it.
package experiment

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/docker/go-units"

	"cratequake/cargo"
	"cratequake/internal/check"
	"cratequake/internal/fault"
	"cratequake/internal/text/redact"
	"cratequake/sandbox"
)

// Request is an experiment's settings as the user gave them. Resuming needs the same ones.
type Request struct {
	// Start and End are empty when PullRequest gives them.
	Start           string         `json:"start"`
	End             string         `json:"end"`
	PullRequest     string         `json:"pull_request,omitempty"`
	Mode            cargo.Mode     `json:"mode"`
	CapLints        string         `json:"cap_lints"`
	Image           string         `json:"image,omitempty"`
	Limits          sandbox.Limits `json:"limits"`
	RegressionsOnly bool           `json:"regressions_only,omitempty"`
	Thorough        bool           `json:"thorough,omitempty"`
	AsIs            bool           `json:"as_is,omitempty"`
	ForcePatch      bool           `json:"force_patch,omitempty"`
	// Baseline names an earlier experiment, and implies RegressionsOnly.
	Baseline string `json:"baseline,omitempty"`
	// Candidates are toolchains or pull requests.
	Candidates []string `json:"candidates,omitempty"`
}

// Settings are the request's, with sides yet to be pinned.
func (r Request) Settings() check.Settings {
	return check.Settings{
		Mode: r.Mode, CapLints: r.CapLints, Limits: r.Limits, RegressionsOnly: r.RegressionsOnly || r.Baseline != "", AsIs: r.AsIs,
		Thorough: r.Thorough, ForcePatch: r.ForcePatch,
	}
}

// masked is the request as it may be stored.
func (r Request) masked() Request {
	r.Start, r.End = redact.Secrets(r.Start), redact.Secrets(r.End)
	r.Candidates = slices.Clone(r.Candidates)
	for i, candidate := range r.Candidates {
		r.Candidates[i] = redact.Secrets(candidate)
	}
	return r
}

// plan is stored with an experiment, so its JSON is a file format.
type plan struct {
	Request   Request        `json:"request"`
	Settings  check.Settings `json:"settings"`
	Subjects  origin         `json:"subjects"`
	Shard     Shard          `json:"shard,omitzero"`
	Defaulted []string       `json:"defaulted,omitempty"`
	// Places are those of a shard's subjects in the whole list, from 0. Without them the subjects were dealt in turn.
	Places []int `json:"places,omitempty"`
}

type setting struct{ flag, value string }

func (r Request) settings() []setting {
	cpus := "a fair share"
	if r.Limits.CPUs > 0 {
		cpus = strconv.FormatFloat(r.Limits.CPUs, 'g', -1, 64)
	}
	return []setting{
		{"pr", cmp.Or(r.PullRequest, "none")}, {"start", cmp.Or(r.Start, "none")}, {"end", cmp.Or(r.End, "none")},
		{"mode", string(r.Mode)}, {"cap-lints", r.CapLints}, {"image", cmp.Or(r.Image, "the default")},
		{"memory", units.CustomSize("%.6g%s", float64(r.Limits.Memory), 1024, sizeUnits)},
		{"disk", units.CustomSize("%.6g%s", float64(r.Limits.Disk), 1024, sizeUnits)},
		{"timeout", r.Limits.Timeout.Round(time.Millisecond).String()}, {"cpus", cpus},
		{"max-processes", strconv.FormatInt(r.Limits.Processes, 10)}, {"regressions-only", strconv.FormatBool(r.RegressionsOnly)},
		{"as-is", strconv.FormatBool(r.AsIs)}, {"force-patch", strconv.FormatBool(r.ForcePatch)}, {"thorough", strconv.FormatBool(r.Thorough)},
		{"baseline", cmp.Or(r.Baseline, "none")}, {"candidates", cmp.Or(strings.Join(r.Candidates, ","), "none")},
	}
}

var sizeUnits = []string{"", "k", "m", "g", "t"}

// differences names each flag, of those that count, whose value is not the stored one.
func (r Request) differences(stored Request, counts func(flag string) bool) []string {
	var found []string
	was := stored.settings()
	for i, now := range r.settings() {
		if now != was[i] && counts(now.flag) {
			found = append(found, fmt.Sprintf("--%s was %s and is now %s", now.flag, was[i].value, now.value))
		}
	}
	return found
}

// CheckName refuses a name that would be awkward in a command, a path or an address.
func CheckName(name string) error {
	odd := func(r rune) bool { return r == '/' || r == '\\' || !unicode.IsGraphic(r) }
	if strings.TrimSpace(name) == "" || len(name) > 200 || strings.ContainsFunc(name, odd) || strings.HasPrefix(name, ".") {
		return fault.Input("%q is not a valid experiment name; use a short name without slashes, such as pr-129249", name)
	}
	return nil
}
