package cargotext

import (
	"regexp"
	"slices"
)

// missingFileSigns are the ways in which tools say that a file is missing, the most telling first.
// In file, ${1} stands for the name that the pattern found.
var missingFileSigns = []struct {
	pattern *regexp.Regexp
	file    string
}{
	// Without pkg-config, no library is found.
	{regexp.MustCompile("pkg-config command could not be found|Failed to run `.*\"pkg-config\".*No such file"), "bin/pkg-config"},
	// pkgconf and pkg-config name the very file, which may be one that the requested library requires.
	{regexp.MustCompile(`Package '?([^\s']+?)'?,? (?:was not found in the pkg-config|required by '[^']*', not found)`), "${1}.pc"},
	{regexp.MustCompile(`No package '([^']+)' found`), "${1}.pc"},
	{regexp.MustCompile("The system library `([^`]+)` required by crate"), "${1}.pc"},
	{regexp.MustCompile(`Could not find directory of OpenSSL installation|Failed to find OpenSSL development headers`), "openssl.pc"},
	{regexp.MustCompile(`fatal error: ([^\s:]+): No such file or directory`), "${1}"},
	{regexp.MustCompile(`fatal error: '([^']+)' file not found`), "${1}"},
	{regexp.MustCompile(`(?:cannot find|unable to find library) -l([^\s:\\]+)`), "lib${1}.so"},
	{regexp.MustCompile(`(?:cannot find|unable to find library) -l:([^\s:\\]+)`), "${1}"},
	{regexp.MustCompile("could not find native static library `([^`]+)`"), "lib${1}.a"},
	{regexp.MustCompile(`Unable to find libclang|valid shared libraries matching: \[\W*libclang`), "libclang.so"},
	{regexp.MustCompile("Could not find `protoc`|Failed to find the protoc binary"), "bin/protoc"},
	{regexp.MustCompile("[Ii]s `([^`]+)` (?:not )?installed\\?"), "bin/${1}"},
	{regexp.MustCompile(`failed to find tool \\?"([^"\\]+)\\?"`), "bin/${1}"},
	{regexp.MustCompile("linker `([^`]+)` not found"), "bin/${1}"},
	{regexp.MustCompile(`(?m)(?:: \d+|: line \d+|\bsh|\bbash): ([^\s:]+): (?:command )?not found`), "bin/${1}"},
	{regexp.MustCompile(`\b(?:make(?:\[\d+\])?|env): ['‘]?([^\s:'‘’]+)['’]?: (?:No such file or directory|Command not found)`), "bin/${1}"},
}

const namePart = `\w[\w+.-]{0,63}`

var systemFile = regexp.MustCompile(`^(?:bin/` + namePart + `|` + namePart + `\.(?:pc|so|a)|(?:` + namePart + `/){0,4}` + namePart + `\.(?:h|hh|hpp|hxx))$`)

// IsSystemFile tells whether a name has one of the forms that MissingFiles returns.
// Such a name is relative, and has no "..", no leading dash and nothing that a shell would expand.
func IsSystemFile(name string) bool { return systemFile.MatchString(name) }

// MissingFiles lists the system files that a failed build script or linker says are missing, the most telling first.
// They have the forms alsa.pc, libfoo.so, libfoo.a, X11/Xlib.h and bin/protoc. The text is untrusted, so other names are dropped.
func MissingFiles(text string) []string {
	const most = 16
	var files []string
	for _, sign := range missingFileSigns {
		for _, match := range sign.pattern.FindAllStringSubmatchIndex(text, -1) {
			file := string(sign.pattern.ExpandString(nil, sign.file, text, match))
			if len(files) < most && IsSystemFile(file) && !slices.Contains(files, file) {
				files = append(files, file)
			}
		}
	}
	return files
}
