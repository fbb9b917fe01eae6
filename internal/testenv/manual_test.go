package testenv

import (
	"go/scanner"
	"go/token"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

var (
	repository = os.DirFS("../..")
	codeBlock  = regexp.MustCompile("(?ms)^ *```.*?^ *```$")
	codeSpan   = regexp.MustCompile("`([^`\n]+)`")
	link       = regexp.MustCompile(`\]\(([^)]+)\)`)
	heading    = regexp.MustCompile(`(?m)^#+ (.+)$`)
	notInSlug  = regexp.MustCompile(`[^\pL\pN _-]`)
)

func readText(t *testing.T, name string) string {
	t.Helper()
	data, err := fs.ReadFile(repository, name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// filesEndingIn leaves out test data, hidden folders and what make writes.
func filesEndingIn(t *testing.T, suffix string) (names []string) {
	t.Helper()
	err := fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if entry.IsDir() && (entry.Name() == "testdata" || name[0] == '.' || name == "bin" || name == "dist") {
			return fs.SkipDir
		}
		if strings.HasSuffix(name, suffix) {
			names = append(names, name)
		}
		return nil
	})
	if err != nil || len(names) == 0 {
		t.Fatalf("found %d %s files: %v", len(names), suffix, err)
	}
	return names
}

// anchors returns the names that GitHub gives to a page's headings.
func anchors(page string) (names []string) {
	for _, match := range heading.FindAllStringSubmatch(codeBlock.ReplaceAllString(page, ""), -1) {
		name := notInSlug.ReplaceAllString(strings.ToLower(match[1]), "")
		names = append(names, strings.ReplaceAll(name, " ", "-"))
	}
	return names
}

func wantTarget(t *testing.T, from, file, anchor string) {
	t.Helper()
	if _, err := fs.Stat(repository, file); err != nil {
		t.Errorf("%s refers to %s, which does not exist", from, file)
		return
	}
	if anchor != "" && !slices.Contains(anchors(readText(t, file)), anchor) {
		t.Errorf("%s refers to %s#%s, and that page has no such heading", from, file, anchor)
	}
}

func TestEveryLinkInTheManualResolves(t *testing.T) {
	for _, page := range filesEndingIn(t, ".md") {
		prose := codeBlock.ReplaceAllString(readText(t, page), "")
		for _, match := range link.FindAllStringSubmatch(prose, -1) {
			file, anchor, _ := strings.Cut(match[1], "#")
			switch {
			case strings.Contains(file, "://"):
			case file == "":
				wantTarget(t, page, page, anchor)
			default:
				wantTarget(t, page, path.Join(path.Dir(page), file), anchor)
			}
		}
	}
}

func TestEveryPageThatTheCodeNamesExists(t *testing.T) {
	mention := regexp.MustCompile(`\b(docs/[a-z-]+\.md)(?:#([a-z0-9-]+))?`)
	for _, name := range filesEndingIn(t, ".go") {
		if strings.HasSuffix(name, "_test.go") {
			continue
		}
		for _, match := range mention.FindAllStringSubmatch(readText(t, name), -1) {
			wantTarget(t, name, match[1], match[2])
		}
	}
}

func TestTheReadmeLinksToEveryPage(t *testing.T) {
	readme := readText(t, "README.md")
	for _, page := range filesEndingIn(t, ".md") {
		if path.Dir(page) == "docs" && !strings.Contains(readme, "]("+page+")") {
			t.Errorf("README.md has no link to %s", page)
		}
	}
}

// productStrings returns the string literals in the code that is not a test.
func productStrings(t *testing.T) (literals []string) {
	t.Helper()
	for _, name := range filesEndingIn(t, ".go") {
		if strings.HasSuffix(name, "_test.go") {
			continue
		}
		source := readText(t, name)
		var tokens scanner.Scanner
		tokens.Init(token.NewFileSet().AddFile(name, -1, len(source)), []byte(source), nil, 0)
		for _, kind, text := tokens.Scan(); kind != token.EOF; _, kind, text = tokens.Scan() {
			if literal, err := strconv.Unquote(text); kind == token.STRING && err == nil {
				literals = append(literals, literal)
			}
		}
	}
	return literals
}

// A message is a code span in the first cell of a table row. Its parts between "…" must occur in one string literal, in that order.
func TestTroubleshootingQuotesRealMessages(t *testing.T) {
	literals := productStrings(t)
	cells := regexp.MustCompile("(?m)^\\| (`[^|]+)").FindAllString(readText(t, "docs/troubleshooting.md"), -1)
	if len(cells) == 0 {
		t.Fatal("the page quotes no message")
	}
	for _, match := range codeSpan.FindAllStringSubmatch(strings.Join(cells, "\n"), -1) {
		pattern := regexp.QuoteMeta(strings.Trim(match[1], "… "))
		message := regexp.MustCompile(strings.ReplaceAll(pattern, "…", ".*"))
		if !slices.ContainsFunc(literals, message.MatchString) {
			t.Errorf("docs/troubleshooting.md quotes %q, which is not in the source", match[1])
		}
	}
}
