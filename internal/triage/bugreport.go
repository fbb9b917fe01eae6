package triage

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"cratequake/internal/check"
	"cratequake/internal/report/markdown"
)

// writeBugReport drafts an issue for rust-lang/rust, with the code inline if there is little of it.
func writeBugReport(reduction Reduction, out, subject string, settings check.Settings) (err error) {
	root, err := os.OpenRoot(out)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, root.Close()) }()
	cause, start, end := reduction.Result.Cause, settings.Start.Describe(), settings.End.Describe()
	var text strings.Builder
	fmt.Fprintf(&text, "# Regression from %s to %s\n\n%s\n### Code\n\nReduced from %s, %d lines to %d.\n\n",
		start.Name, end.Name, fenced("text", cause.Title), "`"+filepath.Base(subject)+"`", reduction.LinesBefore, reduction.LinesAfter)
	const mostLines = 300
	if reduction.LinesAfter > mostLines {
		text.WriteString("It is still too long to show here; attach the folder.\n\n")
	} else if err := writeSources(&text, root.FS()); err != nil {
		return err
	}
	fmt.Fprintf(&text, "### What happens\n\nIn %s mode, with `--cap-lints=%s`, this works on `%s`. On `%s` it gives:\n\n%s",
		settings.Mode, settings.CapLints, start.Version, end.Version, fenced("text", cause.Rendered))
	fmt.Fprintf(&text, "\n### Versions\n\n%s\n%s", fenced("text", start.Verbose), fenced("text", end.Verbose))
	for _, adjustment := range reduction.Result.Adjustments {
		fmt.Fprintf(&text, "\nOn both toolchains, cratequake %s.\n", adjustment.Detail)
	}
	name := filepath.Base(reduction.Report)
	return errors.Join(root.RemoveAll(name), root.WriteFile(name, []byte(text.String()), 0o644))
}

func writeSources(text *strings.Builder, files fs.FS) error {
	return fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		language := map[string]string{".rs": "rust", ".toml": "toml"}[path.Ext(name)]
		if err != nil || language == "" || !entry.Type().IsRegular() {
			return err
		}
		content, err := fs.ReadFile(files, name)
		fmt.Fprintf(text, "`%s`\n\n%s\n", name, fenced(language, string(content)))
		return err
	})
}

func fenced(language, content string) string {
	fence := markdown.Backticks(content, 3)
	return fence + language + "\n" + strings.TrimRight(content, "\n") + "\n" + fence + "\n"
}
