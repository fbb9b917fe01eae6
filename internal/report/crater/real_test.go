package crater

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"cratequake/internal/testenv"
	"cratequake/results"
)

// Rust 1.80 gave Box more ways to be collected, which is what broke time 0.3.34.
const ambiguousBox = `pub fn first(bytes: Vec<u8>) -> u16 {
    let items: Box<_> = bytes.into_iter().map(Into::into).collect();
    items[0]
}
`

// workshop lays a crate out as crater's container does, with a stand-in for time in the registry's folder.
func workshop(t *testing.T, files map[string]string) string {
	t.Helper()
	root := t.TempDir()
	const sources = "cargo-home/registry/src/local-0123456789abcdef"
	testenv.WriteFiles(t, root, map[string]string{
		"cargo-home/config.toml":                      fmt.Sprintf("[source.crates-io]\nreplace-with = 'local'\n[source.local]\ndirectory = '%s/%s'\n", root, sources),
		sources + "/time-0.3.34/Cargo.toml":           "[package]\nname = 'time'\nversion = '0.3.34'\nedition = '2021'\n",
		sources + "/time-0.3.34/.cargo-checksum.json": `{"files":{}}`,
		sources + "/time-0.3.34/src/lib.rs":           ambiguousBox,
		"workdir/Cargo.toml":                          manifest("demo"),
		"workdir/src/lib.rs":                          "",
	})
	testenv.WriteFiles(t, filepath.Join(root, "workdir"), files)
	return root
}

func manifest(name string) string {
	return "[package]\nname = '" + name + "'\nversion = '1.0.0'\nedition = '2021'\n"
}

var packageID = regexp.MustCompile(`([\w-]+)#(?:([\w-]+)@)?([\d.]+)$`)

// craterRun runs cargo and returns the log that crater would keep, and the build as cargo's JSON tells it.
func craterRun(t *testing.T, release, root string, env []string, args ...string) (string, results.Build) {
	t.Helper()
	rust := testenv.Rust(t, release)
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), filepath.Join(rust, "bin/cargo"), append(args, "--offline", "--message-format=json")...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = filepath.Join(root, "workdir"), &stdout, &stderr
	cmd.Env = append([]string{
		"PATH=" + rust + "/bin:" + os.Getenv("PATH"), "CARGO_HOME=" + root + "/cargo-home", "CARGO_TARGET_DIR=" + root + "/target", "RUSTC_ICE=0",
	}, env...)
	build := results.Build{Side: results.Side{Outcome: results.Fail}}
	if cmd.Run() == nil {
		build.Outcome, build.Compiled = results.Pass, true
	}
	var log strings.Builder
	add := func(prefix, text string) {
		for line := range strings.SplitSeq(strings.ReplaceAll(text, root, "/opt/rustwide"), "\n") {
			log.WriteString(prefix + line + "\n")
		}
	}
	add("[INFO] ", "checking demo-1.0.0 against "+release+" for trial\nrunning `Command { std: \"docker\" \"start\" }`")
	for line := range strings.Lines(stdout.String()) {
		var event struct {
			Reason  string
			Package string `json:"package_id"`
			Message struct {
				Level, Message, Rendered string
				Code                     struct{ Code string }
				Spans                    []struct {
					Primary bool   `json:"is_primary"`
					File    string `json:"file_name"`
					Line    int    `json:"line_start"`
					Column  int    `json:"column_start"`
				}
			}
		}
		if json.Unmarshal([]byte(line), &event) != nil {
			add(stdoutPrefix, strings.TrimSuffix(line, "\n"))
		}
		if event.Reason != "compiler-message" {
			continue
		}
		add(stdoutPrefix, event.Message.Rendered)
		for _, span := range event.Message.Spans {
			if id := packageID.FindStringSubmatch(event.Package); span.Primary {
				target := packageTarget(id[1], id[3], strings.HasPrefix(event.Package, "registry"))
				if id[2] != "" {
					target = packageTarget(id[2], id[3], target.Dependency)
				}
				_, below, _ := strings.Cut(span.File, "-0.3.34/")
				if !target.Dependency {
					below = span.File
				}
				build.Diagnostics = append(build.Diagnostics, results.Diagnostic{Target: target, Message: results.Message{
					Level: results.Level(event.Message.Level), Code: event.Message.Code.Code, Message: event.Message.Message,
					Package: target.Package, Version: target.Version, External: target.Dependency, File: below, Line: span.Line, Column: span.Column,
					Rendered: event.Message.Rendered,
				}})
				break
			}
		}
	}
	add(stderrPrefix, stderr.String())
	return log.String(), build
}

func judged(verdict, start, end string, logs ...string) results.Result {
	var parsed [2]*buildLog
	for i, log := range logs {
		if log != "" {
			parsed[i] = newBuildLog([]byte(log))
		}
	}
	return judge(identify(entry("demo", verdict, start, end), tally{}), parsed)
}

func summaries(messages []results.Message) (lines []string) {
	for _, m := range messages {
		lines = append(lines, fmt.Sprintf("%s %s %s:%d %s[%s] %s %v", m.Package, m.Version, m.File, m.Line, m.Level, m.Code, m.Message, m.WasWarning))
	}
	slices.Sort(lines)
	return lines
}

