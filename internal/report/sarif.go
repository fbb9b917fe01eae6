package report

import (
	"cmp"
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

	"cratequake/internal/report/digest"
	"cratequake/results"
)

const sarifSchema = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"

// Braces are placeholders in SARIF, and [text](address) is a link even in plain text.
var sarifEscaper = strings.NewReplacer("{", "{{", "}", "}}", "](", "] (")

func plainSARIF(text string) string {
	return sarifEscaper.Replace(digest.Clip(strings.TrimRight(text, "\n"), 16<<10))
}

// writeSARIF lists what the end toolchain newly says. Each subject's files are relative to a base of its own.
func writeSARIF(ctx context.Context, w io.Writer, run *digest.Run) error {
	if _, err := fmt.Fprintf(w, `{"$schema":%q,"version":"2.1.0","runs":[{"results":[`, sarifSchema); err != nil {
		return err
	}
	rules, bases, separator := map[string]bool{}, map[string]*sarif.ArtifactLocation{}, ""
	for r, err := range run.Results(ctx, results.Regressed, results.Fixed, results.Changed) {
		if err != nil {
			return err
		}
		source, base := digest.SourceOf(r), fmt.Sprintf("SUBJECT%d", len(bases)+1)
		for _, result := range sarifResults(r, source, base) {
			rules[*result.RuleID], bases[base] = true, sarifBase(source)
			text, err := json.Marshal(result)
			if err != nil {
				return err
			}
			if _, err := fmt.Fprintf(w, "%s\n%s", separator, text); err != nil {
				return err
			}
			separator = ","
		}
	}
	rest, err := json.Marshal(struct {
		*sarif.Run
		// Written hides the run's own list of results, since those have been streamed.
		Written []sarif.Result `json:"results,omitempty"`
	}{Run: describeSARIFRun(run, slices.Sorted(maps.Keys(rules))).WithOriginalUriBaseIds(bases)})
	if err == nil {
		_, err = fmt.Fprintf(w, "\n],%s]}\n", rest[len("{"):])
	}
	return err
}

func sarifBase(source digest.Source) *sarif.ArtifactLocation {
	base := sarif.NewArtifactLocation().WithDescriptionText(plainSARIF(source.Pinned))
	if source.Folder != "" {
		base.WithUri("file://" + digest.EscapePath(strings.TrimSuffix(source.Folder, "/")) + "/")
	} else if source.FilesURL() != "" {
		base.WithUri(source.FilesURL())
	}
	return base
}

func sarifResults(r digest.Result, source digest.Source, base string) []*sarif.Result {
	var all []*sarif.Result
	// What has no place in the subject's own files is put at its manifest, because code scanning needs one.
	add := func(rule, level, text string, at results.Message) {
		if at.External || !filepath.IsLocal(at.File) {
			at = results.Message{File: source.Manifest}
		}
		file := sarif.NewSimpleArtifactLocation(digest.EscapePath(path.Clean(at.File))).WithUriBaseId(base)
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

func describeSARIFRun(run *digest.Run, ruleIDs []string) *sarif.Run {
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
	for _, caveat := range answer.Caveats {
		notify(sarif.NewNotification().WithLevel("warning").WithTextMessage(plainSARIF(caveat)))
	}
	return described
}
