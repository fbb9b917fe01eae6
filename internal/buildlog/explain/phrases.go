package explain

import "strings"

// trait is what a phrase says about the line that holds it.
type trait uint16

const (
	harmless  trait = 1 << iota // The tool carries on.
	decisive                    // It states a cause wherever it stands.
	symptom                     // It states a cause, of a kind that scripts often shrug off.
	concrete                    // It gives a reason, which matters only next to a failure.
	marked                      // The line calls itself an error.
	relays                      // It only says that something else failed.
	echoes                      // The same, from a tool that also fails in probes.
	announces                   // The same, ahead of the output that says why.
	negative                    // Something went wrong, or did not.
	recovered                   // What failed just before did no harm.
	succeeded                   // A whole build is done.
)

// In lower case. A "^" ties a phrase to the start of the line, and a "$" to its end.
var phrases = map[trait][]string{
	harmless: {
		"^warning", "^warn:", "^warn ", "[warn", "^npm warn", ": warning", " warning:", "userwarning", "deprecationwarning",
		"^note:", ": note:", "^help:", "^hint:", "^= help:", "^= warning:", "^info:", "^debug:", "[debug]", "^notice:",
		"non-fatal", "nonfatal", "not fatal", "harmless", "(optional)", "optional dependency", "as expected", "(expected)",
		"dependency resolver does not currently", " 0 errors", "^0 errors", "errors: 0", "no errors", "... ok$",
		"compiler family detection failed",
	},
	recovered: {
		"(ignored)", ": ignored", ", ignored", "ignoring", "falling back", "fall back to", "fallback to", "retrying",
		"trying again", "will retry", "continuing", "skipping", "^+ true$", "^++ true$", "^+ :$", " instead...", "trying next",
	},
	succeeded: {
		"^finished `", "^finished dev", "^finished release", "^finished test", "^successfully installed",
		"^successfully built", "^build succeeded", "^build successful", "^-- configuring done",
	},
	decisive: {
		"no space left on device", "disk quota exceeded", "out of memory", "cannot allocate memory", "memory exhausted",
		"memory allocation of ", "killed signal terminated", "terminated with signal",
		"internal compiler error", "llvm error:", "has overflowed its stack", "rustc interrupted by sig",
		"undefined reference to", "undefined symbol", "undefined symbols for", "multiple definition of", "duplicate symbol",
		"cannot find -l", "unable to find library", "library not found for", "ld: cannot ", "ld: library ", "ld: unrecognized",
		"relocation truncated", "can not be used when making a", "dso missing from", "file format not recognized",
		"ld: error", "ld.gold: error", "mold: fatal", "mold: error", "error lnk", ": fatal error", "^fatal error:", "): error ",
		"configure: error:", "no rule to make target", "no makefile found", "missing separator", "ninja: error:",
		"error while loading shared libraries", " in @inc", "cannot find module", "failed to find tool", "unable to find libclang",
		"could not find a version that satisfies", "no matching distribution", "unable to locate package",
		"has no installation candidate", "no matching package named", "failed to select a version", "requires rustc ",
		"could not find directory of openssl", "the pkg-config command could not be found", "possibly undefined macro",
		"^cargo::error=", "could not find native static library", "error: linker `", "requires a different python",
	},
	symptom: {
		"command not found", ": not found$", "is not recognized as an internal", "bad interpreter", "exec format error",
		"was not found in the pkg-config search path", "no package '", "required by crate `", "' but version of ",
		"^curl: (", "could not resolve host", "unable to resolve host", "failure in name resolution", "name or service not known",
		"connection refused", "connection timed out", "connection reset by peer", "network is unreachable", "failed to connect to",
		"unable to access '", "certificate verify failed", "404 not found", "404: not found", "403: forbidden", "http error ",
		"failed to fetch", "checksum mismatch", "hash mismatch", "did not match$", "segmentation fault", "illegal instruction",
		"^killed$", " killed  ", "read-only file system", "too many open files", "no module named", "syntax error", "unbound variable",
		"' not found (required by",
	},
	concrete: {
		"no such file", "not found", "could not find", "couldn't find", "cannot find", "can't find", "unable to find",
		"failed to find", "does not exist", "not installed", "permission denied", "is required", "requires ", "missing",
		"unsupported", "not supported", "unrecognized", "unknown ", "too old", "download", "not set", "must be ", "timed out",
		"unable to execute",
	},
	marked: {
		"^error ", "error:", "error]", "error!", " error - ", "^fatal", "fatal:", "^e: ", "^err:", "critical:", "^failure:",
		"error occurred", "exception:", "^*** ", ": *** ",
	},
	relays: {
		"] error ", "waiting for unfinished jobs", "ninja: build stopped", "could not compile", "failed to compile",
		"build failed", "failed to build", "failed building", "could not build wheels", "building wheel for", "failed to run custom",
		"did not run successfully", "subprocess-exited-with-error", "metadata-generation-failed", "legacy-install-failure",
		"failed-wheel-build", "failed to install", "command errored out", "non-zero exit", "non-zero code", "nonzero exit",
		"failed with exit", "failed with error", "failed with code", "failed with status", "exited with", "with exit code",
		"did not execute successfully", "didn't exit successfully", "did not complete successfully", "failed to solve",
		"configuring incomplete", "command failed", "job failed", "step failed", "script failed", "task failed", "stage failed",
		"compilation failed", "configuration failed", "configure failed", "make failed", "install failed", "installation failed",
		"build step for", "error: test failed", "test result: failed", "compilation aborted", "child returned status", "is not recoverable", "recipe for target",
		"see above", "see the log", "errors occurred", "build error", "error building", "error compiling", ".success()",
		"failed to configure", "calledprocesserror", "error while generating package", "the compiler unexpectedly panicked",
	},
	announces: {"^failed: ", "linking with `"},
	echoes:    {"ld returned 1", "linker command failed", "aborting due to", "too many errors", "errors generated", "error generated"},
	negative: {
		"fail", "cannot", "can't", "could not", "couldn't", "unable", "invalid", "denied", "please ", "abort", "refus",
		"mismatch", "need", " not ", "corrupt", "unexpected",
	},
}

