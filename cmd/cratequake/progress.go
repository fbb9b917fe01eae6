package main

import (
	"fmt"
	"sync"
	"time"

	"github.com/vbauerster/mpb/v8"

	"cratequake/results"
)

// progress follows a run: with a bar on a terminal, and a line for each subject elsewhere.
type progress struct {
	screen *screen
	bar    *mpb.Bar
	began  time.Time

	mutex sync.Mutex
	// before is how many subjects had finished when this process began.
	before, done, total   int
	regressed, unanswered int
}

func newProgress(screen *screen, tally results.Tally, unfinished int) *progress {
	p := &progress{
		screen: screen, began: time.Now(), total: tally.Total, before: tally.Total - unfinished, done: tally.Total - unfinished,
		regressed: tally.Verdicts[results.Regressed],
	}
	if p.bar = screen.bar(int64(p.total), p.status); p.bar != nil {
		p.bar.SetCurrent(int64(p.done))
	}
	return p
}

func (p *progress) status() string {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	text := fmt.Sprintf("%d/%d, %d regressed, %d not compared", p.done, p.total, p.regressed, p.unanswered)
	if finished := p.done - p.before; finished > 0 && p.done < p.total {
		left := time.Since(p.began) / time.Duration(finished) * time.Duration(p.total-p.done)
		text += fmt.Sprintf(", about %s left", left.Round(time.Second))
	}
	return text
}

func (p *progress) finished(result results.Result) {
	p.mutex.Lock()
	p.done++
	if result.Verdict == results.Regressed {
		p.regressed++
	} else if !result.Verdict.Compared() {
		p.unanswered++
	}
	done := p.done
	p.mutex.Unlock()
	if p.bar != nil {
		p.bar.Increment()
	} else if p.total > 1 {
		p.screen.remark(fmt.Sprintf("[%d/%d] %s %s", done, p.total, result.Subject, verdictText(result)))
	}
}
