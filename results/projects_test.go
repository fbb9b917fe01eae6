package results

import (
	"fmt"
	"slices"
	"testing"
)

func projectWith(verdict Verdict, causeIDs ...string) Project {
	project := Project{Manifest: string(verdict) + "/Cargo.toml", Result: Unbuilt(verdict, "", "why")}
	var causes []Cause
	for _, id := range causeIDs {
		causes = append(causes, Cause{ID: id})
		project.Result.Added = append(project.Result.Added, Message{Code: id})
	}
	project.Result.blame(causes)
	return project
}

func TestMergeProjects(t *testing.T) {
	unfinished, confirmed := projectWith(Inconclusive), projectWith(Regressed, "a")
	unfinished.Unfinished, confirmed.Result.Confirmed = true, true
	for want, projects := range map[string][]Project{
		"regressed [a] added=1 uncompared=2 false":   {projectWith(Broken), projectWith(Failing), projectWith(Regressed, "a")},
		"regressed [a] added=2 uncompared=0 false":   {projectWith(Fixed, "b"), projectWith(Regressed, "a")},
		"regressed [a] added=1 uncompared=1 true":    {projectWith(Flaky, "b"), projectWith(Regressed, "a"), confirmed},
		"regressed [a b] added=2 uncompared=1 false": {unfinished, confirmed, projectWith(Regressed, "b")},
		"inconclusive [] added=0 uncompared=1 false": {projectWith(Unchanged), unfinished},
		"unchanged [] added=0 uncompared=1 false":    {projectWith(Inconclusive), projectWith(Unchanged)},
		"changed [c] added=1 uncompared=0 false":     {projectWith(Unchanged), projectWith(Changed, "c")},
		"passed [] added=0 uncompared=0 false":       {projectWith(Unchanged), projectWith(Passed)},
		"failing [a b] added=2 uncompared=2 false":   {projectWith(Broken), projectWith(Failing, "a", "b")},
	} {
		for range 2 {
			merged := MergeProjects(projects)
			var ids []string
			for _, cause := range merged.Causes() {
				ids = append(ids, cause.ID)
			}
			slices.Sort(ids)
			got := fmt.Sprintf("%s %s added=%d uncompared=%d %t", merged.Verdict, ids, len(merged.Added), len(merged.Uncompared), merged.Confirmed)
			if got != want {
				t.Errorf("got %s, want %s", got, want)
			}
			slices.Reverse(projects)
		}
	}
}
