package site

import (
	"embed"
	"html/template"
	"io"
	"io/fs"
	"path/filepath"

	"cratequake/internal/files/atomicfile"
)

//go:embed assets
var assets embed.FS

// writeBundle joins the assets that have an extension. Modules would be tidier, but browsers refuse them from a folder.
func writeBundle(out *folder, kind, extension, before, after string) (string, error) {
	// The pattern is well formed, and embedded files can always be read.
	names, _ := fs.Glob(assets, "assets/*."+extension)
	joined := []byte(before)
	for _, name := range names {
		text, _ := assets.ReadFile(name)
		joined = append(append(joined, text...), '\n')
	}
	return out.writeFile(kind, extension, append(joined, after...))
}

func writeEntryPage(out *folder, top summary) (err error) {
	page := struct {
		Summary                         summary
		Folder, Script, Style, DataFile string
	}{Summary: top, Folder: dataFolder}
	if page.Script, err = writeBundle(out, "app", "js", "(() => {\n\"use strict\";\n", "start();\n})();\n"); err != nil {
		return err
	}
	if page.Style, err = writeBundle(out, "style", "css", "", ""); err != nil {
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
