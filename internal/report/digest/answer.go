package digest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"cratequake/internal/subject/sample"
	"cratequake/results"
)

// Tone says how worried a reader should be.
type Tone string

// The tones. Only a finished run that compared most of its subjects can be Good.
const (
	Bad    Tone = "bad"
	Good   Tone = "good"
	Unsure Tone = "unsure"
)

// Answer is what a report leads with.
type Answer struct {
	Headline string `json:"headline"`
	// Coverage says how much of the list the headline speaks for. Never show one without the other.
	Coverage string `json:"coverage"`
	Tone     Tone   `json:"tone"`
	// Caveats say what the run could not see.
	Caveats []string `json:"caveats,omitempty"`
	// Sample has the figures of the caveat about a time budget.
	Sample *sample.Estimate `json:"sample,omitempty"`
}

// Answer sums up the run.
func (r *Run) Answer() Answer {
	t := r.Tally
	a := Answer{Tone: Unsure, Coverage: coverage(t, r.Coverage) + depth(t, r.Coverage), Caveats: r.caveatTexts(), Sample: r.Sample}
	soFar := ""
	if r.Sample != nil {
		soFar = " in a sample"
	} else if t.Pending > 0 {
		soFar = " so far"
	}
	switch regressed := t.Verdicts[results.Regressed]; {
	case regressed > 0:
		a.Headline, a.Tone = Count(regressed, "subject")+" regressed"+soFar, Bad
	case t.Compared == 0:
		a.Headline = "No answer" + soFar
	case t.Pending > 0:
		a.Headline = "No regressions" + soFar
	case 2*t.Compared <= t.Total-t.Verdicts[results.Skipped]:
		a.Headline = "No regressions in the " + Count(t.Compared, "subject") + " compared"
	default:
		a.Headline, a.Tone = "No regressions", Good
	}
	return a
}

func coverage(t results.Tally, c results.Coverage) string {
	switch {
	case t.Total == 0:
		return "The list has no subjects."
	case t.Total == 1 && t.Compared == 1:
		return "The only subject was compared."
	case t.Total == 1:
		return "The only subject was not compared."
	case t.Compared == t.Total && c.Partial > 0:
		return fmt.Sprintf("All %s subjects were compared, %s of them only in part.", Number(t.Total), Number(c.Partial))
	case t.Compared == t.Total:
		return fmt.Sprintf("All %s subjects were compared.", Number(t.Total))
	case t.Compared == 0:
		return fmt.Sprintf("None of the %s subjects was compared.", Number(t.Total))
	}
	return fmt.Sprintf("%s of %s subjects compared; %s without an answer.",
		Number(t.Compared), Number(t.Total), Number(t.Total-t.Compared))
}

// depth follows coverage's sentence, where that does not say what was left out.
func depth(t results.Tally, c results.Coverage) string {
	switch {
	case c.Partial+c.Full == 0:
		return ""
	case t.Total == 1 && c.Partial == 1:
		return " Parts of it were left out."
	case t.Total == 1:
		return " No part of it was left out."
	case c.Partial == 0 || t.Compared == t.Total:
		return ""
	}
	return " " + english.Plural(c.Partial, "subject was", "subjects were") + " compared in part."
}

// Caveat is something that a run could not see.
type Caveat struct {
	// Brief names it in a few words.
	Brief string `json:"brief"`
	Text  string `json:"text"`
}

// Caveats say what the run could not see.
func (r *Run) Caveats() []Caveat {
	var caveats []Caveat
	add := func(applies bool, brief, text string) {
		if applies {
			caveats = append(caveats, Caveat{brief, text})
		}
	}
	if r.Sample != nil {
		add(true, "random sample", SampleText(*r.Sample))
	}
	add(r.Sample == nil && r.Tally.Pending > 0, "not finished",
		fmt.Sprintf("This report is partial: the run has %s of %s still to do.", Number(r.Tally.Pending), Count(r.Tally.Total, "subject")))
	add(r.RegressionsOnly, "regressions only", "This run looked for regressions only. Where the end toolchain passed, "+
		"the start toolchain was not run, so fixes, changed warnings and slowdowns there are unknown.")
	add(r.Baseline != "", "known failures not rechecked", BaselineCaveat)
	add(len(r.Candidates) > 0, "candidates tried on regressions", RollupCaveat)
	add(r.Imported, "imported from crater", "This run was imported from crater. Its stages have no times, and its messages "+
		"are only those that the imported logs hold.")
	add(r.CapLints == "allow", "lints capped", "Lints were capped at allow, so this run saw no lint at all.")
	add(r.CapLints == "warn", "lints capped",
		"Lints were capped at warn, so a lint that now denies a build does not count as a regression.")
	return caveats
}

