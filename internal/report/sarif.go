package report

import (
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/owenrumney/go-sarif/v2/sarif"

	"cratequake/internal/files/worktree"
	"cratequake/internal/report/digest"
	"cratequake/results"
)

const sarifSchema = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"

// Braces are placeholders in SARIF, and [text](address) is a link even in plain text.
var sarifEscaper = strings.NewReplacer("{", "{{", "}", "}}", "](", "] (")

func plainSARIF(text string) string {
	return sarifEscaper.Replace(digest.Clip(strings.TrimRight(text, "\n"), 16<<10))
}

// GitHub's code scanning refuses a file with more results, or one that is over 10 MB when gzipped.
const (
	mostSARIFResults = 25_000
	largestSARIF     = 9_000_000 // leaves room for the rules, and for what the compressor still holds
)

// sarifWriter streams results for as long as code scanning would take them.
type sarifWriter struct {
	out              io.Writer
	packer           *gzip.Writer
	packed           byteCount
	rules            map[string]bool
	bases            map[string]*sarif.ArtifactLocation
	written, leftOut int
}

type byteCount int

func (c *byteCount) Write(data []byte) (int, error) {
	*c += byteCount(len(data))
	return len(data), nil
}

func (s *sarifWriter) add(result *sarif.Result, root sarifRoot) error {
	if s.written == mostSARIFResults || s.packed > largestSARIF {
		s.leftOut++
		return nil
	}
	if s.bases[root.id] == nil {
		// Bases are written last, and count too.
		if err := json.NewEncoder(s.packer).Encode(root.location); err != nil {
			return err
		}
	}
	s.rules[*result.RuleID], s.bases[root.id] = true, root.location
	text, err := json.Marshal(result)
	if err != nil {
		return err
	}
	separator := ",\n"
	if s.written++; s.written == 1 {
		separator = "\n"
	}
	_, err = fmt.Fprintf(io.MultiWriter(s.out, s.packer), "%s%s", separator, text)
	return err
}

// addLevel writes the results of one level, in the list's order.
func (s *sarifWriter) addLevel(ctx context.Context, run *digest.Run, level string) error {
	subjects := 0
	for r, err := range run.Results(ctx, results.Regressed, results.Fixed, results.Changed) {
		if err != nil {
			return err
		}
		subjects++
		source := digest.SourceOf(r)
		root := sarifRootOf(source, fmt.Sprintf("SUBJECT%d", subjects))
		for _, result := range sarifResults(r, source, root) {
			if *result.Level != level {
				continue
			}
			if err := s.add(result, root); err != nil {
				return err
			}
		}
	}
	return nil
}

// writeSARIF lists what the end toolchain newly says, errors first. Each subject's files are relative to a base of its own.
func writeSARIF(ctx context.Context, w io.Writer, run *digest.Run) error {
	if _, err := fmt.Fprintf(w, `{"$schema":%q,"version":"2.1.0","runs":[{"results":[`, sarifSchema); err != nil {
		return err
	}
	s := &sarifWriter{out: w, rules: map[string]bool{}, bases: map[string]*sarif.ArtifactLocation{}}
	s.packer = gzip.NewWriter(&s.packed)
	for _, level := range []string{"error", "warning"} {
		if err := s.addLevel(ctx, run, level); err != nil {
			return err
		}
	}
	rest, err := json.Marshal(struct {
		*sarif.Run
		// Written hides the run's own list of results, since those have been streamed.
		Written []sarif.Result `json:"results,omitempty"`
	}{Run: describeSARIFRun(run, slices.Sorted(maps.Keys(s.rules)), s.leftOut).WithOriginalUriBaseIds(s.bases)})
	if err == nil {
		_, err = fmt.Fprintf(w, "\n],%s]}\n", rest[len("{"):])
	}
	return err
}

// sarifRoot is what a subject's paths are relative to. Code scanning ignores it and starts from the top of the repository,
// so it is that top also for a folder inside one.
type sarifRoot struct {
	id       string
	location *sarif.ArtifactLocation
	// folder leads from there to the subject.
	folder string
}

