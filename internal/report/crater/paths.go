package crater

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"cratequake/internal/text/decode"
)

// The files of a report.
const (
	resultsFile   = "results.json"
	configFile    = "config.json"
	retryFile     = "retry-regressed-list.txt"
	archiveFolder = "logs-archives"
	archiveEnding = ".tar.zst"
	allLogs       = "all"
	logFile       = "log.txt"
)

// These are crater's sets, and also the percent sign: without it two names could share a file.
func unsafeInFile(c byte) bool { return c < ' ' || c > '~' || strings.IndexByte(`<>:"/\|?*%`, c) >= 0 }
func unsafeInURL(c byte) bool  { return c <= ' ' || c > '~' || strings.IndexByte("\"#<>`?{}+%", c) >= 0 }

func notAlphanumeric(c byte) bool { return (c|0x20 < 'a' || c|0x20 > 'z') && (c < '0' || c > '9') }

func escape(text string, unsafe func(byte) bool) string {
	var out strings.Builder
	out.Grow(len(text))
	for _, c := range []byte(text) {
		if unsafe(c) {
			fmt.Fprintf(&out, "%%%02X", c)
		} else {
			out.WriteByte(c)
		}
	}
	return out.String()
}

// fileName makes one safe part of a path from any text.
func fileName(text string) string {
	switch text {
	case "":
		return "%00"
	case ".", "..", resultsFile, configFile, retryFile, archiveFolder:
		return escape(text, notAlphanumeric)
	}
	return shorten(escape(text, unsafeInFile))
}

// shorten keeps a name within the 255 bytes that file systems allow, with room for an ending.
func shorten(name string) string {
	const longest, kept = 240, 200
	if len(name) <= longest {
		return name
	}
	head := name[:kept]
	if i := strings.LastIndexByte(head, '%'); i >= kept-2 {
		head = head[:i]
	}
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s~%x", head, sum[:8])
}

// toolchainIn takes the toolchain's name from the start of a run's log address.
// Crater leaves slashes in those addresses, in the toolchain's name as in the crate's.
func toolchainIn(log string, k krate) string {
	kind := k.spelled().kind
	end := strings.LastIndex(log, "/"+kind+"/")
	if k.Git != nil || k.Path != "" {
		end = strings.Index(log, "/"+kind+"/")
	}
	// Once for the address and once for the file name.
	return decode.Percent(decode.Percent(log[:max(end, 0)]))
}

// digest stands for a name in sets that hold millions.
type digest [12]byte

func digestOf(name string) digest {
	sum := sha256.Sum256([]byte(name))
	return digest(sum[:])
}

// tally counts how often each name has come up.
type tally map[digest]int32

// add returns the count with this time included.
func (t tally) add(name string) int32 {
	key := digestOf(name)
	t[key]++
	return t[key]
}

// unique numbers a name that has been used before, as when a crate is built with two sets of features.
func (t tally) unique(name string) string {
	if n := t.add(name); n > 1 {
		return t.unique(fmt.Sprintf("%s~%d", name, n))
	}
	return name
}
