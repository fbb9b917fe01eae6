package planner

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"cratequake/gitrepo"
	"cratequake/internal/cache/diskbudget"
	"cratequake/internal/registry"
	"cratequake/internal/registry/cargoconfig"
	"cratequake/internal/registry/registrytest"
	"cratequake/internal/subject"
	"cratequake/internal/testenv"
	"cratequake/results"
)

// sets makes one subject of each word, and one package of each letter. A dash is a subject of which nothing is known.
func sets(text string) (subjects [][]string) {
	for word := range strings.FieldsSeq(text) {
		subjects = append(subjects, strings.Split(strings.Trim(word, "-"), ""))
	}
	return subjects
}

func TestOrderAndDealing(t *testing.T) {
	for list, want := range map[string]struct{ order, dealt []int }{
		"- - -":            {[]int{0, 1, 2}, []int{0, 1, 0}},
		"a b c":            {[]int{0, 1, 2}, []int{0, 0, 1}},
		"xa xb xa xb":      {[]int{0, 2, 1, 3}, []int{0, 1, 0, 1}},
		"ac bd - ae bd ac": {[]int{2, 0, 5, 3, 1, 4}, []int{0, 1, 0, 1, 1, 0}},
	} {
		if order, dealt := Order(sets(list)), Deal(sets(list), 2); !slices.Equal(order, want.order) || !slices.Equal(dealt, want.dealt) {
			t.Errorf("%s: got the order %v and the shards %v", list, order, dealt)
		}
	}
}

func TestUsesNameTheNextSubjectAndNoneAfterTheLast(t *testing.T) {
	want := []diskbudget.Uses{
		{Position: 10, Next: map[string]int{"a": 12, "b": 11}}, {Position: 11, Next: map[string]int{}}, {Position: 12, Next: map[string]int{}},
	}
	if diff := cmp.Diff(want, Uses(sets("aabc b a"), 10)); diff != "" {
		t.Error(diff)
	}
}

func TestSurveyReadsLockfilesOfEveryKindOfSubject(t *testing.T) {
	files := func(locked string) map[string]string {
		return map[string]string{
			"Cargo.toml": "[package]\nname = \"demo\"\nversion = \"1.0.0\"\n", "src/lib.rs": "",
			"Cargo.lock": fmt.Sprintf("[[package]]\nname = \"demo\"\n[[package]]\nname = %q\nversion = \"2.0.0\"\nsource = \"registry+x\"\n", locked),
		}
	}
	folder, repository, crates := t.TempDir(), t.TempDir(), registrytest.New(t)
	testenv.WriteFiles(t, folder, files("in-folder"))
	testenv.WriteFiles(t, repository, files("in-repository"))
	crates.Publish(files("in-crate"))
	commit := exec.Command("sh", "-c", "git init -q && git add -A && git -c user.name=test -c user.email=test@example.org commit -qm first")
	commit.Dir = repository
	config, err := cargoconfig.LoadEnv([]string{"CARGO_HOME=" + crates.CargoHome()})
	if output, gitErr := commit.CombinedOutput(); err != nil || gitErr != nil {
		t.Fatal(err, gitErr, string(output))
	}
	var entries []results.Entry
	for _, listed := range []subject.Subject{
		{Kind: subject.Folder, Path: folder}, {Kind: subject.Repository, URL: "file://" + repository},
		{Kind: subject.Crate, Name: "demo", Version: "1.0.0"}, {Kind: subject.Crate, Name: "demo"}, {Kind: subject.Crate, Name: "gone", Version: "1.0.0"},
	} {
		spec, _ := json.Marshal(listed)
		entries = append(entries, results.Entry{Spec: spec})
	}
	client := registry.New(config, t.TempDir())
	download := func() (*registry.Client, error) { return client, nil }
	for want, survey := range map[string]Survey{
		"[[in-folder 2.0.0] [] [] [] []]":                                                {},
		"[[in-folder 2.0.0] [] [in-crate 2.0.0] [] []]":                                  {Crates: download, Exact: true},
		"[[in-folder 2.0.0] [in-repository 2.0.0] [in-crate 2.0.0] [in-crate 2.0.0] []]": {Crates: download, Mirrors: &gitrepo.Mirrors{Dir: t.TempDir()}},
	} {
		if got, err := survey.Packages(t.Context(), entries); err != nil || fmt.Sprint(got) != want {
			t.Errorf("got %v, %v; want %s", got, err, want)
		}
	}
}