type phrase struct {
	text           string
	trait          trait
	atStart, atEnd bool
}

// byStart lets one pass over a line find every phrase, which regexps would do some fifty times slower.
var byStart = func() (table [1 << 12][]phrase) {
	for t, list := range phrases {
		for _, text := range list {
			p := phrase{trait: t}
			text, p.atStart = strings.CutPrefix(text, "^")
			p.text, p.atEnd = strings.CutSuffix(text, "$")
			table[bucket(p.text)] = append(table[bucket(p.text)], p)
		}
	}
	return table
}()

const shortestPhrase = 3

func bucket(text string) int {
	return (int(text[0])*961 + int(text[1])*31 + int(text[2])) & (1<<12 - 1)
}

func traitsOf(text string) (found trait) {
	text = strings.ToLower(text)
	for i := 0; i+shortestPhrase <= len(text); i++ {
		rest := text[i:]
		for _, p := range byStart[bucket(rest)] {
			if (i == 0 || !p.atStart) && strings.HasPrefix(rest, p.text) && (!p.atEnd || len(rest) == len(p.text)) {
				found |= p.trait
			}
		}
	}
	return found
}

func (t trait) has(some trait) bool { return t&some != 0 }

// workWords start the lines of a build that is going on.
var workWords = setOf(`-- adding building byte-compiling cc checking cloning collecting compiled compiling configuring copying
	cp created creating cxx downloaded downloading extracting fresh generating get inflating install installed installing
	linking ln making mkdir mv preparing processing reading removing running scanning selecting setting step unpacking
	updating using writing ar ranlib c++ g++ gcc clang clang++ rustc libtool: config.status: running: inflating: creating:`)

func setOf(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

// isWork tells a line that announces a step, whatever alarming file names and flags follow.
func isWork(text string) bool {
	word, rest, _ := strings.Cut(text, " ")
	switch {
	case rest == "":
		return false
	case strings.Trim(word, "+") == "": // A shell's trace.
		return true
	case word[0] == '[': // "[ 12%]" or "[3/40]".
		count := strings.TrimLeft(text[1:], " ")
		n := digits(count)
		return n > 0 && n < len(count) && (count[n] == '%' || count[n] == '/')
	case strings.HasPrefix(word, "configure:") && digits(word[len("configure:"):]) > 0: // A dump of config.log.
		return true
	case strings.HasPrefix(rest, "-> "): // `cp -v`.
		return true
	}
	return workWords[strings.ToLower(word[strings.LastIndexByte(word, '/')+1:])]
}
