package registrytest

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strconv"
	"testing"

	"cratequake/internal/testenv"
)

// DumpDate is the day on which every dump of a test registry claims to have been made.
const DumpDate = "2025-03-04"

// The real dump lies here too, on the server that the downloads come from.
const dumpPath = "/db-dump.tar.gz"

// SetDownloads sets the count that the dump gives for a crate. It is 0 otherwise.
func (r *Registry) SetDownloads(name string, count int) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.downloads[name] = count
}

// DumpURL is where the server offers a database dump of all that is published at the time of the request.
func (r *Registry) DumpURL() string { return r.URL + dumpPath }

// DumpFile writes a database dump of all that is published now, and returns its path.
func (r *Registry) DumpFile() string {
	return WriteDump(r.tb, r.dumpTables())
}

// WriteDump packs CSV texts, by names such as "crates.csv", in the layout of a dump, and returns its path.
func WriteDump(tb testing.TB, tables map[string]string) string {
	dir := tb.TempDir()
	testenv.WriteFiles(tb, dir, map[string]string{dumpPath: string(packDump(tables))})
	return filepath.Join(dir, dumpPath)
}

func packDump(tables map[string]string) []byte {
	files := map[string]string{"metadata.json": `{"timestamp": "` + DumpDate + `T02:00:19.123456Z"}`}
	for name, text := range tables {
		files["data/"+name] = text
	}
	return tarball(DumpDate+"-020019", files, nil)
}

func (r *Registry) dumpTables() map[string]string {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	tables := map[string]string{
		"crates.csv":          "description,id,name\n",
		"crate_downloads.csv": "crate_id,downloads\n",
		"versions.csv":        "checksum,crate_id,id,num,yanked\n",
		"dependencies.csv":    "crate_id,kind,req,version_id\n",
	}
	ids := map[string]int{}
	for _, release := range r.releases {
		if ids[release.Name] == 0 {
			id := len(ids) + 1
			ids[release.Name] = id
			tables["crates.csv"] += fmt.Sprintf("\"Two lines,\nwith \"\"quotes\"\"\",%d,%s\n", id, release.Name)
			tables["crate_downloads.csv"] += fmt.Sprintf("%d,%d\n", id, r.downloads[release.Name])
		}
	}
	kinds := map[string]int{"normal": 0, "build": 1, "dev": 2}
	for i, release := range r.releases {
		tables["versions.csv"] += fmt.Sprintf("%s,%d,%d,%s,%.1s\n",
			release.Checksum, ids[release.Name], i+1, release.Version, strconv.FormatBool(release.Yanked))
		for _, d := range release.Deps {
			tables["dependencies.csv"] += fmt.Sprintf("%d,%d,%q,%d\n", ids[cmp.Or(d.Package, d.Name)], kinds[d.Kind], d.Requirement, i+1)
		}
	}
	return tables
}
