package registry

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"cratequake/internal/fault"
	"cratequake/internal/registry/registrytest"
)

func selectNames(tb testing.TB, c *Client, text string, options SelectOptions) (string, error) {
	selection, err := ParseSelection(text)
	if err != nil {
		return "", err
	}
	subjects, err := c.Select(tb.Context(), selection, options)
	if err != nil {
		return "", err
	}
	var names []string
	for _, s := range subjects {
		names = append(names, s.String())
	}
	return strings.Join(names, " "), nil
}

func ecosystem(t *testing.T) *registrytest.Registry {
	server := registrytest.New(t)
	server.PublishLibrary("my_lib", "1.0.0", "")
	server.PublishLibrary("user", "0.10.0", "", `alias = { package = "my_lib", version = "1" }`)
	server.PublishLibrary("user", "0.9.0", "")
	server.PublishLibrary("user", "1.0.0-rc.1", "")
	server.PublishLibrary("left", "1.0.0", "", `my_lib = "1"`)
	server.PublishLibrary("left", "2.0.0", "")
	server.PublishLibrary("tester", "1.0.0", "", "[dev-dependencies]", `my_lib = "1"`)
	server.PublishLibrary("yanked", "1.0.0", "", `my_lib = "1"`)
	server.Yank("yanked", "1.0.0")
	for name, count := range map[string]int{"yanked": 9000, "left": 100, "my_lib": 20, "user": 3} {
		server.SetDownloads(name, count)
	}
	return server
}

func TestSelections(t *testing.T) {
	server := ecosystem(t)
	c := newClient(t, server.CargoHome())
	const all = "left@2.0.0 my_lib@1.0.0 user@0.10.0 tester@1.0.0"
	for _, dump := range []string{"", server.DumpURL(), server.DumpFile()} {
		for text, want := range map[string]string{
			"top-2": "left@2.0.0 my_lib@1.0.0", "top-99": all, "full": all, "dependents:My-Lib": "user@0.10.0 tester@1.0.0",
		} {
			var notices string
			got, err := selectNames(t, c, text, SelectOptions{Dump: dump, Notice: func(text string) { notices += text }})
			if got != want || !strings.Contains(notices, registrytest.DumpDate) {
				t.Errorf("%s from %q: %q, %v, with the notices %q", text, dump, got, err, notices)
			}
		}
	}
	if got, want := server.Requests(), []string{"/index/config.json", "/db-dump.tar.gz", "/db-dump.tar.gz"}; !slices.Equal(got, want) {
		t.Errorf("asked for %q", got)
	}
	if got, err := selectNames(t, c, "list:a[features=x,y], b@1.0.0,o/r,", SelectOptions{}); got != "a[features=x,y] b@1.0.0 o/r" {
		t.Errorf("list: %q, %v", got, err)
	}
	if got, err := ParseSelection("retry:pr-1"); got.Kind != Retry || got.Name != "pr-1" {
		t.Errorf("retry: %+v, %v", got, err)
	}
	for _, text := range []string{"", "top", "top-0", "random-x", "list:", "list:a b", "retry:", "dependents:a@1.0.0", "dependents:gone", "dependents:left"} {
		if _, err := selectNames(t, c, text, SelectOptions{}); !fault.IsInput(err) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestRandomFollowsItsSeed(t *testing.T) {
	server := registrytest.New(t)
	for i := range 50 {
		server.PublishLibrary(fmt.Sprint("crate", i), "1.0.0", "")
	}
	c := newClient(t, server.CargoHome())
	pick := func(seed uint64) string {
		names, err := selectNames(t, c, "random-5", SelectOptions{Dump: server.DumpFile(), Seed: seed})
		if err != nil || strings.Count(names, "@") != 5 {
			t.Fatal(names, err)
		}
		return names
	}
	first := pick(1)
	server.SetDownloads("crate7", 1000)
	if pick(1) != first || pick(2) == first {
		t.Errorf("seed 1 gave %s, then %s; seed 2 gave %s", first, pick(1), pick(2))
	}
}

func TestOldDigestsAreRefreshed(t *testing.T) {
	server := ecosystem(t)
	c := newClient(t, server.CargoHome())
	file := server.DumpFile()
	wantTop := func(want string) {
		t.Helper()
		for _, dump := range []string{server.DumpURL(), file} {
			if got, err := selectNames(t, c, "top-1", SelectOptions{Dump: dump}); got != want {
				t.Fatalf("from %s: %q, %v", dump, got, err)
			}
		}
		aged := c.cachedDigest(server.DumpURL())
		aged.Fetched = time.Now().Add(-25 * time.Hour)
		if err := c.storeDigest(server.DumpURL(), aged); err != nil {
			t.Fatal(err)
		}
	}
	wantTop("left@2.0.0")
	server.PublishLibrary("left", "3.0.0", "")
	if err := os.Rename(server.DumpFile(), file); err != nil {
		t.Fatal(err)
	}
	wantTop("left@3.0.0")
	server.Close()
	wantTop("left@3.0.0")
}

func TestDumpLayouts(t *testing.T) {
	c := newClient(t, t.TempDir())
	tables := map[string]string{
		"crates.csv":       "name,downloads,id\na,1,7\nb,2,8\n",
		"versions.csv":     "yanked,num,id,crate_id\nf,1.0.0,1,7\nf,1.0.0,2,8\nf,2.0.0-001,3,8\n",
		"dependencies.csv": "version_id,crate_id\n",
	}
	whole := registrytest.WriteDump(t, tables)
	if got, err := selectNames(t, c, "full", SelectOptions{Dump: whole}); got != "b@1.0.0 a@1.0.0" {
		t.Errorf("downloads in crates.csv: %q, %v", got, err)
	}
	info, _ := os.Stat(whole)
	if err := os.Truncate(whole, info.Size()-4); err != nil {
		t.Fatal(err)
	}
	tables["versions.csv"] = "id,crate_id,num\n"
	for dump, want := range map[string]string{
		whole: "unexpected EOF", whole + ".gone": "cannot read",
		registrytest.WriteDump(t, tables): "column yanked is missing", registrytest.WriteDump(t, nil): "no crates.csv",
	} {
		if _, err := selectNames(t, c, "full", SelectOptions{Dump: dump}); !fault.IsInput(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// BenchmarkReadDump reads a generated dump of 50,000 crates, 500,000 releases and 5 million dependencies.
func BenchmarkReadDump(b *testing.B) {
	const crates, releases, dependencies = 50_000, 500_000, 5_000_000
	table := func(header string, rows int, row func(text []byte, i int) []byte) string {
		text := []byte(header)
		for i := range rows {
			text = row(text, i)
		}
		return string(text)
	}
	dump, err := os.ReadFile(registrytest.WriteDump(b, map[string]string{
		"crates.csv": table("id,name,downloads\n", crates, func(text []byte, i int) []byte {
			return fmt.Appendf(text, "%d,crate%[1]d,%[1]d\n", i)
		}),
		"versions.csv": table("id,crate_id,num,yanked\n", releases, func(text []byte, i int) []byte {
			return fmt.Appendf(text, "%d,%d,1.%d.0,f\n", i, i%crates, i/crates)
		}),
		"dependencies.csv": table("version_id,crate_id,req\n", dependencies, func(text []byte, i int) []byte {
			return fmt.Appendf(text, "%d,%d,^1\n", i/10, i%97)
		}),
	}))
	if err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		if d, err := readDump(bytes.NewReader(dump)); err != nil || len(d.Crates) != crates {
			b.Fatal(err)
		}
	}
}