func sarifRootOf(source digest.Source, id string) sarifRoot {
	root := sarifRoot{id: id, location: sarif.NewArtifactLocation().WithDescriptionText(plainSARIF(source.Pinned))}
	if top := source.Folder; top != "" {
		resolved, _ := filepath.EvalSymlinks(top)
		if repository, found := worktree.Find(cmp.Or(resolved, top)); found && resolved != "" {
			top = repository.Top
			root.folder, _ = filepath.Rel(top, resolved)
		}
		root.location.WithUri("file://" + digest.EscapePath(strings.TrimSuffix(top, "/")) + "/")
	} else if source.FilesURL() != "" {
		root.location.WithUri(source.FilesURL())
	}
	return root
}

func sarifResults(r digest.Result, source digest.Source, root sarifRoot) []*sarif.Result {
	var all []*sarif.Result
	// What has no place in the subject's own files is put at its manifest, because code scanning needs one.
	add := func(rule, level, text string, at results.Message) {
		if at.External || at.File == "" || path.IsAbs(at.File) || !filepath.IsLocal(path.Join(root.folder, at.File)) {
			at = results.Message{File: source.Manifest}
		}
		file := sarif.NewSimpleArtifactLocation(digest.EscapePath(path.Join(root.folder, at.File))).WithUriBaseId(root.id)
		place := sarif.NewPhysicalLocation().WithArtifactLocation(file).WithRegion(sarif.NewRegion().WithStartLine(max(at.Line, 1)))
		if at.Column > 0 {
			place.Region.WithStartColumn(at.Column)
		}
		result := sarif.NewRuleResult(rule).WithLevel(level).WithMessage(sarif.NewTextMessage(plainSARIF(text)))
		result.Properties = sarif.Properties{"subject": r.Subject, "revision": r.Revision, "verdict": r.Verdict}
		result.AddLocation(sarif.NewLocationWithPhysicalLocation(place))
		all = append(all, result)
	}
	told := map[string]bool{}
	for _, m := range r.Added {
		level, text := "error", cmp.Or(m.Rendered, m.Message)
		if m.Level == results.Warning {
			level = "warning"
		}
		told[text] = true
		if m.External {
			text = "In the dependency " + m.Package + " " + m.Version + ":\n" + text
		}
		add(cmp.Or(m.Code, string(m.Level)), level, text, m)
	}
	for _, cause := range r.Causes() {
		if r.Verdict == results.Regressed && !told[cause.Rendered] {
			add(cmp.Or(cause.Code, string(cause.Reason)), "error", cause.Title+"\n"+cause.Rendered, results.Message{})
		}
	}
	if r.Verdict == results.Regressed && len(all) == 0 {
		add(string(r.Verdict), "error", cmp.Or(r.Detail, digest.Meaning(r.Verdict)), results.Message{})
	}
	return all
}

func describeSARIFRun(run *digest.Run, ruleIDs []string, leftOut int) *sarif.Run {
	described := sarif.NewRun(*sarif.NewSimpleTool("cratequake")).WithColumnKind("unicodeCodePoints")
	meaning := plainSARIF(fmt.Sprintf("This appears with %s and not with %s.", run.End.Name, run.Start.Name))
	for _, id := range ruleIDs {
		described.AddRule(id).
			WithDescription(plainSARIF("New with the end toolchain: " + id)).
			WithFullDescription(sarif.NewMultiformatMessageString(meaning)).
			WithTextHelp(plainSARIF("The command " + digest.Command("causes", run.Name) + " lists root causes and their cures."))
	}
	answer := run.Answer()
	notify := described.AddInvocation(run.Tally.Pending == 0 && run.Tally.Compared > 0).AddTToolExecutionNotification
	notify(sarif.NewNotification().WithLevel("note").WithTextMessage(plainSARIF(answer.Headline + ". " + answer.Coverage)))
	if leftOut > 0 {
		const cut = "%d more results are left out, to keep within the limits of GitHub's code scanning. The other report formats have them."
		answer.Caveats = append(answer.Caveats, fmt.Sprintf(cut, leftOut))
	}
	for _, caveat := range answer.Caveats {
		notify(sarif.NewNotification().WithLevel("warning").WithTextMessage(plainSARIF(caveat)))
	}
	return described
}
