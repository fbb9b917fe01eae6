package site

import (
	"bytes"
	"embed"
	"html/template"
	"io"
	"io/fs"
	"path/filepath"

	"cratequake/internal/files/atomicfile"
)

//go:embed assets
var assets embed.FS

// bundle joins the assets that match a pattern. Modules would be tidier, but browsers refuse them from a folder.
func bundle(pattern, before, after string) ([]byte, error) {
	names, err := fs.Glob(assets, "assets/"+pattern)
	if err != nil {
		return nil, err
	}
	joined := bytes.NewBufferString(before)
	for _, name := range names {
		text, err := assets.ReadFile(name)
		if err != nil {
			return nil, err
		}
		joined.Write(text)
		joined.WriteByte('\n')
	}
	joined.WriteString(after)
	return joined.Bytes(), nil
}

func writeEntryPage(out *folder, top summary) error {
	page := struct {
		Summary                         summary
		Folder, Script, Style, DataFile string
	}{Summary: top, Folder: dataFolder}
	script, err := bundle("*.js", "(() => {\n\"use strict\";\n", "start();\n})();\n")
	if err != nil {
		return err
	}
	if page.Script, err = out.writeFile("app", "js", script); err != nil {
		return err
	}
	style, err := bundle("*.css", "", "")
	if err != nil {
		return err
	}
	if page.Style, err = out.writeFile("style", "css", style); err != nil {
		return err
	}
	if page.DataFile, err = out.writeValue("summary", top); err != nil {
		return err
	}
	layout, err := template.ParseFS(assets, "assets/"+EntryFile)
	if err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(out.dir, EntryFile), atomicfile.Public, func(w io.Writer) error { return layout.Execute(w, page) })
}
