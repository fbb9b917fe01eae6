package main

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// stage is a line of stages.jsonl.
type stage struct {
	Subject string  `json:"subject"`
	Side    string  `json:"side"`
	Name    string  `json:"stage"`
	Message string  `json:"message"`
	Seconds float64 `json:"seconds"`
	Level   string  `json:"level"`
	Stdout  string  `json:"stdout"`
	Stderr  string  `json:"stderr"`
}

var (
	unitsLine = regexp.MustCompile(`(?m)^cratequake: units:(.*)$`)
	// A package with a path or a repository has that after its version, and so does not match.
	dependencyLine = regexp.MustCompile(`(?m)^ +(?:Checking|Compiling|Fresh) (\S+) v(\S+)$`)
	messageLine    = regexp.MustCompile(`(?m)^(?:(?:warning|error)[:\[]| *--> ).*$`)
	// Which target a summary counts a repeated message for depends on which finished first.
	summaryLine = regexp.MustCompile("^(?:warning: `.*` .*generated \\d+ warning|error: could not compile|warning: build failed)")
)

// units is what a build says of its compilations: counts by their names, and the keys of the units that it compiled.
func (s stage) units() (counts map[string]int, keys []string) {
	lines := unitsLine.FindAllStringSubmatch(s.Stderr, -1)
	if lines == nil {
		return nil, nil
	}
	counts = map[string]int{}
	for field := range strings.FieldsSeq(lines[len(lines)-1][1]) {
		if name, value, _ := strings.Cut(field, "="); name == "keys" && value != "" {
			keys = strings.Split(value, ",")
		} else if number, err := strconv.Atoi(value); err == nil {
			counts[name] = number
		}
	}
	return counts, keys
}

func (s stage) build() build {
	var dependencies []string
	for _, match := range dependencyLine.FindAllStringSubmatch(s.Stderr, -1) {
		dependencies = append(dependencies, match[1]+"@"+match[2])
	}
	messages := slices.DeleteFunc(messageLine.FindAllString(s.Stdout+"\n"+s.Stderr, -1), summaryLine.MatchString)
	return build{Passed: s.Level != "error", Dependencies: sortedSet(dependencies), Messages: sortedSet(messages)}
}

func sortedSet(items []string) []string {
	slices.Sort(items)
	return slices.Compact(items)
}

// addStages fills in what only the logs tell.
func (p *pass) addStages(stages []stage) {
	p.Builds = map[string]build{}
	var keys []string
	for _, s := range stages {
		if s.Name == "build" {
			p.Builds[buildKey(s.Subject, s.Side)] = s.build()
		}
		// A reused result brings along the log of the build that made it.
		if strings.HasPrefix(s.Message, "reused from") {
			continue
		}
		if strings.HasPrefix(s.Name, "confirm") || strings.HasPrefix(s.Name, "remedy") || strings.HasPrefix(s.Name, "candidate") {
			p.ConfirmSeconds += s.Seconds
			continue
		}
		if s.Name != "build" && s.Name != "adjust build" {
			continue
		}
		counts, compiled := s.units()
		if len(counts) == 0 {
			p.Uncounted++
		}
		// Some of the compiled units were runs of build scripts, and not of rustc.
		p.RustcRuns += counts["compiled"] - counts["scripts"] + counts["own"]
		p.ReusedUnits += counts["reused"]
		p.ReplayedUnits += counts["replayed"]
		keys = append(keys, compiled...)
	}
	p.countUnits(keys)
}
