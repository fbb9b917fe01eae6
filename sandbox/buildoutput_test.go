package sandbox

import "testing"

func TestLastWordsOfAFailedImageBuild(t *testing.T) {
	const progress = "Building dependency tree...\nReading state information...\n"
	for output, want := range map[string]string{
		progress + "E: Unable to locate package x\n":                    "E: Unable to locate package x",
		"\x1b[91mE: Unable to locate package x\n\x1b[0m" + progress:     "E: Unable to locate package x",
		"E: one\n" + progress + "\x1b[0m\x1b[91mE: two\n" + progress:    "E: one E: two",
		"dpkg: error processing package x\n" + progress + "E: code 1\n": "dpkg: error processing package x E: code 1",
		"one\ntwo\n\nthree\nRemoving intermediate container 0123\n":     "two three",
		"Step 2/2 : RUN false\n ---> Running in 0123\n":                 "it printed nothing",
	} {
		if got := lastWords(output); got != want {
			t.Errorf("%q: got %q, want %q", output, got, want)
		}
	}
}
