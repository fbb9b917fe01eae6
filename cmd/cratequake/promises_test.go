package main

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"cratequake/internal/config"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var recordPromises = flag.Bool("record", false, "add what is new to "+promisesFile)

// promisesFile lists what scripts and Go programs may rely on, one thing a line.
const promisesFile = "testdata/promises.txt"

func promised(t *testing.T) []string {
	return strings.FieldsFunc(string(valueOf(os.ReadFile(promisesFile))(t)), func(r rune) bool { return r == '\n' })
}

func TestNoPromiseIsBroken(t *testing.T) {
	t.Parallel()
	kept, offered := promised(t), slices.Concat(commandLinePromises(t), textPromises(t), goPromises(t))
	if *recordPromises {
		kept = slices.Compact(slices.Sorted(slices.Values(slices.Concat(kept, offered))))
		if err := os.WriteFile(promisesFile, []byte(strings.Join(kept, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if len(kept) == 0 {
		t.Error("nothing is recorded; run `make promises`")
	}
	for _, promise := range kept {
		if !slices.Contains(offered, promise) {
			t.Errorf("gone or changed: %s", promise)
		}
	}
}

func TestReferenceNamesWhatIsPromised(t *testing.T) {
	t.Parallel()
	reference := string(valueOf(os.ReadFile("../../docs/reference.md"))(t))
	for _, promise := range promised(t) {
		words := strings.Fields(promise)
		name := regexp.QuoteMeta(words[len(words)-1])
		documented := len(words) > 2 && slices.Contains([]string{"command", "flag", "exit"}, words[0])
		if documented && !regexp.MustCompile("[` ]"+name+"[` ]").MatchString(reference) {
			t.Errorf("docs/reference.md lacks the %s", promise)
		}
	}
}

func commandLinePromises(t *testing.T) (found []string) {
	var visit func(command *cobra.Command)
	visit = func(command *cobra.Command) {
		found = append(found, "command "+command.CommandPath())
		command.LocalFlags().VisitAll(func(f *pflag.Flag) {
			if !f.Hidden {
				found = append(found, fmt.Sprintf("flag %s --%s", command.CommandPath(), f.Name))
			}
		})
		for _, below := range command.Commands() {
			if !below.Hidden {
				visit(below)
			}
		}
	}
	root := newCLI(t.Context()).rootCommand()
	root.InitDefaultCompletionCmd()
	visit(root)
	for _, s := range config.Settings {
		found = append(found, "key "+s.Name)
	}
	for meaning, code := range map[string]int{"regressed": exitRegressed, "bad-input": exitBadInput, "unfinished": exitUnfinished, "interrupted": exitInterrupted} {
		found = append(found, fmt.Sprint("exit ", meaning, " ", code))
	}
	for _, format := range strings.Fields(strings.NewReplacer(",", "", " or ", " ").Replace(formatUsage)) {
		found = append(found, "format "+format)
	}
	return found
}

// textPromises reads those that no program can be asked for.
func textPromises(t *testing.T) (found []string) {
	for _, source := range []struct{ kind, file, pattern string }{
		{"route", "internal/fleet/coordinator/web.go", `routes\.Handle(?:Func)?\("([^"]+)"`},
		{"metric", "internal/fleet/coordinator/web.go", `(?:gauge\(|CounterValue, )"(\w+)"`},
		{"report-view", "internal/report/site/assets/main.js", `case "(\w+)":\s+return \w+View\(`},
		{"action", "action.yml", `(?m)^  ([\w-]+):\n    description:`},
	} {
		for _, match := range regexp.MustCompile(source.pattern).FindAllSubmatch(valueOf(os.ReadFile("../../"+source.file))(t), -1) {
			found = append(found, source.kind+" "+string(match[1]))
		}
	}
	return found
}
