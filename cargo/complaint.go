package cargo

import (
	"regexp"
	"slices"
	"strings"

	"cratequake/internal/buildlog/cargotext"
	"cratequake/internal/fault"
	"cratequake/internal/text/redact"
	"cratequake/results"
)

// What cargo says when it cannot resolve or fetch. Only a known refusal may count against a toolchain.
var (
	networkTrouble = regexp.MustCompile(`(?i)could not resolve|couldn't resolve|failed to resolve address|timed out|timeout was reached|` +
		`connection (refused|reset|closed)|(failed|couldn't|could not) (to )?connect|got (5\d\d|429|408)|status code: (5\d\d|429|408)|` +
		`\[\d+\] [A-Z]|class=(net|ssl)|no space left|resource temporarily unavailable|failed to verify the checksum|` +
		`HTTP request, but|offline mode|failed to unpack|input/output error|` +
		`download of \S+ failed|failed to (clone|fetch) into|failed to fetch submodule|failed to query replaced source|invalid url`)
	missingDownload = regexp.MustCompile(`HTTP request, but|offline mode|--offline|failed to (download|unpack|read root of directory)|Read-only file system|no matching package`)
	staleLockfile   = regexp.MustCompile(`needs to be updated but --(locked|frozen)|because --(locked|frozen) was passed`)
	badLockfile     = regexp.MustCompile(`failed to parse lock file|lock file version|checksum for .* (changed between lock files|could not be calculated)`)
	badManifest     = regexp.MustCompile(`failed to (parse|load) manifest|could not parse input as TOML|--> \S*Cargo\.toml:\d+`)
	badTargetFile   = regexp.MustCompile(`(?i)error loading target specification`)
	unresolvable    = regexp.MustCompile(`failed to select a version|no matching (package|version)|cyclic package dependency`)
	// unreadableCrate finds the registry crate whose manifest a cargo could not read.
	unreadableCrate = regexp.MustCompile("failed to parse manifest at `[^`]*/(?:registry/src/[^/`]+|vendor)/([^/`]+)/Cargo\\.toml`")
	// faultyManifest finds the folder of any manifest that cargo could not read, and loadedDependency what it was reading.
	faultyManifest   = regexp.MustCompile("(?:--> |failed to parse manifest at `)(?:[^`\\n]*/)?([^/`\\n]+)/Cargo\\.toml")
	loadedDependency = regexp.MustCompile("failed to load (?:manifest|source) for dependency `([^`]+)`")
	quotedLine       = regexp.MustCompile(`(?m)^ *\d+ \|.*$`)
	errorLine        = regexp.MustCompile(`(?m)^error(:|\[)`)
	downloadsPrefix  = regexp.MustCompile(`/mounts/\d+/`)
)

// complaint is cargo's error, without the progress lines and warnings before it.
func (a answer) complaint() string {
	text := a.stderr
	if at := errorLine.FindStringIndex(text); at != nil {
		text = text[at[0]:]
	}
	return text
}

// readable is the complaint as users should see it.
func (a answer) readable() string {
	const longest = 4 << 10
	text := redact.Secrets(shortenPaths(downloadsPrefix.ReplaceAllString(a.complaint(), homePath+"/")))
	return strings.TrimSpace(strings.ToValidUTF8(text[:min(len(text), longest)], ""))
}

func (a answer) says(pattern *regexp.Regexp) bool {
	// A line of the manifest that cargo quotes may say anything.
	return a.failed && pattern.MatchString(quotedLine.ReplaceAllString(a.complaint(), ""))
}

// refused tells whether cargo understood the project and would not have it, as it will every time.
func (a answer) refused() bool {
	return !a.says(networkTrouble) && (a.says(staleLockfile) || a.says(badLockfile) || a.says(badManifest) || a.says(unresolvable))
}

// rejection is the error for a step whose failure leaves nothing to compare.
func (a answer) rejection() error {
	if a.says(networkTrouble) {
		return fault.Transient(rejectResolve(a.readable()))
	}
	return rejectResolve(a.readable())
}

func rejectResolve(detail string) error {
	return &Rejection{Reason: results.ReasonResolve, Detail: detail}
}

// culprit is the locked package whose manifest cargo could not read.
func (a answer) culprit(lockfile []byte) (Package, bool) {
	if match := unreadableCrate.FindStringSubmatch(a.complaint()); a.failed && match != nil {
		for _, locked := range Packages(lockfile) {
			if locked.Name+"-"+locked.Version == match[1] {
				return locked, true
			}
		}
	}
	return Package{}, false
}

// inferCulprit finds any other dependency whose manifest cargo could not read.
func (a answer) inferCulprit(lockfile []byte, members []member) (Package, bool) {
	if !a.says(badManifest) {
		return Package{}, false
	}
	var folder, loaded string
	if match := faultyManifest.FindStringSubmatch(a.complaint()); match != nil {
		folder = match[1]
	}
	// Cargo names each dependency on its way to the faulty one. But it reads all vendored manifests for the first that it needs.
	vendored := strings.Contains(a.complaint(), "failed to update replaced source")
	if chain := loadedDependency.FindAllStringSubmatch(a.complaint(), -1); len(chain) > 0 {
		loaded = chain[len(chain)-1][1]
	}
	for _, locked := range Packages(lockfile) {
		isFaulty := locked.Name == loaded
		if vendored || strings.HasPrefix(locked.Source, "registry+") {
			isFaulty = folder == locked.Name+"-"+locked.Version || vendored && folder == locked.Name
		}
		if isFaulty && !slices.ContainsFunc(members, func(m member) bool { return m.Name == locked.Name }) {
			return locked, true
		}
	}
	return Package{}, false
}

// failure makes a side's refusal its build's failure.
func (a answer) failure(lockfile []byte, members []member) *results.Failure {
	text := a.readable()
	failure := &results.Failure{Reason: results.ReasonCargo, Title: cargotext.RefusalTitle(text), Text: text}
	culprit, found := a.culprit(lockfile)
	if !found {
		culprit, found = a.inferCulprit(lockfile, members)
		failure.Inferred = found
	}
	if found {
		failure.Target = results.Target{Package: culprit.Name, Version: culprit.Version, Dependency: true}
	}
	return failure
}
