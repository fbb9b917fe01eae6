package registry

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"cratequake/internal/fault"
	"cratequake/internal/subject"
)

// SelectionKind is a way to choose subjects.
type SelectionKind string

// The kinds of selection.
const (
	Top        SelectionKind = "top"
	Random     SelectionKind = "random"
	Full       SelectionKind = "full"
	List       SelectionKind = "list"
	Dependents SelectionKind = "dependents"
	Retry      SelectionKind = "retry"
	Address    SelectionKind = "address"
)

// Selection is a parsed --crates value.
type Selection struct {
	Kind SelectionKind
	// Count is the N of Top and Random.
	Count int
	// Name is the crate of Dependents, the experiment of Retry, or the URL of the list of Address.
	Name string
	// Repositories adds GitHub's to what Full and Random choose from, and NoCrates takes the registry's crates away.
	Repositories, NoCrates bool
	// Subjects are those of List.
	Subjects []subject.Subject
}

// SelectOptions say where selections get their facts.
type SelectOptions struct {
	// Dump is the database dump's path or URL. By default it comes from the registry's download server.
	Dump string
	// Repositories is the path or URL of rust-repos' github.csv. By default it comes from that project.
	Repositories string
	// List is for the list of Address.
	List subject.ListOptions
	// Seed decides which subjects Random picks.
	Seed uint64
	// Notice, if set, is told the dump's date and anything unexpected.
	Notice func(string)
}

// SelectionForms lists what ParseSelection reads.
const SelectionForms = "top-N, random-N, full, github, github-N, full+github, random-N+github, " +
	"list:a,b, dependents:CRATE, retry:NAME or a URL"

// ParseSelection reads one of SelectionForms.
func ParseSelection(text string) (Selection, error) {
	// No space may come first, so that a caller that vets addresses by their start misses none.
	if strings.HasPrefix(text, "https://") || strings.HasPrefix(text, "http://") {
		return Selection{Kind: Address, Name: strings.TrimSpace(text)}, nil
	}
	text = strings.TrimSpace(text)
	if crates, both := strings.CutSuffix(text, "+github"); both && (crates == "full" || strings.HasPrefix(crates, "random-")) {
		selection, err := ParseSelection(crates)
		selection.Repositories = true
		return selection, err
	}
	switch text {
	case "full":
		return Selection{Kind: Full}, nil
	case "github":
		return Selection{Kind: Full, Repositories: true, NoCrates: true}, nil
	case "small-random": // Crater's name.
		return Selection{Kind: Random, Count: 20}, nil
	}
	if word, number, _ := strings.Cut(text, "-"); SelectionKind(word) == Top || SelectionKind(word) == Random || word == "github" {
		count, err := strconv.Atoi(number)
		if err != nil || count < 1 {
			return Selection{}, fault.Input("the selection %q needs a number above zero, as in %s-100", text, word)
		}
		if word == "github" {
			return Selection{Kind: Random, Count: count, Repositories: true, NoCrates: true}, nil
		}
		return Selection{Kind: SelectionKind(word), Count: count}, nil
	}
	word, rest, _ := strings.Cut(text, ":")
	switch kind, rest := SelectionKind(word), strings.TrimSpace(rest); kind {
	case List:
		return parseList(rest)
	case Dependents:
		if !subject.IsCrateName(rest) {
			return Selection{}, fault.Input("the selection %q needs a crate's name without a version, as in dependents:serde", text)
		}
		return Selection{Kind: kind, Name: rest}, nil
	case Retry:
		if rest == "" {
			return Selection{}, fault.Input("the selection %q needs an experiment's name, as in retry:pr-129249", text)
		}
		return Selection{Kind: kind, Name: rest}, nil
	default:
		return Selection{}, fault.Input("%q is not a selection; use %s", text, SelectionForms)
	}
}

func parseList(text string) (Selection, error) {
	selection := Selection{Kind: List}
	inOptions := false
	items := strings.FieldsFunc(text, func(r rune) bool {
		inOptions = r == '[' || inOptions && r != ']'
		return r == ',' && !inOptions
	})
	for _, item := range items {
		if item = strings.TrimSpace(item); item == "" {
			continue
		}
		// Here a bare name is a crate, even beside a folder of that name.
		s, err := subject.ParseCrate(item)
		if err != nil {
			s, err = subject.Parse(item, "")
		}
		if err != nil {
			return Selection{}, err
		}
		selection.Subjects = append(selection.Subjects, s)
	}
	if len(selection.Subjects) == 0 {
		return Selection{}, fault.Input("the selection list: names nothing; write it as list:serde,time@0.3.34")
	}
	return selection, nil
}

