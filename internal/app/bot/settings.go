package bot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"cratequake/cargo"
	"cratequake/internal/experiment"
	"cratequake/internal/fault"
	"cratequake/internal/github"
	"cratequake/results"
)

// settings are what comments have asked of one experiment. The queue stores them as JSON.
type settings struct {
	// Start and End are empty, or only suffixes, where the try build gives the toolchains.
	Start    string     `json:"start,omitempty"`
	End      string     `json:"end,omitempty"`
	Mode     cargo.Mode `json:"mode"`
	CapLints string     `json:"cap_lints"`
	// Crates is a selection or a list's address. Here and in Baseline, empty means the operator's default.
	Crates          string        `json:"crates,omitempty"`
	Priority        int           `json:"priority,omitempty"`
	Baseline        string        `json:"baseline,omitempty"`
	Budget          time.Duration `json:"budget,omitempty"`
	Candidates      []string      `json:"candidates,omitempty"`
	IgnoreBlacklist bool          `json:"ignore_blacklist,omitempty"`
}

// none takes back a baseline, a budget or the candidates.
const none = "none"

// apply checks a command's arguments and sets them.
func (b *bot) apply(ctx context.Context, s *settings, c command) error {
	for _, a := range c.arguments {
		if err := b.set(ctx, s, a); err != nil {
			return fmt.Errorf("%s=: %w", a.key, err)
		}
	}
	if c.verb == verbCheck && s.Mode != cargo.Check {
		return fault.Input("check is short for run mode=check-only; for another mode, write run")
	}
	return nil
}

func (b *bot) set(ctx context.Context, s *settings, a argument) (err error) {
	lower := strings.ToLower(a.value)
	switch a.key {
	case "start":
		s.Start, err = b.vetToolchain(ctx, a.value)
	case "end":
		s.End, err = b.vetToolchain(ctx, a.value)
	case "mode":
		s.Mode, err = cargo.ParseMode(lower)
	case "crates":
		s.Crates, err = b.vetCrates(ctx, a.value)
	case "baseline":
		s.Baseline = a.value
	case "candidates":
		s.Candidates, err = b.vetCandidates(ctx, a.value)
	case "budget":
		s.Budget, err = parseBudget(lower)
	case "cap-lints":
		s.CapLints = lower
		return oneOf(lower, "allow", "warn", "deny", "forbid")
	case "ignore-blacklist":
		s.IgnoreBlacklist = lower == "true"
		return oneOf(lower, "true", "false")
	case "requirement":
		return oneOf(lower, "linux")
	case "assign":
		return fault.Input("an experiment cannot be given to one worker; leave this out")
	case "p":
		if s.Priority, err = strconv.Atoi(lower); err != nil || s.Priority > math.MaxInt32 || s.Priority < math.MinInt32 {
			return fault.Input("%q is not a priority; use a whole number, such as 1 or -1", a.value)
		}
	}
	return err
}

func oneOf(value string, choices ...string) error {
	if !slices.Contains(choices, value) {
		return fault.Input("it cannot be %q; use %s", value, strings.Join(choices, " or "))
	}
	return nil
}

func parseBudget(text string) (time.Duration, error) {
	budget, err := time.ParseDuration(text)
	if text != none && (err != nil || budget <= 0) {
		return 0, fault.Input("%q is not a duration; write one such as 45m or 2h30m", text)
	}
	return budget, nil
}

// chooseBaseline takes the operator's only where it fits, since one baseline cannot serve every mode.
func (b *bot) chooseBaseline(ctx context.Context, j *job) error {
	asked := j.Asked.Baseline
	name := cmp.Or(asked, b.Baseline)
	if j.Baseline = ""; name == "" || strings.EqualFold(asked, none) {
		return nil
	}
	stored, err := b.store.Experiment(ctx, name)
	switch {
	case err != nil && !errors.Is(err, results.ErrNotFound):
		return fault.Transient(err)
	case err == nil && stored.Mode == string(j.Asked.Mode) && stored.CapLints == j.Asked.CapLints &&
		!stored.Thorough && !stored.AsIs && !stored.Imported:
		j.Baseline = name
	case asked != "":
		return fault.Input("no experiment %q has run here with this mode and cap-lints; name one that has, or write baseline=none", name)
	}
	return nil
}

// isStored tells whether the home has an experiment of that name, whoever started it.
func (b *bot) isStored(ctx context.Context, name string) (bool, error) {
	_, err := b.store.Experiment(ctx, name)
	if errors.Is(err, results.ErrNotFound) {
		return false, nil
	}
	return err == nil, fault.Transient(err)
}

// vetCandidates takes a bare number for a pull request of the bot's own repository.
func (b *bot) vetCandidates(ctx context.Context, text string) (candidates []string, _ error) {
	if strings.EqualFold(text, none) {
		return nil, nil
	}
	for name := range strings.SplitSeq(text, ",") {
		name = strings.TrimSpace(name)
		pull, err := github.ParsePullRequest(name)
		switch {
		case name == "" || name[0] == '+':
			return nil, fault.Input("each candidate is a toolchain or a pull request, as in candidates=129249,129250")
		case err != nil:
			if name, err = b.vetToolchain(ctx, name); err != nil {
				return nil, err
			}
		case strings.Contains(name, "/"):
			name = pull.String()
		default:
			name = b.Repository.PullRequest(pull.Number).String()
		}
		if !slices.Contains(candidates, name) {
			candidates = append(candidates, name)
		}
	}
	return candidates, nil
}

// noTryBuild is why a pull request gives no toolchains. It may quote a command for bors, which people will copy.
type noTryBuild struct{ error }

func (e noTryBuild) Unwrap() error { return e.error }

// namesToolchain is false for a side that is empty or only suffixes, which the try build fills in.
func namesToolchain(side string) bool { return side != "" && side[0] != '+' }

// chooseToolchains fixes the two toolchains now, so that a later try build does not change what a waiting experiment compares.
func (b *bot) chooseToolchains(ctx context.Context, j *job) (err error) {
	j.Start, j.End, j.Remarks = j.Asked.Start, j.Asked.End, nil
	switch {
	case namesToolchain(j.Start) && namesToolchain(j.End):
		return nil
	case namesToolchain(j.Start) || namesToolchain(j.End):
		return fault.Input("name both start= and end=, or neither to use the try build")
	}
	request := experiment.Request{PullRequest: b.Repository.PullRequest(j.Issue).String(), Start: j.Start, End: j.End, Mode: j.Asked.Mode}
	j.Start, j.End, err = b.app.TryBuild(ctx, request, func(remark string) {
		// A wait for the rate limit is over by the time that anyone reads the remarks.
		if strings.Contains(remark, "try build") {
			j.Remarks = append(j.Remarks, remark)
		}
	})
	if err != nil {
		return noTryBuild{err}
	}
	return nil
}
