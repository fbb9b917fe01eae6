package check

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"cratequake/cargo"
	"cratequake/internal/files/tree"
	"cratequake/results"
)

const (
	// mostProjects is how many projects of one subject are built.
	mostProjects = 50
	// mostListed is how many of the others a result names. A repository may keep thousands as test data.
	mostListed = 100
)

// ErrSeveralProjects is how Open says that the source is there, and that Job.Project has to choose among its projects.
var ErrSeveralProjects = errors.New("the subject has several projects; check it again, or name one as SUBJECT[manifest-path=DIR]")

// findProjects looks at the fetched source, and notes the projects to build and those to leave out.
func (t *Trial) findProjects(ctx context.Context) error {
	main, nested, err := cargo.Projects(t.tree(), t.prepareOptions(ctx, nil))
	if err != nil {
		return err
	}
	if t.checker.setup.Settings.Thorough {
		main, t.nested, nested = append(main, nested...), nested, nil
	}
	t.projects = main[:min(len(main), mostProjects)]
	t.leaveOut(main[len(t.projects):], fmt.Sprintf("only the first %d projects are built; name it with --manifest-path", mostProjects))
	t.leaveOut(nested, "it is inside another project and is not a member of it; add --thorough, or name it with --manifest-path")
	if len(t.projects) > 1 {
		return ErrSeveralProjects
	}
	return nil
}

func (t *Trial) leaveOut(manifests []string, why string) {
	if more := len(manifests) - mostListed; more > 0 {
		manifests = append(manifests[:mostListed:mostListed], fmt.Sprintf("and %d more", more))
	}
	for _, manifest := range manifests {
		t.leftOut = append(t.leftOut, results.Uncompared{Kind: "project", Name: manifest, Why: why})
	}
}

// withLeftOut adds the projects that are not built to a list, which may have them already.
func (t *Trial) withLeftOut(list []results.Uncompared) []results.Uncompared {
	list = slices.Clone(list)
	for _, project := range t.leftOut {
		if !slices.Contains(list, project) {
			list = append(list, project)
		}
	}
	return list
}

// takeSourceOf gives a project's trial a copy of the subject's source, since preparing a project edits the files around it.
func (t *Trial) takeSourceOf(ctx context.Context, whole *Trial) error {
	t.base, t.digest, t.revision = whole.base, whole.digest, whole.revision
	return tree.Clone(ctx, whole.tree(), t.tree())
}

// checkProjects checks and reviews each project in a trial of its own, so that one which is broken hides nothing.
func (t *Trial) checkProjects(ctx context.Context, review Review) (results.Record, error) {
	var projects []results.Project
	var faults error
	t.lockfile = nil
	for _, manifest := range t.projects {
		project, err := t.inProject(manifest, func(trial *Trial) (results.Record, error) { return trial.check(ctx, review) })
		projects, faults = append(projects, project), cmp.Or(faults, err)
		if ctx.Err() != nil {
			break
		}
	}
	return t.recordOfProjects(projects), faults
}

// recheckProjects reviews those projects in which another machine found a difference.
func (t *Trial) recheckProjects(ctx context.Context, first results.Result, review Review) (results.Record, error) {
	projects := slices.Clone(first.Projects)
	var faults error
	t.stages, t.lockfile = nil, nil
	for i, project := range projects {
		if verdict := project.Result.Verdict; verdict != results.Regressed && verdict != results.Fixed || ctx.Err() != nil {
			continue
		}
		var err error
		projects[i], err = t.inProject(project.Manifest, func(trial *Trial) (results.Record, error) {
			return trial.recheck(ctx, project.Result, review)
		})
		faults = cmp.Or(faults, err)
	}
	return t.recordOfProjects(projects), faults
}

// inProject runs work on a new trial of one project, and adds that trial's stages and lockfile to the subject's.
func (t *Trial) inProject(manifest string, work func(*Trial) (results.Record, error)) (results.Project, error) {
	job := t.job
	job.Project = manifest
	trial := t.checker.NewTrial(job)
	defer trial.Close()
	trial.whole = t
	record, err := work(trial)
	// The limit on a log is the subject's, so projects with nothing to show keep little.
	if verdict := record.Result.Verdict; verdict == results.Unchanged || verdict == results.Passed {
		record.Stages = abridged(record.Stages)
	}
	for _, stage := range record.Stages {
		stage.Name += " in " + path.Dir(manifest)
		t.stages = append(t.stages, stage)
	}
	if slices.Contains(t.nested, manifest) {
		seenIn(&record.Result, "in the project "+manifest)
	}
	if record.Lockfile != nil {
		t.lockfile = slices.Concat(t.lockfile, lockfileHeading(manifest), record.Lockfile, []byte("\n"))
	}
	return results.Project{Manifest: manifest, Result: record.Result, Unfinished: record.Retry}, err
}

// seenIn says of a result's causes where they were seen, unless they do already.
func seenIn(result *results.Result, where string) {
	causes := result.Causes()
	for i, cause := range causes {
		if !strings.HasPrefix(cause.Seen, where) {
			causes[i].Seen = strings.TrimSuffix(where+", "+cause.Seen, ", ")
		}
	}
	if len(causes) > 0 {
		result.Cause, result.OtherCauses = &causes[0], causes[1:]
	}
}

func (t *Trial) recordOfProjects(projects []results.Project) results.Record {
	unfinished := slices.ContainsFunc(projects, func(p results.Project) bool { return p.Unfinished })
	return t.recordOf(results.MergeProjects(projects), unfinished)
}

// A record has one lockfile. For several projects it holds theirs in a row, each below a heading and above an empty line.
// Experiments store this form.
const headingStart = "# The lockfile of the project "

func lockfileHeading(manifest string) []byte {
	return fmt.Appendf(nil, "%s%q\n", headingStart, manifest)
}

// lockfileOf finds a project's own lockfile in a record's. With no manifest, the subject has one project.
func lockfileOf(recorded []byte, manifest string) []byte {
	if manifest == "" && !bytes.HasPrefix(recorded, []byte(headingStart)) {
		return recorded
	}
	_, rest, found := bytes.Cut(recorded, lockfileHeading(manifest))
	if !found {
		return nil
	}
	own, _, followed := bytes.Cut(rest, []byte("\n"+headingStart))
	if !followed {
		own = bytes.TrimSuffix(own, []byte("\n"))
	}
	return own
}
