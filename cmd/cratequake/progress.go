package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/vbauerster/mpb/v8"

	"cratequake/internal/check"
	"cratequake/internal/report/digest"
	"cratequake/results"
)

// In a pipe, progress is looked at once a tick. It is printed if it has moved, and at least every quietTicks ticks.
const (
	progressTick = 10 * time.Second
	quietTicks   = 6
)

// progress follows a run: with a bar on a terminal, and with lines elsewhere.
type progress struct {
	screen *screen
	bar    *mpb.Bar
	began  time.Time
	// stopped ends the ticking.
	stopped chan struct{}
	ticking sync.WaitGroup

	mutex sync.Mutex
	// before is how many subjects had finished when this process began.
	before, done, total   int
	regressed, unanswered int
	// steps says what each subject in hand is doing.
	steps map[string]string
	// printed is the steps of the last line, and quiet counts the ticks since any line.
	printed string
	quiet   int
}

func newProgress(screen *screen) *progress {
	return &progress{screen: screen, steps: map[string]string{}, stopped: make(chan struct{})}
}

func (p *progress) start(tally results.Tally, unfinished int) {
	p.began, p.total, p.regressed = time.Now(), tally.Total, tally.Verdicts[results.Regressed]
	p.before, p.done = tally.Total-unfinished, tally.Total-unfinished
	p.bar = p.screen.bar(int64(p.total), p.status)
	if p.bar != nil {
		p.bar.SetCurrent(int64(p.done))
		return
	}
	p.ticking.Go(func() {
		for ticks := time.Tick(progressTick); ; {
			select {
			case <-ticks:
				p.tick()
			case <-p.stopped:
				return
			}
		}
	})
}

func (p *progress) stop() {
	close(p.stopped)
	p.ticking.Wait()
	p.screen.endBars()
}

func (p *progress) step(subject, step string) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.steps[subject] = step
}

// stepsText leaves out the subjects that only wait, so that it names those that take the time. It needs the mutex.
func (p *progress) stepsText() string {
	var steps []string
	for _, subject := range slices.Sorted(maps.Keys(p.steps)) {
		step := p.steps[subject]
		if p.total == 1 {
			return step
		}
		if step != check.StepWaiting {
			steps = append(steps, subject+": "+step)
		}
	}
	return cmp.Or(digest.Some(steps, 2), "waiting for results")
}

func (p *progress) tick() {
	p.mutex.Lock()
	steps, line := p.stepsText(), ""
	p.quiet++
	if steps != p.printed || p.quiet >= quietTicks {
		p.printed, p.quiet = steps, 0
		line = fmt.Sprintf("[%d/%d] after %s: %s", p.done, p.total, time.Since(p.began).Round(time.Second), steps)
	}
	p.mutex.Unlock()
	if line != "" {
		p.screen.remark(line)
	}
}

func (p *progress) status() string {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.total == 1 {
		return fmt.Sprintf("%s, %s", time.Since(p.began).Round(time.Second), p.stepsText())
	}
	text := fmt.Sprintf("%d/%d, %d regressed, %d not compared", p.done, p.total, p.regressed, p.unanswered)
	if finished := p.done - p.before; finished > 0 && p.done < p.total {
		left := time.Since(p.began) / time.Duration(finished) * time.Duration(p.total-p.done)
		return text + fmt.Sprintf(", about %s left", left.Round(time.Second))
	}
	return text + fmt.Sprintf(", %s so far", time.Since(p.began).Round(time.Second))
}

// finished counts a result. Its line leaves out the subject and its verdict if the caller prints those.
func (p *progress) finished(result results.Result, callerPrints bool) {
	p.mutex.Lock()
	p.done++
	if result.Verdict == results.Regressed {
		p.regressed++
	} else if !result.Verdict.Compared() {
		p.unanswered++
	}
	delete(p.steps, result.Subject)
	p.quiet = 0
	done := p.done
	p.mutex.Unlock()
	switch {
	case p.bar != nil:
		p.bar.Increment()
	case p.total > 1 && callerPrints:
		p.screen.remark(fmt.Sprintf("[%d/%d] %s done", done, p.total, result.Subject))
	case p.total > 1:
		p.screen.remark(fmt.Sprintf("[%d/%d] %s %s", done, p.total, result.Subject, verdictText(result)))
	}
}
