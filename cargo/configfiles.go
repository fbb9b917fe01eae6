package cargo

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// configReader merges a project's configuration files as cargo does.
type configReader struct {
	layout
	merged table
	// read counts the files, since they can include each other without end.
	read int
}

// readConfig returns the configuration that applies in dir, with its paths as the container sees them.
func (l layout) readConfig(dir string) (table, error) {
	reader := configReader{layout: l, merged: table{}}
	for _, folder := range lineage(dir) {
		// Cargo prefers the name without an extension.
		name := path.Join(folder, ".cargo/config")
		if !l.has(name) {
			name += ".toml"
		}
		if !l.has(name) {
			continue
		}
		if err := reader.add(name); err != nil {
			return nil, rejectManifest("the cargo configuration cannot be read: %s", err)
		}
	}
	return reader.merged, nil
}

// add merges the files that a file includes, and then the file itself.
func (r *configReader) add(name string) error {
	const mostFiles = 100
	r.read++
	if r.read > mostFiles {
		return fmt.Errorf("%s includes itself, or is one of more than %d included files", name, mostFiles)
	}
	settings, err := r.readTable(name)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	for _, include := range includesOf(settings) {
		file := path.Join(path.Dir(name), include.path)
		found := !path.IsAbs(include.path) && r.has(file)
		switch {
		case found:
			err = r.add(file)
		case !include.optional:
			err = fmt.Errorf("%s includes %s, which is not in the project", name, include.path)
		}
		if err != nil {
			return err
		}
	}
	delete(settings, "include")
	base := path.Dir(path.Dir(path.Join(sourcePath, name)))
	settings.mapPaths(func(given string) string {
		if path.IsAbs(given) {
			return given
		}
		// Cargo joins without cleaning, and users rely on the slash that an empty value leaves.
		return base + "/" + given
	})
	r.merged.merge(settings)
	return nil
}

type include struct {
	path     string
	optional bool
}

func includesOf(settings table) []include {
	var includes []include
	for _, entry := range settings.list("include") {
		switch entry := entry.(type) {
		case string:
			includes = append(includes, include{path: entry})
		case map[string]any:
			includes = append(includes, include{table(entry).text("path"), entry["optional"] == true})
		}
	}
	return includes
}

// merge lets inner override t. Lists are joined, except for a runner, which is one command.
func (t table) merge(inner table) {
	for key, value := range inner {
		outerList, wasList := t[key].([]any)
		innerList, isList := value.([]any)
		switch {
		case t.table(key) != nil && inner.table(key) != nil:
			t.table(key).merge(inner.table(key))
		case wasList && isList && key != "runner":
			t[key] = slices.Concat(outerList, innerList)
		default:
			t[key] = value
		}
	}
}

// mapPaths rewrites each value of a configuration that cargo takes to be relative to its file.
func (t table) mapPaths(change func(string) string) {
	changeIf := func(isPath func(string) bool) func(string) string {
		return func(text string) string {
			if isPath(text) {
				return change(text)
			}
			return text
		}
	}
	program := changeIf(func(name string) bool { return strings.Contains(name, "/") })
	t.mapTexts("paths", change)
	t.table("build").mapTexts("target", changeIf(isSpecFile))
	for _, platform := range t.platforms() {
		platform.mapTexts("linker", program)
		if runner := platform.words("runner"); len(runner) > 0 {
			runner[0] = program(runner[0])
			platform["runner"] = listOf(runner)
		}
	}
	for _, variable := range t.table("env").children() {
		if variable["relative"] == true {
			variable.mapTexts("value", change)
		}
	}
	for _, source := range t.table("source").children() {
		source.mapTexts("directory", change)
		source.mapTexts("local-registry", change)
	}
	for _, registry := range t.table("patch").children() {
		for _, patch := range registry.children() {
			patch.mapTexts("path", change)
		}
	}
}

// platforms lists the tables of a configuration that can name a linker or a runner.
func (t table) platforms() []table {
	platforms := slices.Concat(t.table("target").children(), t.table("host").children())
	if host := t.table("host"); host != nil {
		platforms = append(platforms, host)
	}
	return platforms
}

// inTree turns a path of the container into one relative to the tree, if it names something there.
func (l layout) inTree(name string) (string, error) {
	relative, inside := strings.CutPrefix(path.Clean(name)+"/", sourcePath+"/")
	if !inside {
		return "", errors.New("it is outside the project")
	}
	relative = path.Clean(relative)
	_, err := fs.Stat(l.files, relative)
	return relative, err
}
