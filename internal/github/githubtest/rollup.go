package githubtest

import (
	"fmt"
	"net/http"
	"strings"
)

// AddRollup makes merge, on top of parent, the rollup with that number in rust-lang/rust. Bors reports a build of each member
// but the unbuilt one. A member's merge is RollupMerge of its number, and its build UnrolledBuild.
func (s *Server) AddRollup(number int, parent, merge string, unbuilt int, members ...int) {
	messages := map[string]string{
		merge: fmt.Sprintf("Auto merge of #%d - bob:rollup-x, r=bob\n\nRollup of %d pull requests", number, len(members)),
	}
	var rows strings.Builder
	tip := parent
	for _, member := range members {
		s.AddCommit(RollupMerge(member), tip, SHA(fmt.Sprint("head of ", member)))
		tip = RollupMerge(member)
		messages[tip] = fmt.Sprintf("Rollup merge of #%d - ann:topic, r=bob\n\nA title", member)
		cell := fmt.Sprintf("`%s`<br>([link](https://github.com/rust-lang/rust/commit/%[1]s))", UnrolledBuild(member))
		if member == unbuilt {
			cell = ":x: build failed :x:"
		}
		fmt.Fprintf(&rows, "|#%d|A title with \\|`%s` in it|%s|\n", member, SHA("title"), cell)
	}
	s.AddCommit(merge, parent, tip)
	pr := fmt.Sprint("rust-lang/rust#", number)
	s.SetHead(pr, tip)
	s.AddComment(pr, "rust-bors[bot]", fmt.Sprintf(":pushpin: Perf builds for each rolled up PR:\n\n| PR# | Message | Perf Build Sha |\n"+
		"|----|----|:-----:|\n%s\n*parent commit*: [%.10s](https://github.com/rust-lang/rust/commit/%[2]s)", &rows, parent))

	// These are more specific than the usual routes, which know no messages.
	s.routes.HandleFunc("GET /repos/rust-lang/rust/git/commits/"+merge, func(w http.ResponseWriter, _ *http.Request) {
		commit := s.commitObject(merge)
		commit["message"] = messages[merge]
		reply(w, http.StatusOK, commit)
	})
	s.routes.HandleFunc("GET /repos/rust-lang/rust/compare/"+parent+"..."+merge, func(w http.ResponseWriter, r *http.Request) {
		seen := map[string]bool{}
		s.history(parent, seen)
		commits := s.history(merge, seen)
		for _, commit := range commits {
			commit["commit"] = object{"message": messages[fmt.Sprint(commit["sha"])]}
		}
		reply(w, http.StatusOK, object{"total_commits": len(commits), "commits": page(w, r, commits)})
	})
}

// RollupMerge is the commit that brings a pull request into a rollup.
func RollupMerge(member int) string { return SHA(fmt.Sprint("rollup merge of ", member)) }

// UnrolledBuild is the commit that has only that pull request of a rollup.
func UnrolledBuild(member int) string { return SHA(fmt.Sprint("unrolled build of ", member)) }
