package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestEveryLimitIsNamedAndCanBeRaised(t *testing.T) {
	t.Parallel()
	shared := newWorld(t)
	comment := "#" + strings.Repeat("x", 1022) + "\n"
	for name, c := range map[string]struct {
		// files go beside, or into, the crate ./app.
		files map[string]string
		// dryRun is for a limit of the list itself, and submodules how many ./app has as a repository.
		dryRun     bool
		submodules int
		// With no low value, the default is met.
		flag, low, raised string
		status            int
		says              string
	}{
		"subjects": {
			files: map[string]string{"list": "a\nb\nc\n"}, dryRun: true,
			flag: "--max-subjects", low: "2", raised: "3", status: exitBadInput, says: "limit of 2 subjects",
		},
		"a line": {
			files: map[string]string{"list": "a #" + strings.Repeat("x", 5000) + "\n"}, dryRun: true,
			flag: "--max-line", raised: "6000", status: exitBadInput, says: "limit of 4096 bytes",
		},
		"a TOML list": {
			files: map[string]string{"list": "subjects = ['a']\n" + strings.Repeat(comment, 16<<10)}, dryRun: true,
			flag: "--max-subjects", raised: "6000000", status: exitBadInput, says: "limit of 16 MiB",
		},
		"source bytes": {
			files: map[string]string{"app/data": strings.Repeat(comment, 2<<10)},
			flag:  "--max-source-size", low: "1m", raised: "3m", status: exitUnfinished, says: "limit of 1MiB",
		},
		"source files": {flag: "--max-source-files", low: "1", raised: "2", status: exitUnfinished, says: "limit of 1 files"},
		"submodules":   {submodules: 1001, flag: "--max-source-files", raised: "600000", status: exitUnfinished, says: "limit of 1000 submodules"},
		"a manifest": {
			files: map[string]string{"app/Cargo.toml": manifest("app") + strings.Repeat(comment, 2)},
			flag:  "--max-manifest-size", low: "1k", raised: "3k", status: exitUnfinished, says: "Cargo.toml is over the limit of 1KiB",
		},
		"a lockfile": {
			files: map[string]string{"app/Cargo.lock": strings.Repeat(comment, 9)},
			flag:  "--max-manifest-size", low: "1k", raised: "2k", status: exitUnfinished, says: "Cargo.lock is over the limit of 8KiB",
		},
		"a log": {
			files: map[string]string{"app/build.rs": `fn main() { for n in 0..2000 { println!("cargo:warning=step {n}") } }`},
			flag:  "--max-log-size", low: "20k", raised: "1m", says: "the log is over its limit",
		},
		"processes": {
			files: map[string]string{"app/build.rs": `fn main() { for _ in 0..200 { std::thread::spawn(|| loop { std::thread::park() }); } }`},
			flag:  "--max-processes", low: "60", raised: "300", status: exitUnfinished, says: "hit the process limit",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := shared.in(t)
			w.dir = t.TempDir()
			subject := w.crate("app", fine)
			if c.submodules > 0 {
				subject = w.withSubmodules("app", c.submodules)
			}
			w.write(map[string]string{"list": subject + "\n"})
			w.write(c.files)
			// All that the user is told: what the command prints, and the log.
			told := func(status int, value string) string {
				experiment := strings.ReplaceAll(name, " ", "-") + value
				args := comparing("run", experiment, "--list", "list")
				if value != "" {
					args = append(args, c.flag, value)
				}
				if c.dryRun {
					return w.want(status, append(args, "--dry-run")...).stderr
				}
				printed := w.want(status, args...)
				if status != 0 {
					return printed.stdout
				}
				return printed.stdout + w.want(0, "log", experiment, w.results(experiment)["app"].Subject).stdout
			}
			wantText(t, told(c.status, c.low), c.says, c.flag)
			if text := told(0, c.raised); strings.Contains(text, c.flag) {
				t.Errorf("the limit was not raised:\n%s", text)
			}
		})
	}
}

// withSubmodules makes a folder a repository whose submodules are all its own first commit.
func (w *world) withSubmodules(folder string, count int) (url string) {
	url, first := w.commit(folder)
	var declared strings.Builder
	var entries []string
	for n := range count {
		fmt.Fprintf(&declared, "[submodule \"%d\"]\npath = sub/%[1]d\nurl = %s\n", n, url)
		entries = append(entries, "--cacheinfo", fmt.Sprintf("160000,%s,sub/%d", first, n))
	}
	w.write(map[string]string{folder + "/.gitmodules": declared.String()})
	w.git(folder, "add", ".gitmodules")
	w.git(folder, slices.Concat([]string{"update-index", "--add"}, entries)...)
	w.git(folder, "commit", "-qm", "submodules")
	return url
}
