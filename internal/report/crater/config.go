package crater

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"time"

	"cratequake/internal/text/redact"
	"cratequake/internal/toolchain"
	"cratequake/results"
)

// config is config.json. Crater writes every field, also those that are null.
type config struct {
	Name            string             `json:"name"`
	Toolchains      [2]toolchainConfig `json:"toolchains"`
	Mode            string             `json:"mode"`
	CapLints        string             `json:"cap_lints"`
	Priority        int                `json:"priority"`
	CreatedAt       time.Time          `json:"created_at"`
	StartedAt       *time.Time         `json:"started_at"`
	CompletedAt     *time.Time         `json:"completed_at"`
	GitHubIssue     *gitHubIssue       `json:"github_issue"`
	Status          string             `json:"status"`
	AssignedTo      json.RawMessage    `json:"assigned_to"`
	ReportURL       *string            `json:"report_url"`
	IgnoreBlacklist bool               `json:"ignore_blacklist"`
	Requirement     *string            `json:"requirement"`
}

type gitHubIssue struct {
	APIURL  string `json:"api_url"`
	HTMLURL string `json:"html_url"`
	Number  int    `json:"number"`
}

type toolchainConfig struct {
	Source       toolchainSource `json:"source"`
	Target       *string         `json:"target"`
	RustFlags    *string         `json:"rustflags"`
	RustdocFlags *string         `json:"rustdocflags"`
	CargoFlags   *string         `json:"cargoflags"`
	Try          bool            `json:"ci_try"`
	Patches      []patchConfig   `json:"patches"`
}

type toolchainSource struct {
	Type string `json:"type"`
	Name string `json:"name,omitempty"`
	SHA  string `json:"sha,omitempty"`
	Alt  *bool  `json:"alt,omitempty"`
}

type patchConfig struct {
	Name   string `json:"name"`
	Repo   string `json:"repo"`
	Branch string `json:"branch"`
}

// mode is one of ours, with crater's name for it and the verb that starts crater's logs.
type mode struct{ ours, theirs, verb string }

var modes = []mode{
	{"check", "check-only", "checking"},
	{"build", "build-only", "building"},
	{"test", "build-and-test", "testing"},
	{"clippy", "clippy", "linting"},
	{"doc", "rustdoc", "documenting"},
	{"fix", "fix", "fixing"},
}

// modeNamed takes any of a mode's three names, and falls back on check.
func modeNamed(name string) (mode, bool) {
	for _, m := range modes {
		if name == m.ours || name == m.theirs || name == m.verb {
			return m, true
		}
	}
	return modes[0], false
}

func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

func configOf(e results.Experiment) config {
	m, _ := modeNamed(e.Mode)
	c := config{
		Name: e.Name, Mode: m.theirs, CapLints: cmp.Or(e.CapLints, "forbid"), Status: "completed",
		Toolchains: [2]toolchainConfig{toolchainConfigOf(e.Start.Name), toolchainConfigOf(e.End.Name)},
		CreatedAt:  e.Created.UTC(),
	}
	c.StartedAt = &c.CreatedAt
	repo, number, _ := strings.Cut(e.PullRequest, "#")
	if n, err := strconv.Atoi(number); err == nil {
		c.GitHubIssue = &gitHubIssue{"https://api.github.com/repos/" + repo + "/issues/" + number, gitHubURL + repo + "/pull/" + number, n}
	}
	return c
}

var issueAddress = regexp.MustCompile(`^https://github\.com/([\w.-]+/[\w.-]+)/pull/(\d+)$`)

func (c config) pullRequest() string {
	if c.GitHubIssue == nil || !issueAddress.MatchString(c.GitHubIssue.HTMLURL) {
		return ""
	}
	return issueAddress.ReplaceAllString(c.GitHubIssue.HTMLURL, "$1#$2")
}

func toolchainConfigOf(name string) toolchainConfig {
	name = redact.Secrets(name)
	c := toolchainConfig{Source: toolchainSource{Type: "dist", Name: name}, Patches: []patchConfig{}}
	spec, err := toolchain.Parse(name)
	if err != nil {
		return c
	}
	c.Source.Name = strings.TrimSuffix(spec.Text, spec.Suffixes())
	if spec.Commit != "" {
		c.Source, c.Try = toolchainSource{Type: "ci", SHA: spec.Commit, Alt: new(bool)}, spec.Try
	}
	c.Target, c.RustFlags = optional(spec.Target), optional(spec.RustFlags)
	c.RustdocFlags, c.CargoFlags = optional(spec.RustdocFlags), optional(spec.CargoFlags)
	for _, patch := range spec.Patches {
		c.Patches = append(c.Patches, patchConfig{patch.Name, cmp.Or(patch.URL, folderScheme+patch.Path), patch.Branch})
	}
	return c
}

// Crater's patches are all URLs, so a folder is written as one, with no branch.
const folderScheme = "file://"

// String spells the toolchain as crater does, which decides the name of its folder.
func (c toolchainConfig) String() string {
	name := c.Source.Name
	if c.Source.SHA != "" && c.Try {
		name = "try#" + c.Source.SHA
	} else if c.Source.SHA != "" {
		name = "master#" + c.Source.SHA
	}
	keys := []string{"target", "rustflags", "rustdocflags", "cargoflags"}
	for i, value := range []*string{c.Target, c.RustFlags, c.RustdocFlags, c.CargoFlags} {
		if value != nil {
			name += "+" + keys[i] + "=" + *value
		}
	}
	for _, patch := range c.Patches {
		if patch.Branch == "" {
			name += "+patch=" + patch.Name + "=" + strings.TrimPrefix(patch.Repo, folderScheme)
		} else {
			name += "+patch=" + patch.Name + "=" + patch.Repo + "=" + patch.Branch
		}
	}
	return name
}
