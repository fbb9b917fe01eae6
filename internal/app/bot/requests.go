package bot

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"cratequake/cargo"
	"cratequake/internal/fault"
	"cratequake/internal/github"
	"cratequake/internal/report/markdown"
)

// requestsIn returns the statements that store the comments which address the bot.
func (b *bot) requestsIn(comments ...github.Comment) (changes []statement) {
	for _, comment := range comments {
		// Comments that move here with their issue get new ids, and keep their dates.
		isOld := comment.ID <= b.first.OldID || comment.Created.Before(b.first.OldTime)
		if lines := commandsIn(comment.Body, b.name); len(lines) > 0 && !isOld && !comment.IsOurs() {
			changes = append(changes, saveRequest(comment, strings.Join(lines, "\n")))
		}
	}
	return changes
}

// poll moves the cursor only together with the requests that it passes.
func (b *bot) poll(ctx context.Context) error {
	if time.Now().Before(b.nextPoll) {
		return nil
	}
	comments, next, err := b.gitHub.CommentsSince(ctx, b.Repository, b.cursor)
	if err != nil {
		return err
	}
	read := b.first
	read.Updated = next.Updated
	if len(comments) > 0 {
		if err := b.queue.commit(ctx, append(b.requestsIn(comments...), saveFeed(read))...); err != nil {
			return err
		}
	}
	b.cursor, b.nextPoll = next, time.Now().Add(b.Poll)
	return nil
}

// isPassing tells an error that is no fault of the request or the post that met it.
func isPassing(ctx context.Context, err error) bool {
	return err != nil && (fault.IsTransient(err) || github.IsBadToken(err) || ctx.Err() != nil)
}

// answerAll takes the requests in order. One that has to wait holds back the later ones on its issue, which may refer to it.
func (b *bot) answerAll(ctx context.Context) error {
	requests, err := b.queue.newRequests(ctx)
	var held []int
	for _, r := range requests {
		if slices.Contains(held, r.Issue) {
			continue
		}
		switch failure := b.answer(ctx, r); {
		case github.Pause(failure) > 0 || github.IsBadToken(failure) || ctx.Err() != nil:
			return failure
		case failure != nil:
			held = append(held, r.Issue)
			b.complain(failure)
		}
	}
	return err
}

func (b *bot) answer(ctx context.Context, r request) error {
	marker := fmt.Sprint("reply ", r.ID)
	allowed, err := b.isAllowed(ctx, r.Author)
	if err == nil && !allowed {
		// One reply to each person on an issue, so that a stranger cannot use up the bot's rate limit.
		marker = fmt.Sprint("stranger ", r.Author, " on ", r.Issue)
		return b.queue.commit(ctx, refuseRequest(r), savePost(marker, r.Issue, notAllowedText(r.Author)))
	}
	if err == nil && r.Edited {
		err = b.vetEditor(ctx, r)
	}
	var c command
	if err == nil {
		c, err = parseCommand(r.Line)
	}
	var changed job
	var reply string
	if err == nil {
		changed, reply, err = b.obey(ctx, r.Issue, c)
	}
	switch {
	case isPassing(ctx, err):
		return err
	case err != nil:
		return b.queue.commit(ctx, refuseRequest(r), savePost(marker, r.Issue, b.refusalText(err)))
	}
	b.app.Notice(fmt.Sprintf("%s on %s: %s %s", r.Author, b.Repository.PullRequest(r.Issue), c.verb, changed.Name))
	changes := []statement{acceptRequest(r), savePost(marker, r.Issue, reply)}
	// A new experiment's own comment is the reply, unless there is a refusal to take back.
	if c.verb == verbCheck || c.verb == verbRun {
		changes[1] = revisePost(marker, reply)
	}
	if changed.Name != "" {
		changes = append(changes, b.update(changed)...)
	}
	return b.queue.commit(ctx, changes...)
}

func (b *bot) vetEditor(ctx context.Context, r request) error {
	editor, body, err := b.gitHub.LastEdit(ctx, r.Node)
	if err != nil {
		return fmt.Errorf("cannot find out who edited the comment (%w); write a new one", err)
	}
	if strings.Join(commandsIn(body, b.name), "\n") != r.Line {
		return fault.Input("the comment was edited again while it was read")
	}
	if editor == "" {
		return nil
	}
	allowed, err := b.isAllowed(ctx, editor)
	if err == nil && !allowed {
		err = fault.Input("the comment was last edited by %s, who may not give commands; write a new one", editor)
	}
	return err
}