// Select lists a selection's subjects. Crates from the dump are pinned to their newest release in it,
// and those whose every release is yanked are left out. Retry is the caller's to serve, from its stored experiments.
func (c *Client) Select(ctx context.Context, selection Selection, options SelectOptions) ([]subject.Subject, error) {
	switch selection.Kind {
	case List:
		return selection.Subjects, nil
	case Address:
		return readList(ctx, selection.Name, options.List)
	case Top, Random, Full, Dependents:
	default:
		return nil, fmt.Errorf("the registry does not support a selection of the kind %q", selection.Kind)
	}
	if options.Notice == nil {
		options.Notice = func(string) {}
	}
	var subjects []subject.Subject
	var err error
	if !selection.NoCrates {
		if subjects, err = c.selectCrates(ctx, selection, options); err != nil {
			return nil, err
		}
	}
	if selection.Repositories {
		repositories, err := subject.ReadRustRepos(ctx, cmp.Or(options.Repositories, subject.RustRepos), options.Notice)
		if err != nil {
			return nil, err
		}
		subjects = append(subjects, repositories...)
	}
	if selection.Kind == Random {
		shuffle(subjects, options.Seed)
	}
	if selection.Count > len(subjects) {
		options.Notice(fmt.Sprintf("there are only %d to choose from; taking them all", len(subjects)))
	} else if selection.Count > 0 {
		subjects = subjects[:selection.Count]
	}
	return subjects, nil
}

func readList(ctx context.Context, address string, options subject.ListOptions) (subjects []subject.Subject, _ error) {
	for listed, err := range subject.ReadList(ctx, address, nil, options) {
		if err != nil {
			return nil, err
		}
		subjects = append(subjects, listed)
	}
	return subjects, nil
}

// selectCrates lists the crates that a selection chooses from, the most downloaded first.
func (c *Client) selectCrates(ctx context.Context, selection Selection, options SelectOptions) (subjects []subject.Subject, _ error) {
	digest, err := c.loadDigest(ctx, options)
	if err != nil {
		return nil, err
	}
	options.Notice(fmt.Sprintf("using the registry's database dump of %s, with %d crates", digest.Date, len(digest.Crates)))
	crates := digest.Crates
	if selection.Kind == Dependents {
		if crates, err = digest.dependents(selection.Name); err != nil {
			return nil, err
		}
	}
	for _, crate := range crates {
		if crate.Version != "" {
			subjects = append(subjects,
				subject.Subject{Kind: subject.Crate, Name: crate.Name, Version: crate.Version, Downloads: int64(crate.Downloads)})
		}
	}
	return subjects, nil
}

// CountDownloads gives the crates of a list their counts from a dump.
func (c *Client) CountDownloads(
	ctx context.Context, list iter.Seq2[subject.Subject, error], options SelectOptions,
) (iter.Seq2[subject.Subject, error], error) {
	if options.Notice == nil {
		options.Notice = func(string) {}
	}
	digest, err := c.loadDigest(ctx, options)
	if err != nil {
		return nil, err
	}
	counts := make(map[string]int64, len(digest.Crates))
	for _, crate := range digest.Crates {
		counts[subject.FoldCrateName(crate.Name)] = int64(crate.Downloads)
	}
	return func(yield func(subject.Subject, error) bool) {
		for listed, err := range list {
			if listed.Kind == subject.Crate {
				listed.Downloads = counts[subject.FoldCrateName(listed.Name)]
			}
			if !yield(listed, err) {
				return
			}
		}
	}, nil
}

func (d *digest) dependents(name string) ([]dumpCrate, error) {
	folded := subject.FoldCrateName(name)
	i := slices.IndexFunc(d.Crates, func(crate dumpCrate) bool { return subject.FoldCrateName(crate.Name) == folded })
	if i < 0 {
		return nil, fault.Input("the dump of %s has no crate %s; check its spelling, or pass a newer --dump", d.Date, name)
	}
	var found []dumpCrate
	for _, crate := range d.Crates {
		if crate.ID != d.Crates[i].ID && slices.Contains(crate.Dependencies, d.Crates[i].ID) {
			found = append(found, crate)
		}
	}
	if len(found) == 0 {
		return nil, fault.Input("in the dump of %s no crate's newest release depends on %s; name its users with --list", d.Date, name)
	}
	return found, nil
}

// shuffle orders by a hash of the seed and the name, so that a seed picks nearly the same subjects from a later dump or list.
func shuffle(subjects []subject.Subject, seed uint64) {
	type drawn struct {
		lot   uint64
		index int
	}
	order := make([]drawn, len(subjects))
	for i, s := range subjects {
		sum := sha256.Sum256(append(binary.BigEndian.AppendUint64(nil, seed), cmp.Or(s.Name, s.URL)...))
		order[i] = drawn{binary.BigEndian.Uint64(sum[:]), i}
	}
	slices.SortFunc(order, func(a, b drawn) int { return cmp.Compare(a.lot, b.lot) })
	before := slices.Clone(subjects)
	for i, d := range order {
		subjects[i] = before[d.index]
	}
}