func (r *Run) caveatTexts() []string {
	var texts []string
	for _, caveat := range r.Caveats() {
		texts = append(texts, caveat.Text)
	}
	if n := r.Coverage.Adjusted; n > 0 {
		texts = append(texts, Count(n, "subject")+" could be compared only after adjustments, which were made to both sides alike.")
	}
	return texts
}

// What a run with a baseline, and one with candidates, could not see.
const (
	BaselineCaveat = "Where the end toolchain failed just as in the baseline, the start toolchain was not run. " +
		"So this run cannot see a failure that was fixed after the baseline and is now back."
	RollupCaveat = "The candidates were tried only on the subjects that regressed. " +
		"So this run cannot see a regression of one candidate that another candidate hides."
)

// SampleText says what a time budget's sample tells of the whole list, and what it cannot.
func SampleText(e sample.Estimate) string {
	if e.Sampled == 0 {
		return "The time budget ended before any subject of the random sample had a result, so nothing is known of the rest of the list."
	}
	percent := func(part, whole int) string {
		return strconv.FormatFloat(roundToDigits(100*float64(part)/float64(whole)), 'f', -1, 64) + "%"
	}
	return fmt.Sprintf("The time budget allowed a random sample of %s of the %s subjects, and %s of it regressed. "+
		"With 95%% confidence, %s to %s of the list regresses: %s to %s. "+
		"A cause that breaks %s or more shows in such a sample 95 times in 100; a smaller one may have been missed.",
		Number(e.Sampled), Number(e.Total), percent(e.Regressed, e.Sampled), percent(e.Least, e.Total), percent(e.Most, e.Total),
		Number(e.Least), Count(e.Most, "subject"), Count(e.Detectable, "subject"))
}

// roundToDigits keeps three, so that a small share is not shown as none.
func roundToDigits(value float64) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 3, 64), 64)
	return rounded
}

// Share is the number of subjects with one verdict.
type Share struct {
	Verdict  results.Verdict `json:"verdict"`
	Meaning  string          `json:"meaning"`
	Compared bool            `json:"compared"`
	Count    int             `json:"count"`
	// Reasons split the count, the commonest first.
	Reasons []ReasonCount `json:"reasons,omitempty"`
}

// ReasonCount is the number of subjects with one reason for their verdict.
type ReasonCount struct {
	Reason results.Reason `json:"reason"`
	Count  int            `json:"count"`
}

// Shares lists the verdicts that occur, in the order of summaries.
func (r *Run) Shares() []Share {
	shares := []Share{}
	for _, verdict := range Verdicts() {
		share := Share{Verdict: verdict, Meaning: Meaning(verdict), Compared: verdict.Compared(), Count: r.Tally.Verdicts[verdict]}
		if verdict == Pending {
			share.Count = r.Tally.Pending
		}
		reasons := r.Tally.Reasons[verdict]
		for _, reason := range slices.Sorted(maps.Keys(reasons)) {
			share.Reasons = append(share.Reasons, ReasonCount{reason, reasons[reason]})
		}
		slices.SortStableFunc(share.Reasons, func(a, b ReasonCount) int { return cmp.Compare(b.Count, a.Count) })
		if share.Count > 0 {
			shares = append(shares, share)
		}
	}
	return shares
}

var meanings = map[results.Verdict]string{
	results.Regressed:    "works on start, not on end",
	results.Fixed:        "works on end, not on start",
	results.Slower:       "takes at least twice the time or memory to compile on end",
	results.Changed:      "same outcome, different messages",
	results.Unchanged:    "same outcome, same messages",
	results.Passed:       "works on end; start was not run",
	results.Failing:      "builds on neither toolchain",
	results.Flaky:        "the difference did not repeat",
	results.Inconclusive: "stopped by a limit or a fault",
	results.Broken:       "could not be fetched or prepared",
	results.Skipped:      "the list says to skip it",
	Pending:              "no result yet",
}

// Meaning explains a verdict in a few words.
func Meaning(verdict results.Verdict) string { return meanings[verdict] }

// Number writes a count with commas between thousands.
func Number(n int) string { return humanize.Comma(int64(n)) }

// Count writes a number with its noun.
func Count(n int, noun string) string { return english.Plural(n, noun, noun+"s") }