// obey changes nothing itself. It returns the job as the command leaves it, if there is one, and the reply.
func (b *bot) obey(ctx context.Context, issue int, c command) (j job, reply string, err error) {
	switch {
	case c.verb == verbPing:
		return j, "Pong.", nil
	case c.verb == verbReloadACL:
		return j, "There is nothing to reload: teams are looked up for each command.", nil
	case c.verb == verbCheck || c.verb == verbRun:
		j, err = b.create(ctx, issue, c)
		return j, "The corrected command started " + markdown.Code(j.Name) + ".", err
	case c.name != "":
		j, err = b.queue.job(ctx, c.name)
	default:
		j, err = b.queue.lastJob(ctx, issue)
	}
	if err != nil {
		return j, "", err
	}
	name := markdown.Code(j.Name)
	switch c.verb {
	case verbAbort:
		err = j.abort()
		reply = name + " is aborted. Its finished results are kept, and `retry` continues from there."
	case verbRetry:
		err = b.retry(&j)
		reply = name + " is queued again, for the subjects that have no final result."
	case verbRetryReport:
		err = b.retryReport(ctx, &j)
		reply = "The report of " + name + " will be published again."
	default:
		err = b.edit(ctx, &j, c)
		reply = name + " is changed."
	}
	return j, reply, err
}

func (b *bot) create(ctx context.Context, issue int, c command) (j job, err error) {
	// The defaults are crater's.
	j = job{Issue: issue, State: queued, Asked: settings{Mode: cargo.Test, CapLints: "forbid"}}
	if c.verb == verbCheck {
		j.Asked.Mode = cargo.Check
	}
	if err := b.apply(ctx, &j.Asked, c); err != nil {
		return j, err
	}
	if j.Name, err = b.freeName(ctx, issue, c.name); err != nil {
		return j, err
	}
	if err := b.chooseBaseline(ctx, &j); err != nil {
		return j, err
	}
	err = b.chooseToolchains(ctx, &j)
	return j, err
}

// freeName gives pr-N, then pr-N-1 and so on, unless a name is asked for. It avoids the operator's own experiments too.
func (b *bot) freeName(ctx context.Context, issue int, asked string) (string, error) {
	name := asked
	if name == "" {
		name = fmt.Sprint("pr-", issue)
	}
	for n := 1; ; n++ {
		taken, err := b.isStored(ctx, name)
		if err == nil && !taken {
			_, err = b.queue.job(ctx, name)
		}
		switch {
		case fault.IsInput(err):
			return name, nil
		case err != nil:
			return "", err
		case asked != "":
			return "", fault.Input("there is already an experiment %q; use another name, or leave name= out", name)
		}
		name = fmt.Sprint("pr-", issue, "-", n)
	}
}

// edit also queues again an experiment that could not begin, since the edit is meant to mend that.
func (b *bot) edit(ctx context.Context, j *job, c command) error {
	begun, err := b.isStored(ctx, j.Name)
	if err != nil {
		return err
	}
	onlyPriority := len(c.arguments) == 1 && c.sets("p")
	if (begun || b.tasks[j.Name] != nil) && !onlyPriority {
		return fault.Input("%s has started, so only p= can change; for other settings, abort it and start another", j.Name)
	}
	if err := b.apply(ctx, &j.Asked, c); err != nil {
		return err
	}
	if onlyPriority {
		return nil
	}
	if j.State == failed || j.State == queued {
		j.enter(queued)
	}
	if err := b.chooseBaseline(ctx, j); err != nil {
		return err
	}
	if c.sets("start", "end", "mode") {
		return b.chooseToolchains(ctx, j)
	}
	return nil
}

func (b *bot) retry(j *job) error {
	if j.State == queued && j.Tries == 0 {
		return fault.Input("%s is in the queue already", j.Name)
	}
	j.enter(queued)
	j.Spent, j.Summary = 0, ""
	return nil
}

func (b *bot) retryReport(ctx context.Context, j *job) error {
	begun, err := b.isStored(ctx, j.Name)
	switch {
	case err != nil:
		return err
	case j.State == queued || j.State == aborting:
		return fault.Input("%s is still running; its report is published when it ends", j.Name)
	case !begun:
		return fault.Input("%s has no results; use retry to run it", j.Name)
	}
	j.enter(publishing)
	return nil
}
