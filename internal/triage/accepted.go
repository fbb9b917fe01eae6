package triage

import (
	"bytes"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"cratequake/internal/fault"
	"cratequake/internal/text/decode"
	"cratequake/results"
)

// Accepted maps the ids of causes that do not count towards the exit code to the reasons why.
type Accepted map[string]string

var (
	acceptedLine = regexp.MustCompile(`^"?([0-9a-fA-F]{12})\b"?[\s:=,;#-]*(.*)$`)
	lineEnd      = regexp.MustCompile(`\r\n?|\n`)
)

// ReadAccepted reads a file with a cause's id and a reason on each line.
func ReadAccepted(path string) (Accepted, error) {
	content, err := os.ReadFile(path)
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

// Covers tells whether every cause of a result is accepted. One accepted cause must not hide another.
func (a Accepted) Covers(result results.Result) bool {
	causes := result.Causes()
	return len(causes) > 0 && !slices.ContainsFunc(causes, func(c results.Cause) bool { return a[c.ID] == "" })
}
