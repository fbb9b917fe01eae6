package digest

import (
	"reflect"
	"slices"
	"strings"

	"cratequake/internal/text/redact"
	"cratequake/results"
)

// Logs are masked before they are stored. Reports get published, so they do not rely on that.
func cleanText(text string) string { return redact.Secrets(redact.Terminal(text)) }

// cleanLine keeps runs of spaces, which may be part of a folder's name.
func cleanLine(text string) string { return strings.ReplaceAll(cleanText(text), "\n", " ") }

// severalLines names the fields that keep their line ends.
var severalLines = []string{
	"Result.Detail", "Message.Message", "Message.Rendered", "Suggestion.Replacement", "Cause.Rendered", "Cause.Remedy", "Toolchain.Verbose",
}

// clean cleans every text in a value, so that no field can be forgotten. Types such as Verdict hold only our own words.
func clean[T any](value *T) { cleanValue(reflect.ValueOf(value), cleanLine) }

func cleanValue(value reflect.Value, cleaner func(string) string) {
	switch kind := value.Kind(); {
	// A Reduction is source code, which ReproduceFrom cleans as it shows it.
	case kind == reflect.Pointer && value.Type() != reflect.TypeFor[*results.Reduction]():
		cleanValue(value.Elem(), cleaner)
	case kind == reflect.Slice:
		for i := range value.Len() {
			cleanValue(value.Index(i), cleaner)
		}
	case kind == reflect.Struct:
		for field, inner := range value.Fields() {
			if inner.Kind() == reflect.String && slices.Contains(severalLines, value.Type().Name()+"."+field.Name) {
				cleanValue(inner, cleanText)
			} else if field.IsExported() {
				cleanValue(inner, cleanLine)
			}
		}
	case kind == reflect.String && value.Type() == reflect.TypeFor[string]():
		value.SetString(cleaner(value.String()))
	}
}

// Clip shortens text to about limit bytes, at a line's end where one is near, and marks the cut.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	text = strings.ToValidUTF8(text[:limit], "")
	if end := strings.LastIndexByte(text, '\n'); end > limit/2 {
		text = text[:end+1]
	}
	return text + "…"
}