func causeIDs(r results.Result) (ids []string) {
	for _, cause := range r.Causes() {
		ids = append(ids, cause.ID+" "+cause.Title)
	}
	slices.Sort(ids)
	return ids
}

func TestRenderedTextGivesWhatCargosJSONGives(t *testing.T) {
	const untidy = "use std::fmt;\nuse std::{io, fs};\nfn a() {}\nstruct B;\npub fn c() { let x = 1; let mut y = 2; let mut z = (y); drop(&z); while true {} }\n"
	for name, c := range map[string]struct {
		files      map[string]string
		end, flags string
		want       results.Reason
	}{
		"a dependency": {map[string]string{"Cargo.toml": manifest("demo") + "[dependencies]\ntime = '0.3'\n"}, "1.80.1", "", results.ReasonDependency},
		"a member": {map[string]string{
			"Cargo.toml": manifest("demo") + "[workspace]\nmembers = ['crates/inner']\n", "src/lib.rs": untidy,
			"crates/inner/Cargo.toml": manifest("inner"), "crates/inner/src/lib.rs": ambiguousBox,
		}, "1.80.1", "", results.ReasonCompiler},
		"lints denied by a flag":       {map[string]string{"src/lib.rs": untidy}, "1.95.0", "-Dwarnings", results.ReasonLint},
		"lints denied by name":         {map[string]string{"src/lib.rs": untidy}, "1.80.1", "-Dunused-mut -Ddead-code", results.ReasonLint},
		"lints denied by an attribute": {map[string]string{"src/lib.rs": "#![cfg_attr(strict, deny(unused_mut, while_true))]\n" + untidy}, "1.95.0", "--cfg strict", results.ReasonLint},
		"new warnings":                 {map[string]string{"src/lib.rs": "#[cfg(odd)] fn a() {}\n#[cfg(feature = \"x\")] fn b() {}\n" + untidy}, "1.80.1", "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			root := workshop(t, c.files)
			startLog, start := craterRun(t, "1.79.0", root, nil, "check", "--all", "--all-targets")
			endLog, end := craterRun(t, c.end, root, []string{"RUSTFLAGS=" + c.flags}, "check", "--all", "--all-targets")
			native, imported := results.Compare(start, end), judged(regressed, testPass, "build-fail:unknown", startLog, endLog)
			if end.Compiled {
				imported = judged(testPass, testPass, testPass, startLog, endLog)
			}
			if imported.Verdict != native.Verdict || imported.Reason != c.want || len(imported.Added) == 0 {
				t.Fatalf("%s, %s, want %s, %s; logs:\n%s%s", imported.Verdict, imported.Reason, native.Verdict, c.want, startLog, endLog)
			}
			if diff := cmp.Diff(summaries(native.Added), summaries(imported.Added)) + cmp.Diff(summaries(native.Removed), summaries(imported.Removed)) +
				cmp.Diff(causeIDs(native), causeIDs(imported)); diff != "" {
				t.Errorf("-JSON +rendered:\n%s\n%s", diff, endLog)
			}
		})
	}
}

func TestNamesTheTestsThatBroke(t *testing.T) {
	root := workshop(t, map[string]string{
		"src/lib.rs":   "#[test] #[should_panic] fn steady() { panic!() }",
		"tests/api.rs": `#[test] fn fine() {} #[test] fn order() { println!("error[E0308]: just output"); assert!(std::env::var("BREAK").is_err()) }`,
	})
	start, _ := craterRun(t, "1.80.1", root, nil, "test")
	end, _ := craterRun(t, "1.80.1", root, []string{"BREAK=1"}, "test")
	got := judged(regressed, testPass, "test-fail:unknown", start, end)
	want := &results.TestChanges{NewlyFailing: []string{"order"}, NewlyPassing: []string{}, Compared: 3}
	if diff := cmp.Diff(want, got.Tests); diff != "" || len(got.Added) > 0 || !strings.Contains(got.Cause.Rendered, "assertion failed") {
		t.Errorf("%s\n%+v\n%s", diff, got, end)
	}
	if alone := judged(regressed, testPass, "test-fail:unknown", "", end); alone.Cause.ID != got.Cause.ID {
		t.Errorf("without the start log the cause is %+v, want %+v", alone.Cause, got.Cause)
	}
}

func TestAPanicOfTheCompilerIsOneCrash(t *testing.T) {
	root := workshop(t, map[string]string{"src/lib.rs": `pub const A: u8 = "a";`})
	log, _ := craterRun(t, "1.80.1", root, []string{"RUSTC_BOOTSTRAP=1", "RUSTFLAGS=-Ztreat-err-as-bug", "RUST_BACKTRACE=full"}, "check")
	if got := judged(regressed, testPass, "build-fail:ice", "", log); got.Reason != results.ReasonICE || len(got.Causes()) != 1 || len(got.Added) != 1 {
		t.Errorf("%+v from\n%s", got.Causes(), log)
	}
}
