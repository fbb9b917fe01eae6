package check

import (
	"context"
	"fmt"
	"slices"
	"time"

	"cratequake/cargo"
	"cratequake/internal/cache/buildcache"
	"cratequake/results"
)

type noticeKey struct {
	End    buildKey
	Notice results.Notice
}

type curedNotice struct {
	Notice results.Notice
	At     time.Time
}

// cureNotices finds, for each package that a future Rust will reject, the smallest update that ends the notice.
// Nothing hangs on the answer, so a search that fails leaves only its cause as advice.
func (t *Trial) cureNotices(ctx context.Context, result *results.Result) {
	answers := buildcache.Cache[noticeKey, curedNotice]{Dir: t.checker.Dirs.Lockfiles()}
	for i, notice := range result.FutureIncompatible {
		key := noticeKey{t.buildKey(results.EndSide), notice}
		cured, found := answers.Get(key)
		if !found || !t.checker.reuses() || time.Since(cured.At) > lockfileLife {
			var err error
			cured = curedNotice{notice, time.Now()}
			cured.Notice.Remedy, cured.Notice.Advice, err = t.cureNotice(ctx, notice)
			if err != nil {
				cured.Notice.Advice = "no update could be tried: " + err.Error()
			} else if t.checker.reuses() {
				_ = answers.Put(key, cured)
			}
		}
		result.FutureIncompatible[i] = cured.Notice
	}
}

func (t *Trial) cureNotice(ctx context.Context, notice results.Notice) (remedy, advice string, err error) {
	namesakes := slices.DeleteFunc(cargo.Packages(t.lockfile), func(p cargo.Package) bool { return p.Name != notice.Package })
	at := slices.IndexFunc(namesakes, func(p cargo.Package) bool { return p.Version == notice.Version })
	if at < 0 {
		return "", "", nil
	}
	newer, movable, err := t.NewerReleases(ctx, namesakes[at])
	if err != nil || !movable {
		return "", "", err
	}
	index, outcome, err := LowestRelease(len(newer), func(i int) (ReleaseOutcome, error) {
		move := cargo.Move{Package: namesakes[at], To: newer[i]}
		locked, err := t.tryMove(ctx, CurePurpose(move), move)
		if locked == nil {
			return FailsOtherwise, err
		}
		report, err := t.Build(ctx, results.EndSide, Rebuild{Purpose: CurePurpose(move), Locked: locked, skipTests: true})
		// A build that fails gives no notice, which is no cure.
		if !report.Build.Compiled && t.reports[results.EndSide].Build.Compiled {
			return FailsOtherwise, err
		}
		return OutcomeOf(report.Build, move, results.FutureIncompatible), err
	})
	if err != nil || outcome != Builds {
		return "", "no compatible release that the subject can use removes the warning", err
	}
	name := notice.Package
	if len(namesakes) > 1 {
		name += "@" + notice.Version
	}
	return fmt.Sprintf("cargo update -p %s --precise %s", name, newer[index]), "", nil
}
