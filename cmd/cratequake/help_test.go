package main

import (
	"strings"
	"testing"
)

func TestEveryCommandHasLongHelpAndAnExampleThatParses(t *testing.T) {
	commands := commandsOf(newCLI(t.Context()).rootCommand())
	sections := strings.Count("\n"+helpText, "\n# ")
	for _, command := range commands {
		if command.Hidden {
			continue
		}
		sections--
		if len(command.Long) <= len(command.Short) || !strings.HasPrefix(command.Example, "  "+command.CommandPath()) {
			t.Errorf("help.txt has no text or no example for %s", command.CommandPath())
		}
		for example := range strings.Lines(command.Example) {
			words := strings.Fields(example)
			named, args, err := newCLI(t.Context()).rootCommand().Find(words[1:])
			if err == nil {
				err = named.ParseFlags(args)
			}
			if err == nil {
				err = named.ValidateArgs(named.Flags().Args())
			}
			if err != nil || !named.Runnable() {
				t.Errorf("%q: %v", example, err)
			}
		}
	}
	if sections != 0 {
		t.Errorf("help.txt has %d sections for no command", sections)
	}
}
