package bot

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/docker/go-units"

	"cratequake/internal/report/digest"
	"cratequake/internal/report/markdown"
)

func notAllowedText(login string) string {
	return markdown.Code(login) + " is not allowed to give this bot commands. Ask someone who is, or the bot's administrator."
}

const forms = `check                           cargo check, on this pull request's try build
run mode=build-and-test         or check-only, build-only, clippy, rustdoc, fix
run start=stable end=beta       or try#SHA, master#SHA; end=+rustflags=-Zflag keeps the try build
check crates=top-100            or random-N, full, list:a,b, dependents:CRATE, retry:NAME, a list's address
check name=NAME cap-lints=warn p=1 baseline=NAME budget=2h candidates=N,N
name=NAME p=2                   changes an experiment; without name=, the last one here
abort                           or retry, retry-report; each takes name=
ping`

var flagsAsArguments = strings.NewReplacer("--start", "start=", "--end", "end=", "--mode ", "mode=", "--baseline", "baseline=")

func (b *bot) refusalText(err error) string {
	reason := markdown.Block(flagsAsArguments.Replace(err.Error()))
	if errors.As(err, new(noTryBuild)) {
		return "Nothing was done.\n\n" + reason + "Then give the command again."
	}
	var usage strings.Builder
	for form := range strings.Lines(forms) {
		usage.WriteString("@" + b.name + " " + form)
	}
	return "Nothing was done.\n\n" + markdown.Defuse(reason) + "Edit the comment or write a new one. These are the commands:\n\n" +
		markdown.Block(usage.String())
}

// jobText is an experiment's one comment.
func (b *bot) jobText(j job, s standing) string {
	var text strings.Builder
	if j.Summary != "" && (j.State == finished || j.State == publishing) {
		text.WriteString(j.Summary + "\n")
		if j.Stopped != "" {
			text.WriteString("The run stopped early, and `retry` resumes it.\n\n" + markdown.Block(j.Stopped))
		}
	} else {
		fmt.Fprintf(&text, "## cratequake: %s %s\n\n", markdown.Code(j.Name), headline(j, s))
		text.WriteString(progressText(j, s) + "\n\n" + b.settingsText(j) + "\n")
		if j.Found != "" {
			text.WriteString("### Confirmed so far\n\n" + j.Found + "\n")
		}
	}
	for _, remark := range j.Remarks {
		text.WriteString("> **Note:** " + markdown.Code(remark) + "\n\n")
	}
	if j.Problem != "" && !s.building {
		text.WriteString(problemText(j) + "\n\n" + markdown.Block(j.Problem))
	}
	return markdown.Defuse(strings.TrimSpace(text.String()))
}

func headline(j job, s standing) string {
	switch {
	case s.building:
		return "is running"
	case j.State == failed:
		return "has failed"
	case j.State == publishing:
		return "is being published"
	case j.State == aborting:
		return "is being aborted"
	}
	return "is " + string(j.State)
}

func progressText(j job, s standing) string {
	var sentences []string
	if j.State == queued && (!s.building || s.of > 1) {
		sentences = append(sentences, fmt.Sprintf("It has place %d of %d in the queue.", s.place, s.of))
	}
	if j.Total > 0 {
		sentences = append(sentences, fmt.Sprintf("Done: %s of %s.", digest.Number(j.Done), digest.Count(j.Total, "subject")))
	} else if s.building {
		sentences = append(sentences, "It is fetching its subjects and toolchains.")
	}
	if s.left > 0 {
		sentences = append(sentences, "Time left: "+strings.ToLower(units.HumanDuration(max(s.left, time.Minute)))+".")
	}
	return strings.Join(sentences, " ")
}

func (b *bot) settingsText(j job) string {
	crates := "the bot's default list"
	if chosen := cmp.Or(j.Asked.Crates, b.Subjects.Selection); chosen != "" {
		crates = markdown.Code(chosen)
	}
	text := fmt.Sprintf("- Start: %s\n- End: %s\n- Mode `%s` on %s, with priority %d\n",
		markdown.Code(j.Start), markdown.Code(j.End), j.Asked.Mode, crates, j.Asked.Priority)
	if j.Baseline != "" {
		text += "- Baseline: " + markdown.Code(j.Baseline) + "\n"
	}
	if j.Asked.Budget > 0 {
		text += "- Budget: " + j.Asked.Budget.String() + "\n"
	}
	if len(j.Asked.Candidates) > 0 {
		text += "- Candidates: " + markdown.Code(strings.Join(j.Asked.Candidates, ", ")) + "\n"
	}
	return text
}

func problemText(j job) string {
	switch j.State {
	case failed:
		return "Once this is fixed, `retry` queues it again. If it had not started, changing its settings also queues it again."
	case finished:
		return "The full report could not be published. Once the bot's administrator has fixed this, `retry-report` publishes it."
	case publishing:
		return "The full report is not published yet. The bot will try again."
	}
	return "The bot will try again. The last attempt failed with:"
}
