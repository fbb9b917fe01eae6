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

	"cratequake/internal/report/digest"
	"cratequake/results"
)

const sarifSchema = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"

type sarifText struct {
	Text string `json:"text"`
}

// Braces are placeholders in SARIF, and [text](address) is a link even in plain text.
var sarifEscaper = strings.NewReplacer("{", "{{", "}", "}}", "](", "] (")

func plainSARIF(text string) sarifText {
	return sarifText{sarifEscaper.Replace(digest.Clip(strings.TrimRight(text, "\n"), 16<<10))}
}

type sarifResult struct {
	RuleID     string           `json:"ruleId"`
	Level      string           `json:"level"`
	Message    sarifText        `json:"message"`
	Locations  [1]sarifLocation `json:"locations"`
	Properties sarifProperties  `json:"properties"`
}

type sarifProperties struct {
	Subject  string          `json:"subject"`
	Revision string          `json:"revision"`
	Verdict  results.Verdict `json:"verdict"`
}

type sarifLocation struct {
	Physical struct {
		Artifact sarifArtifact `json:"artifactLocation"`
		Region   sarifRegion   `json:"region"`
	} `json:"physicalLocation"`
}

type sarifArtifact struct {
	URI         string    `json:"uri,omitempty"`
	Base        string    `json:"uriBaseId,omitempty"`
	Description sarifText `json:"description,omitzero"`
}

type sarifRegion struct {
	Line   int `json:"startLine"`
	Column int `json:"startColumn,omitempty"`
}

type sarifRule struct {
	ID    string    `json:"id"`
	Short sarifText `json:"shortDescription"`
	Full  sarifText `json:"fullDescription"`
	Help  sarifText `json:"help"`
}

type sarifNotification struct {
	Level   string    `json:"level"`
	Message sarifText `json:"message"`
}

type sarifInvocation struct {
	Successful    bool                `json:"executionSuccessful"`
	Notifications []sarifNotification `json:"toolExecutionNotifications"`
}

// sarifRun is a run without its results, which are streamed.
type sarifRun struct {
	Tool struct {
		Driver struct {
			Name  string      `json:"name"`
			Rules []sarifRule `json:"rules"`
		} `json:"driver"`
	} `json:"tool"`
	Invocations [1]sarifInvocation       `json:"invocations"`
	Bases       map[string]sarifArtifact `json:"originalUriBaseIds"`
	ColumnKind  string                   `json:"columnKind"`
}

// writeSARIF lists what the end toolchain newly says. Each subject's files are relative to a base of its own.
func writeSARIF(ctx context.Context, w io.Writer, run *digest.Run) error {
	if _, err := fmt.Fprintf(w, `{"$schema":%q,"version":"2.1.0","runs":[{"results":[`, sarifSchema); err != nil {
		return err
	}
	rules, bases, separator := map[string]bool{}, map[string]sarifArtifact{}, ""
	for r, err := range run.Results(ctx, results.Regressed, results.Fixed, results.Changed) {
		if err != nil {
			return err
		}
		source, base := digest.SourceOf(r), fmt.Sprintf("SUBJECT%d", len(bases)+1)
		for _, result := range sarifResults(r, source, base) {
			rules[result.RuleID], bases[base] = true, sarifBase(source)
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
	rest, err := json.Marshal(describeSARIFRun(run, slices.Sorted(maps.Keys(rules)), bases))
	if err == nil {
		_, err = fmt.Fprintf(w, "\n],%s]}\n", rest[len("{"):])
	}
	return err
}

func sarifBase(source digest.Source) sarifArtifact {
	base := sarifArtifact{URI: source.FilesURL(), Description: plainSARIF(source.Pinned)}
	if source.Folder != "" {
		base.URI = "file://" + digest.EscapePath(strings.TrimSuffix(source.Folder, "/")) + "/"
	}
	return base
}

func sarifResults(r digest.Result, source digest.Source, base string) []sarifResult {
	var all []sarifResult
	// What has no place in the subject's own files is put at its manifest, because code scanning needs one.
	add := func(rule, level, text string, at results.Message) {
		if at.External || !filepath.IsLocal(at.File) {
			at = results.Message{File: source.Manifest}
		}
		result := sarifResult{RuleID: rule, Level: level, Message: plainSARIF(text), Properties: sarifProperties{r.Subject, r.Revision, r.Verdict}}
		result.Locations[0].Physical.Artifact = sarifArtifact{URI: digest.EscapePath(path.Clean(at.File)), Base: base}
		result.Locations[0].Physical.Region = sarifRegion{max(at.Line, 1), max(at.Column, 0)}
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

func describeSARIFRun(run *digest.Run, ruleIDs []string, bases map[string]sarifArtifact) sarifRun {
	described := sarifRun{Bases: bases, ColumnKind: "unicodeCodePoints"}
	described.Tool.Driver.Name, described.Tool.Driver.Rules = "cratequake", []sarifRule{}
	for _, id := range ruleIDs {
		described.Tool.Driver.Rules = append(described.Tool.Driver.Rules, sarifRule{
			ID: id, Short: plainSARIF("New with the end toolchain: " + id),
			Full: plainSARIF(fmt.Sprintf("This appears with %s and not with %s.", run.End.Name, run.Start.Name)),
			Help: plainSARIF("The command " + digest.Command("causes", run.Name) + " lists root causes and their cures."),
		})
	}
	answer := run.Answer()
	invocation := sarifInvocation{
		Successful:    run.Tally.Pending == 0 && run.Tally.Compared > 0,
		Notifications: []sarifNotification{{"note", plainSARIF(answer.Headline + ". " + answer.Coverage)}},
	}
	for _, caveat := range answer.Caveats {
		invocation.Notifications = append(invocation.Notifications, sarifNotification{"warning", plainSARIF(caveat)})
	}
	described.Invocations[0] = invocation
	return described
}
