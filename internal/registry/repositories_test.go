package registry

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"cratequake/internal/fault"
)

func serveFiles(t *testing.T, files map[string]string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, files[r.URL.Path])
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestSelectionsOfGitHubRepositories(t *testing.T) {
	const header = "id,name,has_cargo_toml,has_cargo_lock\n"
	lists := serveFiles(t, map[string]string{
		"/github.csv": header + "a,o/app,true,true\nb,o/lib,true,false\nc,o/docs,false,false\nd,o/a/b,true,true\ne,reg/tool,true,true\n",
		"/cut.csv":    header + "a,o/app,true,true\nb,o/l", "/other.csv": "name\no/app\n", "/none.csv": header,
	})
	server := ecosystem(t)
	c, options := newClient(t, server.CargoHome()), SelectOptions{Repositories: lists + "/github.csv"}
	words := func(text string) []string {
		t.Helper()
		got, err := selectNames(t, c, text, options)
		if err != nil {
			t.Fatal(err)
		}
		return slices.Sorted(strings.FieldsSeq(got))
	}
	repositories := []string{"o/app", "reg/tool"}
	if all, one := words("github"), words("github-1"); !slices.Equal(all, repositories) || len(one) != 1 || !slices.Contains(all, one[0]) {
		t.Errorf("got %q, and of those %q", all, one)
	}
	if asked := server.Requests(); len(asked) > 0 {
		t.Errorf("the registry was asked for %q", asked)
	}
	both := slices.Sorted(slices.Values(append(words("full"), repositories...)))
	if all, five := words("full+github"), words("random-5+github"); !slices.Equal(all, both) || len(five) != 5 {
		t.Errorf("got %q, and of those %q", all, five)
	}
	for name, want := range map[string]string{
		"/cut.csv": "damaged", "/other.csv": "--list", "/none.csv": "no repository", "/empty": "columns",
	} {
		_, err := selectNames(t, c, "github", SelectOptions{Repositories: lists + name})
		if !fault.IsInput(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	for _, text := range []string{"github-0", "top-5+github", "github+github", " https://host.invalid/list"} {
		if _, err := ParseSelection(text); !fault.IsInput(err) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestURLAsASelectionWithSeveralNamesOnALine(t *testing.T) {
	lists := serveFiles(t, map[string]string{
		"/list": "serde  o/app time@0.3.34 # three\nrand\n", "/version": "serde 1.0\n", "/folder": "serde ./app\n",
	})
	c := newClient(t, ecosystem(t).CargoHome())
	var warnings []string
	var options SelectOptions
	options.List.Warn = func(text string) { warnings = append(warnings, text) }
	if got, err := selectNames(t, c, lists+"/list", options); got != "serde o/app time@0.3.34 rand" || len(warnings) != 1 {
		t.Errorf("got %q, %v, with the warnings %q", got, err, warnings)
	}
	for _, name := range []string{"/version", "/folder"} {
		if _, err := selectNames(t, c, lists+name, options); !fault.IsInput(err) || !strings.Contains(err.Error(), "line 1") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
