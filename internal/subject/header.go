package subject

import (
	"regexp"
	"slices"
	"strings"
)

// The usual headings, which are also the keys of a TOML list.
var (
	subjectHeadings = []string{"subject", "url", "repo", "repository", "name", "crate"}
	refHeadings     = []string{"commit", "sha", "rev", "ref", "tag", "branch"}
)

// The headings of each kind of column, as plainHeading spells them. Of several cells of a kind, the one that comes first here counts.
var (
	addressColumns    = strings.Fields("subject url repourl repositoryurl cloneurl htmlurl")
	repositoryColumns = strings.Fields("repo repository reponame repositoryname namewithowner owner/repo owner/name")
	crateColumns      = strings.Fields("crate cratename package packagename")
	// A name may be that of a repository or of a crate, or only a label for people.
	nameColumns    = strings.Fields("fullname name")
	subjectColumns = slices.Concat(addressColumns, repositoryColumns, nameColumns, crateColumns)
	versionColumns = strings.Fields("version crateversion packageversion vers")
	refColumns     = strings.Fields("commit commitsha commithash commitid sha rev revision ref refname tag tagname branch branchname")
	ownerColumns   = strings.Fields("owner ownerlogin ownername repoowner repositoryowner org orgname organization organisation " +
		"namespace user username login account")
)

var (
	headingNoise = regexp.MustCompile(`^git(hub)?|[\s_.-]+`)
	// soundsDecisive matches the headings of columns that seem meant to choose what is built.
	soundsDecisive = regexp.MustCompile(`branch|commit|version|owner|feature|manifest|^target$`)
)

// plainHeading makes "Repo name", "repo_name" and "GitHubRepoName" alike.
func plainHeading(heading string) string { return headingNoise.ReplaceAllString(heading, "") }

// table is what a header says about the rows below it. Each kind has its columns in the order in which they count.
type table struct {
	headerLine                       int
	separator                        byte
	headings, plainHeadings          []string
	subjects, versions, refs, owners []int
}

func tableFromHeader(l line) (table, bool) {
	// The words of a comment after a subject are no headings.
	if entry := withoutTail(l.text); entry != "" && !strings.ContainsAny(entry, separators) {
		l.text = entry
	}
	var best table
	for _, separator := range []byte(separators) {
		cells, err := splitRow(l.text, separator)
		if err != nil || len(cells) <= len(best.headings) {
			continue
		}
		t := table{headerLine: l.number, separator: separator, headings: headingsOf(cells)}
		for _, heading := range t.headings {
			t.plainHeadings = append(t.plainHeadings, plainHeading(heading))
		}
		t.subjects, t.versions = t.columns(subjectColumns), t.columns(versionColumns)
		t.refs, t.owners = t.columns(refColumns), t.columns(ownerColumns)
		if len(t.subjects) > 0 {
			best = t
		}
	}
	return best, best.headings != nil
}

func headingsOf(cells []string) []string {
	headings := make([]string, len(cells))
	for i, cell := range cells {
		headings[i] = strings.ToLower(cleanEntry(cell))
	}
	return headings
}

func (t table) columns(names []string) (found []int) {
	for _, name := range names {
		for column, heading := range t.plainHeadings {
			if heading == name {
				found = append(found, column)
			}
		}
	}
	return found
}

func (t table) is(column int, names []string) bool {
	return slices.Contains(names, t.plainHeadings[column])
}

// used lists the columns that are read.
func (t table) used() []int { return slices.Concat(t.subjects, t.versions, t.refs, t.owners) }

// findTable looks for a header among the first lines. Without one, the list is plain text.
func (r *listReader) findTable(lines []line) (table, bool) {
	lines = slices.DeleteFunc(slices.Clone(lines), func(l line) bool {
		return len(l.text) > r.options.MaxLine || isEmptyRow(l.text) || startsWithHash(l.text) && !startsWithNumberColumn(l.text)
	})
	namedTable := r.extension == ".csv" || r.extension == ".tsv"
	wordAbove := false
	for i, l := range lines {
		t, isHeader := tableFromHeader(l)
		if isHeader && len(t.headings) > 1 {
			return t, true
		}
		// A lone heading could also be a crate, and url is a popular one.
		if isHeader && (namedTable || !wordAbove) {
			repositoryBelow := i+1 < len(lines) && strings.ContainsAny(cleanEntry(lines[i+1].text), "/:")
			likelyCrate := t.headings[0] == "url" || IsCrateName(t.headings[0]) && !slices.Contains(subjectHeadings, t.headings[0])
			if !likelyCrate || repositoryBelow || namedTable && !wordAbove {
				if !namedTable {
					r.warn(l.number, "took %q for a heading; write %[1]s@VERSION for the crate", t.headings[0])
				}
				return t, true
			}
		}
		// One word may be a title. Anything else that reads as a subject shows that the list has begun.
		if entry := cleanEntry(l.text); IsCrateName(entry) {
			if wordAbove && !namedTable {
				break
			}
			wordAbove = true
		} else if _, err := r.parser.parse(entry); err == nil {
			break
		}
	}
	return table{}, false
}

// startsWithNumberColumn tells the header "#,name" from a comment.
func startsWithNumberColumn(text string) bool {
	rest, has := strings.CutPrefix(strings.ReplaceAll(trimBlank(text), `"`, ""), "#")
	return has && strings.IndexAny(rest, separators) == 0
}

// warnOfColumns names those that the user may expect to count, and that do not.
func (r *listReader) warnOfColumns(t table) {
	for _, other := range t.subjects[1:] {
		r.warn(t.headerLine, "subjects come from the column %q, not from %q; rename one to \"subject\" to choose",
			t.headings[t.subjects[0]], t.headings[other])
	}
	used := t.used()
	for column, heading := range t.plainHeadings {
		if soundsDecisive.MatchString(heading) && !slices.Contains(used, column) {
			r.warn(t.headerLine, "ignored the column %s; a table gives a subject's owner, version and ref, and a TOML list also its options",
				quote(t.headings[column]))
		}
	}
}
