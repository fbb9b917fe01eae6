package toolchain

import (
	"context"
	"errors"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
)

// LacksInCI names the parts that a CI build needs and that are neither installed nor on the server. It downloads none.
func (m *Manager) LacksInCI(ctx context.Context, spec Spec, needs Needs) (lacks []string, err error) {
	parts := slices.DeleteFunc(partsFor(needs.union(spec.needs())), func(part component) bool {
		return exists(filepath.Join(m.installDir(m.lastMeaning(spec)), part.String()))
	})
	if len(parts) == 0 {
		return nil, nil
	}
	archives, err := ciBuild(spec.Commit)(ctx, parts)
	wholeBuild := errors.Is(err, ErrUnavailable)
	if err != nil && !wholeBuild {
		return nil, err
	}
	for i, part := range parts {
		if !wholeBuild {
			if err := fetch(ctx, web, http.MethodHead, archives[i].url, func(*http.Response) error { return nil }); err == nil {
				continue
			} else if !errors.Is(err, errNotFound) {
				return nil, err
			}
		}
		lacks = append(lacks, part.String())
	}
	return lacks, nil
}

func partsFor(needs Needs) []component {
	needs.Targets = slices.DeleteFunc(needs.Targets, func(target string) bool { return target == HostTriple() })
	return append(baseComponents(), source{}.missing(needs)...)
}

// TryCommand is the comment that has bors make a try build with what this machine needs. A plain `@bors try` is the quickest,
// but it is for x86-64 only, has no clippy, and runs other jobs instead where the pull request's description names some.
func TryCommand(spec Spec, needs Needs, describesJobs bool) string {
	const usualJob = "dist-x86_64-linux"
	needs = needs.union(spec.needs())
	architecture, _, _ := strings.Cut(HostTriple(), "-")
	jobs := []string{"dist-" + architecture + "-linux"}
	if needs.StdSource && jobs[0] != usualJob {
		jobs = append(jobs, usualJob)
	}
	var advice string
	if others := slices.DeleteFunc(needs.Targets, func(target string) bool { return target == HostTriple() }); len(others) > 0 {
		jobs = append(jobs, "JOB")
		advice = " (JOB is the dist job for " + strings.Join(others, " and ") + ", from src/ci/github-actions/jobs.yml)"
	}
	if slices.Equal(jobs, []string{usualJob}) && !needs.Clippy && !describesJobs {
		return "`@bors try`"
	}
	return "`@bors try jobs=" + strings.Join(jobs, ",") + "`" + advice
}
