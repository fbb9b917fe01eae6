package cargo

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
)

// table is TOML of unknown shape. Manifests and configurations are held so because the keys that we do not know must stay.
type table map[string]any

func (t table) encode() ([]byte, error) {
	var text bytes.Buffer
	encoder := toml.NewEncoder(&text)
	encoder.Indent = ""
	err := encoder.Encode(t)
	return text.Bytes(), err
}

// table follows keys to a nested table, and is nil where there is none.
func (t table) table(keys ...string) table {
	for _, key := range keys {
		t, _ = t[key].(map[string]any)
	}
	return t
}

func (t table) text(key string) string {
	text, _ := t[key].(string)
	return text
}

func (t table) texts(key string) []string {
	items, _ := t[key].([]any)
	var texts []string
	for _, item := range items {
		if text, ok := item.(string); ok {
			texts = append(texts, text)
		}
	}
	return texts
}

// tables reads a list of tables, whether it is written as [[key]] or inline.
func (t table) tables(key string) []table {
	var tables []table
	switch list := t[key].(type) {
	case []map[string]any:
		for _, item := range list {
			tables = append(tables, item)
		}
	case []any:
		for _, item := range list {
			if entry, ok := item.(map[string]any); ok {
				tables = append(tables, entry)
			}
		}
	}
	return tables
}

// list reads a value that may be one item or a list of them.
func (t table) list(key string) []any {
	switch value := t[key].(type) {
	case nil:
		return nil
	case []any:
		return value
	case []map[string]any:
		return listOf(value)
	default:
		return []any{value}
	}
}

// words reads a list of texts, or one text with spaces between them.
func (t table) words(key string) []string {
	return append(t.texts(key), strings.Fields(t.text(key))...)
}

// listOf makes a list like those that decoding gives.
func listOf[T any](items []T) []any {
	list := make([]any, len(items))
	for i, item := range items {
		list[i] = item
	}
	return list
}

// children lists the tables directly within t, in order of key.
func (t table) children() []table {
	var children []table
	for _, key := range slices.Sorted(maps.Keys(t)) {
		if child := t.table(key); child != nil {
			children = append(children, child)
		}
	}
	return children
}

// ensure follows keys to a nested table, and makes those that are missing.
func (t table) ensure(keys ...string) table {
	for _, key := range keys {
		if t.table(key) == nil {
			t[key] = map[string]any{}
		}
		t = t.table(key)
	}
	return t
}

// mapTexts rewrites a text, or each text of a list.
func (t table) mapTexts(key string, change func(string) string) {
	switch value := t[key].(type) {
	case string:
		t[key] = change(value)
	case []any:
		texts := t.texts(key)
		for i, text := range texts {
			texts[i] = change(text)
		}
		t[key] = listOf(texts)
	}
}

// clone copies the nested tables too. Lists are shared, so they are replaced and never changed.
func (t table) clone() table {
	copied := table{}
	for key, value := range t {
		if child := t.table(key); child != nil {
			value = map[string]any(child.clone())
		}
		copied[key] = value
	}
	return copied
}
