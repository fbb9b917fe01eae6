package worktree

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
)

// Files says what git makes of a worktree's files. Names are slash-separated and relative to its top.
type Files struct {
	top string
	// tracked also has the folders of tracked files.
	tracked map[string]bool
	// rules has, for each folder that was asked about, the rules in force there, the weakest first.
	rules map[string][]rule
}

// Files reads the index and the rules that hold for the whole worktree. An index that cannot be read tracks nothing.
func (w Worktree) Files(ctx context.Context) *Files {
	f := &Files{top: w.Top, tracked: map[string]bool{}, rules: map[string][]rule{}}
	for _, file := range []string{w.excludesFile(ctx), filepath.Join(w.commonDir, "info/exclude"), filepath.Join(w.Top, ".gitignore")} {
		f.rules["."] = append(f.rules["."], parseRules(readText(file), ".")...)
	}
	storage := w.open()
	defer func() { _ = storage.Close() }()
	staged, err := storage.Index()
	if err != nil {
		return f
	}
	for _, entry := range staged.Entries {
		for name := entry.Name; name != "." && !f.tracked[name]; name = path.Dir(name) {
			f.tracked[name] = true
		}
	}
	return f
}

// excludesFile finds the user's own list of files to ignore. `git config` only reads, whatever a repository configures.
func (w Worktree) excludesFile(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	git := exec.CommandContext(ctx, "git", "--git-dir", w.gitDir, "config", "--path", "--get", "core.excludesFile")
	git.Dir = "/"
	if name, err := git.Output(); err == nil {
		return resolve(w.Top, string(name))
	}
	return filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(os.Getenv("HOME"), ".config")), "git/ignore")
}

// Tracked tells whether a file, or any file in a folder, is in the index.
func (f *Files) Tracked(name string) bool { return f.tracked[name] }

// Ignored tells whether git ignores a file, or all of a folder.
func (f *Files) Ignored(name string, isDir bool) bool {
	return !f.tracked[name] && f.excluded(name, isDir)
}

func (f *Files) excluded(name string, isDir bool) bool {
	if name == "." {
		return false
	}
	if f.excluded(path.Dir(name), true) {
		return true
	}
	for _, r := range slices.Backward(f.rulesIn(path.Dir(name))) {
		if (isDir || !r.foldersOnly) && doublestar.MatchUnvalidated(r.pattern, strings.TrimPrefix(name, r.prefix)) {
			return !r.negated
		}
	}
	return false
}

func (f *Files) rulesIn(dir string) []rule {
	rules, known := f.rules[dir]
	if !known {
		rules = slices.Concat(f.rulesIn(path.Dir(dir)), parseRules(readText(filepath.Join(f.top, dir, ".gitignore")), dir))
		f.rules[dir] = rules
	}
	return rules
}

// rule is one line of an ignore file. go-git's matcher is not used, because with it `!folder` takes back every rule
// for the files in that folder.
type rule struct {
	// prefix is the ignore file's folder, from which pattern starts.
	prefix, pattern      string
	negated, foldersOnly bool
}

var literalBraces = strings.NewReplacer(`\{`, `\{`, `\}`, `\}`, "{", `\{`, "}", `\}`)

func parseRules(text, dir string) (rules []rule) {
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		line = strings.TrimRight(line, "\r\n")
		if !strings.HasSuffix(line, `\ `) {
			line = strings.TrimRight(line, " ")
		}
		if line == "" || line[0] == '#' {
			continue
		}
		r := rule{prefix: dir + "/"}
		line, r.negated = strings.CutPrefix(line, "!")
		line, r.foldersOnly = strings.CutSuffix(line, "/")
		if !strings.Contains(line, "/") {
			line = "**/" + line
		}
		if strings.HasSuffix(line, "/**") {
			line += "/*" // what is in the folder, and not the folder itself
		}
		r.pattern = literalBraces.Replace(strings.TrimPrefix(line, "/"))
		if doublestar.ValidatePattern(r.pattern) {
			rules = append(rules, r)
		}
	}
	return rules
}
