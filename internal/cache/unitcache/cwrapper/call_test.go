package cwrapper

import (
	"fmt"
	"strings"
	"testing"
)

func TestOnlyPlainCompilationsAreSplit(t *testing.T) {
	for args, want := range map[string]string{
		"-O0 -fPIC -I inc -DA=1 -Wall -o out/a.o -c src/a.c": "[-O0 -fPIC -I inc -DA=1 -Wall -E src/a.c] [-O0 -fPIC -Wall] out/a.o true",
		"-MD -MT a.o -MF a.d -std=c++17 -o a.o -c a.cpp":     "[-MD -MT a.o -MF a.d -std=c++17 -E a.cpp] [-std=c++17] a.o false",
		"-MD -o a.o -c a.c":               "",
		"-o probe a.c":                    "",
		"-c a.c":                          "",
		"-o a.o -c a.c b.c":               "",
		"-o a.o -c a.S":                   "",
		"-x c++ -o a.o -c a.c":            "",
		"-Werror -o a.o -c a.c":           "",
		"-gsplit-dwarf -o a.o -c a.c":     "",
		"-o a.o -c a.c @more":             "",
		"--target=wasm32 -o a.o -c a.c -": "",
		"-c a.c -o":                       "",
	} {
		got := ""
		if c, plain := parse(strings.Fields(args)); plain {
			got = fmt.Sprint(c.preprocessing, c.compiling, " ", c.object, " ", c.isC)
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", args, got, want)
		}
	}
}
