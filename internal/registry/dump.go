package registry

import (
	"archive/tar"
	"cmp"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"
	"github.com/klauspost/compress/gzip"

	"cratequake/internal/subject"
)

// dumpTables gathers a dump's tables in whatever order the archive has them.
type dumpTables struct {
	date      string
	names     map[uint32]string
	downloads map[uint32]uint64
	newest    map[uint32]newestRelease
	// dependencies maps a release's id to the ids of crates.
	dependencies map[uint32][]uint32
	seen         map[string]bool
}

type newestRelease struct {
	id uint32
	standing
}

// readDump streams a db-dump.tar.gz, and keeps nothing of it on disk.
func readDump(compressed io.Reader) (*digest, error) {
	unzipped, err := gzip.NewReader(compressed)
	if err != nil {
		return nil, err
	}
	tables := dumpTables{
		date: "an unknown date", names: map[uint32]string{}, downloads: map[uint32]uint64{},
		newest: map[uint32]newestRelease{}, dependencies: map[uint32][]uint32{}, seen: map[string]bool{},
	}
	archive := tar.NewReader(unzipped)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		name := path.Base(header.Name)
		if err := tables.read(name, archive); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	// The checksum comes after the archive's end.
	if _, err := io.CopyN(io.Discard, unzipped, 1<<20); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return tables.digest()
}

func (t *dumpTables) read(name string, file io.Reader) error {
	var err error
	switch name {
	case "metadata.json":
		var metadata struct{ Timestamp time.Time }
		if json.NewDecoder(io.LimitReader(file, 1<<20)).Decode(&metadata) == nil && !metadata.Timestamp.IsZero() {
			t.date = metadata.Timestamp.UTC().Format(time.DateOnly)
		}
	case "crates.csv":
		err = eachRow(file, []string{"id", "name"}, func(r *row) {
			t.names[r.id("id")] = strings.Clone(r.text("name"))
			// Dumps before 2024 have no crate_downloads.csv.
			if r.text("downloads") != "" && !t.seen["crate_downloads.csv"] {
				t.downloads[r.id("id")] = r.number("downloads", 64)
			}
		})
	case "crate_downloads.csv":
		err = eachRow(file, []string{"crate_id", "downloads"}, func(r *row) { t.downloads[r.id("crate_id")] = r.number("downloads", 64) })
	case "versions.csv":
		err = eachRow(file, []string{"id", "crate_id", "num", "yanked"}, t.addRelease)
	case "dependencies.csv":
		err = t.readDependencies(file)
	default:
		return nil
	}
	t.seen[name] = true
	return err
}

func (t *dumpTables) addRelease(r *row) {
	// A few early releases have numbers that today's cargo cannot read either.
	version, err := semver.StrictNewVersion(strings.Clone(r.text("num")))
	if yanked, _ := strconv.ParseBool(r.text("yanked")); yanked || err != nil {
		return
	}
	crate, release := r.id("crate_id"), newestRelease{r.id("id"), standing{version: version}}
	if best, has := t.newest[crate]; !has || release.compare(best.standing) > 0 {
		t.newest[crate] = release
	}
}

// readDependencies keeps only those of newest releases, a tenth of the rows, if the versions came first.
func (t *dumpTables) readDependencies(file io.Reader) error {
	wanted := make(map[uint32]bool, len(t.newest))
	for _, release := range t.newest {
		wanted[release.id] = true
	}
	return eachRow(file, []string{"version_id", "crate_id"}, func(r *row) {
		if release := r.id("version_id"); len(wanted) == 0 || wanted[release] {
			t.dependencies[release] = append(t.dependencies[release], r.id("crate_id"))
		}
	})
}

func (t *dumpTables) digest() (*digest, error) {
	for _, name := range []string{"crates.csv", "versions.csv", "dependencies.csv"} {
		if !t.seen[name] {
			return nil, fmt.Errorf("it has no %s", name)
		}
	}
	if len(t.downloads) == 0 {
		return nil, errors.New("it has no download counts")
	}
	d := &digest{Date: t.date}
	for id, name := range t.names {
		if !subject.IsCrateName(name) {
			return nil, fmt.Errorf("%.80q is not a crate's name", name)
		}
		crate := dumpCrate{ID: id, Name: name, Downloads: t.downloads[id]}
		if release, has := t.newest[id]; has {
			crate.Version, crate.Dependencies = release.version.Original(), t.dependencies[release.id]
		}
		d.Crates = append(d.Crates, crate)
	}
	slices.SortFunc(d.Crates, func(a, b dumpCrate) int {
		return cmp.Or(cmp.Compare(b.Downloads, a.Downloads), strings.Compare(a.Name, b.Name))
	})
	return d, nil
}

// row reads cells by their column's name, and keeps the first error.
type row struct {
	columns map[string]int
	cells   []string
	err     error
}

func (r *row) text(column string) string {
	if i, has := r.columns[column]; has {
		return r.cells[i]
	}
	return ""
}

func (r *row) number(column string, bits int) uint64 {
	n, err := strconv.ParseUint(r.text(column), 10, bits)
	if err != nil && r.err == nil {
		r.err = fmt.Errorf("%.40q in the column %s is not a number", r.text(column), column)
	}
	return n
}

func (r *row) id(column string) uint32 { return uint32(r.number(column, 32)) }

func eachRow(file io.Reader, required []string, use func(*row)) error {
	// A row holds a whole README. The bound keeps a lost quote from pulling the rest of the table into memory.
	const longestRow = 64 << 20
	budget := &io.LimitedReader{R: file, N: longestRow}
	table := csv.NewReader(budget)
	table.ReuseRecord = true
	header, err := table.Read()
	if err != nil {
		return err
	}
	r := &row{columns: map[string]int{}}
	for i, name := range header {
		r.columns[name] = i
	}
	for _, name := range required {
		if _, has := r.columns[name]; !has {
			return fmt.Errorf("the column %s is missing", name)
		}
	}
	for r.err == nil {
		budget.N = longestRow
		r.cells, err = table.Read()
		switch {
		case budget.N == 0:
			return errors.New("a row is longer than 64 MiB")
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
		use(r)
	}
	return r.err
}
