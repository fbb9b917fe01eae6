package subject

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"cratequake/internal/fault"
	"cratequake/internal/text/decode"
)

// RustRepos is where rust-lang/rust-repos publishes its list of GitHub's Rust repositories.
const RustRepos = "https://raw.githubusercontent.com/rust-lang/rust-repos/HEAD/data/github.csv"

// ReadRustRepos reads that list, from a file or a URL. As crater does, it takes the repositories that have both a Cargo.toml
// and a Cargo.lock, and passes over a name that it cannot use.
func ReadRustRepos(ctx context.Context, source string, notice func(string)) (repositories []Subject, err error) {
	err = withList(ctx, source, strings.NewReader(""), func(in *input) error {
		// The reader holds a row whole, however long it is.
		const longestRow = 1 << 20
		limited := &io.LimitedReader{R: decode.Reader(in.body), N: longestRow}
		rows := csv.NewReader(limited)
		rows.ReuseRecord = true
		header, err := rows.Read()
		name := slices.Index(header, "name")
		manifest, lockfile := slices.Index(header, "has_cargo_toml"), slices.Index(header, "has_cargo_lock")
		if err == nil && min(name, manifest, lockfile) < 0 || errors.Is(err, io.EOF) {
			return fault.Input("%s lacks the columns of rust-repos' github.csv; give any other list with --list", in.name)
		}
		unusable := 0
		for err == nil && limited.N > 0 {
			var row []string
			limited.N = longestRow
			if row, err = rows.Read(); err != nil || row[manifest] != "true" || row[lockfile] != "true" {
				continue
			}
			owner, repo, _ := strings.Cut(row[name], "/")
			if s, err := gitHubRepository(owner, repo, ""); err == nil {
				repositories = append(repositories, s)
			} else {
				unusable++
			}
		}
		switch {
		case limited.N == 0:
			return fault.Input("%s is damaged (a row is longer than 1 MiB); download it again, and name it with --repos", in.name)
		case errors.As(err, new(*csv.ParseError)):
			return fault.Input("%s is damaged (%w); download it again, and name it with --repos", in.name, err)
		case !errors.Is(err, io.EOF):
			return in.readFailure(err)
		case len(repositories) == 0:
			return fault.Input("%s has no repository with a Cargo.toml and a Cargo.lock; give it with --list to take every row", in.name)
		case unusable > 0:
			notice(fmt.Sprintf("left out %d names in %s that are not OWNER/REPO", unusable, in.name))
		}
		notice(fmt.Sprintf("using %s, with %d repositories that have a Cargo.toml and a Cargo.lock", in.name, len(repositories)))
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("the GitHub repositories, which --repos can name: %w", err)
	}
	return repositories, nil
}
