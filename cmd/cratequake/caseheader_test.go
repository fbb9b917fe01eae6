package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
)

// caseWords maps each word that a case's header may use to whether it may be given more than once.
var caseWords = map[string]bool{
	"added":         true,
	"adjusted":      true,
	"cause":         false,
	"executable":    true,
	"flags":         true,
	"newly-failing": true,
	"outcome":       false,
	"reason":        false,
	"removed":       true,
	"says":          true,
	"symlink":       true,
	"uncompared":    true,
	"verdict":       false,
}

// parseCaseHeader returns the values of each word. It refuses every line that would assert nothing.
func parseCaseHeader(text string) (map[string][]string, error) {
	header := map[string][]string{}
	for line := range strings.Lines(text) {
		word, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		if word == "" || strings.HasPrefix(word, "#") {
			continue
		}
		repeats, known := caseWords[word]
		switch {
		case !known:
			return nil, fmt.Errorf("there is no header word %q; see testdata/cases/README.md", word)
		case value == "":
			return nil, fmt.Errorf("%s has no value", word)
		case !repeats && header[word] != nil:
			return nil, fmt.Errorf("%s is given twice; write a|b to allow either", word)
		}
		header[word] = append(header[word], value)
	}
	if header["verdict"] == nil {
		return nil, errors.New("the header names no verdict")
	}
	return header, nil
}

func TestCaseHeaderRefusesWhatAssertsNothing(t *testing.T) {
	t.Parallel()
	for header, want := range map[string]string{
		"verdict regressed\nresaon error\n":    `no header word "resaon"`,
		"verdict regressed\nsays\n":            "says has no value",
		"verdict regressed\nverdict failing\n": "verdict is given twice",
		"# verdict regressed\n":                "no verdict",
	} {
		_, err := parseCaseHeader(header)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", header, err, want)
		}
	}
}

func TestEveryCaseHasAValidHeader(t *testing.T) {
	t.Parallel()
	files := valueOf(filepath.Glob("testdata/cases/*.txtar"))(t)
	if len(files) == 0 {
		t.Fatal("no cases")
	}
	for _, file := range files {
		_, err := parseCaseHeader(string(valueOf(txtar.ParseFile(file))(t).Comment))
		if err != nil {
			t.Errorf("%s: %v", file, err)
		}
	}
}
