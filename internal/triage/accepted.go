package triage

import (
	"bytes"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"cratequake/internal/fault"
	"cratequake/internal/files/fileio"
	"cratequake/internal/text/decode"
	"cratequake/results"
)

// Accepted maps the ids of causes and changes that do not count towards the exit code to the reasons why.
type Accepted map[string]string

var (
	acceptedLine = regexp.MustCompile(`^"?([0-9a-fA-F]{12})\b"?[\s:=,;#-]*(.*)$`)
	lineEnd      = regexp.MustCompile(`\r\n?|\n`)
)

// ReadAccepted reads a file with a cause's id and a reason on each line.
func ReadAccepted(path string) (Accepted, error) {
	content, err := fileio.ReadAtMost(path, 4<<20)
	if err != nil {
		return nil, fault.Input("the file of accepted causes cannot be read (%w); check --accept", err)
	}
	text, err := decode.Text(bytes.NewReader(content))
	if err != nil {
		return nil, fault.Input("%s is %w", path, err)
	}
	accepted := Accepted{}
	for i, line := range lineEnd.Split(text, -1) {
		if line = strings.TrimSpace(line); line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		where := fmt.Sprintf("%s, line %d", path, i+1)
		match := acceptedLine.FindStringSubmatch(line)
		if match == nil {
			return nil, fault.Input("%s does not start with a cause's id; write the id that `cratequake causes` shows, then a reason", where)
		}
		reason := strings.Trim(match[2], `" `)
		if reason == "" {
			return nil, fault.Input("%s gives no reason; say after the id why this cause is accepted", where)
		}
		accepted[strings.ToLower(match[1])] = reason
	}
	return accepted, nil
}

// ListedID finds the id under which a list has a cause: its own or, if the list has all of them, its first former one.
func ListedID(cause results.Cause, listed func(id string) bool) string {
	switch {
	case listed(cause.ID):
		return cause.ID
	case len(cause.FormerIDs) > 0 && !slices.ContainsFunc(cause.FormerIDs, func(id string) bool { return !listed(id) }):
		return cause.FormerIDs[0]
	}
	return ""
}

// Reason says why a cause is accepted, or nothing.
func (a Accepted) Reason(cause results.Cause) string {
	return a[ListedID(cause, func(id string) bool { return a[id] != "" })]
}

// ChangeReason says why a change is accepted: by its own id, or because all its causes are.
func (a Accepted) ChangeReason(change results.Change) string {
	if reason := a[change.LongID]; reason != "" {
		return reason
	}
	if slices.ContainsFunc(change.Parts, func(part results.Group) bool { return a.Reason(part.Cause) == "" }) {
		return ""
	}
	return a.Reason(change.Parts[0].Cause)
}

// WithChanges also accepts what the accepted ones among the changes hold. That is a cause in some subjects, and maybe not in all.
func (a Accepted) WithChanges(changes []results.Change) Accepted {
	wider := maps.Clone(a)
	for _, change := range changes {
		if a[change.LongID] == "" {
			continue
		}
		for _, part := range change.Parts {
			for _, subject := range part.Subjects {
				wider[inSubject(part.ID, subject)] = a[change.LongID]
			}
		}
	}
	return wider
}

func inSubject(id, subject string) string { return id + " " + subject }

// Covers tells whether every cause of a result is accepted. One accepted cause must not hide another.
func (a Accepted) Covers(result results.Result) bool {
	causes := result.Causes()
	return len(causes) > 0 && !slices.ContainsFunc(causes, func(c results.Cause) bool {
		return a.Reason(c) == "" && a[inSubject(c.ID, result.Subject)] == ""
	})
}
