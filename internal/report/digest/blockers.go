package digest

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"cratequake/internal/buildlog/cargotext"
	"cratequake/results"
)

// Blocker is what keeps some subjects from being compared, with the way to unblock them.
type Blocker struct {
	Title  string `json:"title"`
	Advice string `json:"advice"`
	Count  int    `json:"count"`
	// Subjects are in the list's order, and Example is the first one's own failure.
	Subjects []string `json:"subjects"`
	Example  string   `json:"example"`
}

// Blockers groups the failing, inconclusive and broken subjects by what would unblock them, the largest group first.
func (r *Run) Blockers(ctx context.Context) ([]Blocker, error) {
	var blockers []Blocker
	index := map[string]int{}
	for result, err := range r.Results(ctx, results.Failing, results.Inconclusive, results.Broken) {
		if err != nil {
			return nil, err
		}
		title, advice := BlockerOf(result.Result)
		at, known := index[title]
		if !known {
			at, index[title] = len(blockers), len(blockers)
			blockers = append(blockers, Blocker{Title: title, Advice: advice, Example: result.Note()})
		}
		blockers[at].Count++
		blockers[at].Subjects = append(blockers[at].Subjects, result.Subject)
	}
	slices.SortStableFunc(blockers, func(a, b Blocker) int { return b.Count - a.Count })
	return blockers, nil
}

var (
	limitHit = regexp.MustCompile(`(\w+) limit.*; raise it with (--[a-z-]+)`)
	// particulars are the paths, ids and numbers in which two reports of one fault differ.
	particulars = regexp.MustCompile(`(?:/[^\s/:]+){2,}|\b[0-9a-f]{12,}\b|\b\d{4,}\b`)
	noNetwork   = regexp.MustCompile(`(?i)could(?: not|n't) resolve host|dns error|failure in name resolution|network is unreachable`)
)

// BlockerOf gives equal titles to the subjects that one step would unblock. It takes any result that was not compared.
// The advice holds no text of a stranger's but a flag.
func BlockerOf(r results.Result) (title, advice string) {
	title, advice = blockerOf(r)
	return Clip(cleanLine(title), 300), advice
}

func blockerOf(r results.Result) (title, advice string) {
	limit := limitHit.FindStringSubmatch(r.Detail)
	switch {
	case r.Verdict == Pending:
		return "the run has not reached them", "wait for the run, or run the same command again without a time budget"
	case r.Verdict == results.Skipped:
		return "the list says to skip them", "remove the skip from the list"
	case r.Verdict == results.Flaky:
		return "the difference did not repeat", "find the flaky test or build script, and fix or skip it"
	case r.Verdict == results.Failing && r.Cause != nil:
		return failureBlocker(*r.Cause)
	case r.Verdict == results.Failing:
		return "the build fails and gives no reason", "read the log"
	case limit != nil:
		return "the " + limit[1] + " limit is too low", "raise " + limit[2]
	case r.Reason == results.ReasonSource:
		return "the source cannot be fetched", "check the address and the credentials, and run the list again under a new name"
	case r.Reason == results.ReasonManifest:
		return "there is no manifest that cargo can read", "fix it, or name another with --manifest-path"
	case r.Reason == results.ReasonResolve:
		return "the dependencies cannot be resolved or fetched", "check the registry, or commit a Cargo.lock that works"
	case r.Reason == results.ReasonDisk:
		return "the machine's disk is full", "free space, as with `cratequake gc`, and run the same command again"
	}
	line, _, _ := strings.Cut(r.Detail, "\n")
	return cmp.Or(particulars.ReplaceAllString(line, "…"), "no reason was recorded"), "fix what it names, and run the list again under a new name"
}

func failureBlocker(cause results.Cause) (title, advice string) {
	// A compiler's message quotes the source, so only the output of build scripts and the linker is searched.
	output := ""
	if cause.Reason == results.ReasonLinker || strings.Contains(cause.Title, "build script: ") {
		output = cause.Title + "\n" + cause.Rendered
	}
	missing := cargotext.MissingFiles(output)
	switch {
	case len(missing) > 0:
		return "the image lacks " + strings.TrimPrefix(missing[0], "bin/"), "choose an --image that has it, or install it and use --image host"
	case noNetwork.MatchString(output):
		return "a build script needs the network", "builds have none, so put what it downloads into the source or the image"
	case cause.Code == "E0554":
		return "feature gates need a nightly compiler", "compare two nightlies"
	case cause.Reason == results.ReasonLint:
		return "a denied lint fails the start side", "add --cap-lints warn"
	case cause.Reason == results.ReasonDependency:
		return cause.Package + " " + cause.Version + " does not build on start", "update that dependency, or choose a --start that builds it"
	case cause.Reason == results.ReasonCompiler:
		return "the subject's own code does not build on start", "fix it, or choose a --start or features with which it builds"
	}
	return cause.Title, "fix it, or choose another --start"
}
