// Package markdown writes GitHub's Markdown. Strangers' text goes only into code spans and code blocks,
// where it can mention nobody, link nowhere and open no tag.
package markdown

import (
	"strings"

	"cratequake/internal/report/digest"
)

// Backticks gives a run longer than any in text, and at least shortest.
func Backticks(text string, shortest int) string {
	run := strings.Repeat("`", shortest)
	for strings.Contains(text, run) {
		run += "`"
	}
	return run
}

// GitHub's parser takes no run of more than 80 backticks for a code span's end, and counts a fence's only up to 255.
var longRuns = strings.NewReplacer(strings.Repeat("`", 20), strings.Repeat("`", 20)+" ")

func code(text string) string {
	text = longRuns.Replace(digest.Clip(strings.ReplaceAll(text, "\n", " "), 300))
	if text == "" || strings.Contains(text, "`") {
		text = " " + text + " "
	}
	delimiter := Backticks(text, 1)
	return delimiter + text + delimiter
}

// cell is code for a table, which a bar would end even inside a code span.
func cell(text string) string { return code(strings.ReplaceAll(text, "|", "¦")) }

func block(language, text string) string {
	text = longRuns.Replace(strings.TrimRight(text, "\n"))
	fence := Backticks(text, 3)
	return fence + language + "\n" + text + "\n" + fence + "\n\n"
}

var unsafeInLink = strings.NewReplacer(
	" ", "%20", "(", "%28", ")", "%29", "<", "%3C", ">", "%3E", "`", "%60", `\`, "%5C", "|", "%7C", `"`, "%22", "\n", "", "\r", "", "\t", "",
)

// link gives the label alone when there is no address.
func link(label, address string) string {
	if address == "" {
		return label
	}
	return "[" + label + "](" + unsafeInLink.Replace(address) + ")"
}
