package defaults

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"cratequake/internal/fault"
	"cratequake/internal/text/redact"
	"cratequake/internal/text/tomlguard"
)

// Kind is the type of a value in TOML.
type Kind int

// The kinds of value. A List holds only strings.
const (
	Text Kind = iota
	Number
	Switch
	List
	Table
	Other
)

// Entry is one key of a file, with its value as a flag would take it.
type Entry struct {
	Key   string
	Value string
	Kind  Kind
	Line  int
}

func (f *File) parse(text string) error {
	if err := tomlguard.Check(text); err != nil {
		return fault.Input("%s %v; write one key = value a line", redact.Line(f.Path), err)
	}
	var values map[string]toml.Primitive
	meta, err := toml.Decode(text, &values)
	if syntax, ok := errors.AsType[toml.ParseError](err); ok {
		return f.Refuse(syntax.Position.Line, `%s; write one key a line, with text in straight quotes, as in end = "beta"`, syntax.Message)
	} else if err != nil {
		return fault.Input("%s: %w", redact.Line(f.Path), err)
	}
	for _, key := range meta.Keys() {
		entry := Entry{Key: key[0]}
		if slices.ContainsFunc(f.Entries, func(e Entry) bool { return e.Key == entry.Key }) {
			continue
		}
		located, _ := errors.AsType[toml.ParseError](meta.PrimitiveDecode(values[entry.Key], (*capture)(&entry)))
		if entry.Line = located.Position.Line; entry.Line == 0 {
			entry.Line = lineOfTable(text, entry.Key)
		}
		if strings.Contains(entry.Value, "\ufffd") {
			return f.Refuse(entry.Line, "the value of %s is not UTF-8; save the file as UTF-8", entry.Key)
		}
		f.Entries = append(f.Entries, entry)
	}
	return nil
}

// capture takes a value and then fails, because the decoder tells a key's line only in an error.
type capture Entry

func (c *capture) UnmarshalTOML(value any) error {
	c.Value, c.Kind = flagText(value)
	return errors.New("captured")
}

func flagText(value any) (string, Kind) {
	switch value := value.(type) {
	case string:
		return strings.TrimSpace(value), Text
	case int64, float64:
		return fmt.Sprint(value), Number
	case bool:
		return fmt.Sprint(value), Switch
	case map[string]any, []map[string]any:
		return "", Table
	case []any:
		items := make([]string, len(value))
		for i, item := range value {
			var kind Kind
			if items[i], kind = flagText(item); kind != Text {
				return "", Other
			}
		}
		return strings.Join(items, ","), List
	}
	return "", Other
}

// lineOfTable finds a table that only a dotted name implies, for which the decoder has no line.
func lineOfTable(text, name string) int {
	return 1 + max(0, slices.IndexFunc(strings.Split(text, "\n"), func(line string) bool {
		return strings.HasPrefix(strings.TrimLeft(line, " \t[\"'"), name)
	}))
}
