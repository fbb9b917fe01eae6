package site

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"github.com/klauspost/compress/gzip"

	"cratequake/internal/files/atomicfile"
)

const dataFolder = "cratequake-data"

// ourFile matches what writeFile names, and what atomicfile leaves when the process is killed.
var ourFile = regexp.MustCompile(`^(?:[a-z]+-[0-9a-f]{20}\.(?:js|css)|\.cratequake-[0-9a-f]+)$`)

// folder is the place of one report.
type folder struct {
	dir     string
	written map[string]bool
	zipper  *gzip.Writer
}

func openFolder(dir string) (*folder, error) {
	zipper, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // Only an unknown level fails.
	return &folder{dir, map[string]bool{}, zipper}, os.MkdirAll(filepath.Join(dir, dataFolder), 0o755)
}

// writeFile names a file by its contents, so that a name never changes its meaning and an upload can skip it.
func (f *folder) writeFile(kind, extension string, contents []byte) (string, error) {
	sum := sha256.Sum256(contents)
	name := fmt.Sprintf("%s-%x.%s", kind, sum[:10], extension)
	f.written[name] = true
	path := filepath.Join(f.dir, dataFolder, name)
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, contents) {
		return name, nil
	}
	return name, atomicfile.Write(path, atomicfile.Public, atomicfile.Bytes(contents))
}

// writeJSON packs JSON into a script. In base64 no stranger's text can be read as code.
func (f *folder) writeJSON(kind string, text []byte) (string, error) {
	script := bytes.NewBufferString(`cratequakeData("`)
	encoder := base64.NewEncoder(base64.StdEncoding, script)
	f.zipper.Reset(encoder)
	_, err := f.zipper.Write(text)
	if err = errors.Join(err, f.zipper.Close(), encoder.Close()); err != nil {
		return "", err
	}
	script.WriteString("\");\n")
	return f.writeFile(kind, "js", script.Bytes())
}

func (f *folder) writeValue(kind string, value any) (string, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return "", err
	}
	return f.writeJSON(kind, text)
}

// removeStale deletes the files of earlier reports.
func (f *folder) removeStale() error {
	entries, err := os.ReadDir(filepath.Join(f.dir, dataFolder))
	for _, entry := range entries {
		if name := entry.Name(); ourFile.MatchString(name) && !f.written[name] {
			err = errors.Join(err, os.Remove(filepath.Join(f.dir, dataFolder, name)))
		}
	}
	return err
}

// pager gathers items into files, each a JSON array.
type pager[T any] struct {
	out   *folder
	kind  string
	files []string
	page  bytes.Buffer
}

func newPager[T any](out *folder, kind string) *pager[T] {
	return &pager[T]{out: out, kind: kind, files: []string{}}
}

// add returns the number of the page that holds the item.
func (p *pager[T]) add(item T) (int, error) {
	number, separator := len(p.files), byte(',')
	if p.page.Len() == 0 {
		separator = '['
	}
	p.page.WriteByte(separator)
	encoder := json.NewEncoder(&p.page)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(item); err != nil {
		return 0, err
	}
	// Pages double in size with every thousand, so that no amount of data makes too many files for a host.
	if p.page.Len() < 512<<10<<(number/1000) {
		return number, nil
	}
	_, err := p.finish()
	return number, err
}

// finish writes the open page and returns the names of all.
func (p *pager[T]) finish() ([]string, error) {
	if p.page.Len() == 0 {
		return p.files, nil
	}
	p.page.WriteByte(']')
	name, err := p.out.writeJSON(p.kind, p.page.Bytes())
	p.files = append(p.files, name)
	p.page.Reset()
	return p.files, err
}
