package reduce

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"cratequake/internal/text/tomlguard"
)

// manifest is a Cargo.toml as spans of text, so that what survives keeps the author's spelling.
type manifest struct {
	name, dir string
	tables    []*table
	comments  []span
}

type table struct {
	span
	key      toml.Key // empty before the first header
	settings []setting
}

type setting struct {
	span
	key      toml.Key // with the table's key in front
	value    string   // if it is a string
	path     string   // if it is an inline table that has one
	elements []element
}

// element is a string in an array, with its comma and its comment.
type element struct {
	span
	value string
}

var quotedElement = regexp.MustCompile(`#.*|(?:"([^"\\]*)"|'([^']*)')[ \t]*,?(?:[ \t]*#.*)?`)

// parseManifest finds where a statement ends by giving the decoder more lines until it is content.
func parseManifest(name, text string) *manifest {
	current := &table{}
	m := &manifest{name: name, dir: path.Dir(name), tables: []*table{current}}
	start, end := 0, 0
	for line := range strings.Lines(text) {
		continued := start < end
		end += len(line)
		if continued && !strings.ContainsAny(line, "]}") && !strings.Contains(line, `"""`) && !strings.Contains(line, "'''") {
			continue
		}
		if tomlguard.Check(text[start:end]) != nil {
			break
		}
		var decoded map[string]any
		meta, err := toml.Decode(text[start:end], &decoded)
		if err != nil {
			continue
		}
		source := strings.TrimRight(text[start:end], "\r\n")
		at := span{start, start + len(source)}
		start = end
		switch keys := meta.Keys(); {
		case strings.TrimSpace(source) == "":
		case len(keys) == 0:
			m.comments = append(m.comments, at)
		case strings.HasPrefix(strings.TrimSpace(source), "["):
			current = &table{span: at, key: keys[len(keys)-1]}
			m.tables = append(m.tables, current)
		default:
			current.add(at, source, keys, decoded)
		}
	}
	return m
}

func (t *table) add(at span, source string, keys []toml.Key, decoded any) {
	key := slices.MinFunc(keys, func(a, b toml.Key) int { return len(a) - len(b) })
	for _, part := range key {
		if inner, ok := decoded.(map[string]any); ok {
			decoded = inner[part]
		}
	}
	s := setting{span: at, key: slices.Concat(t.key, key)}
	switch value := decoded.(type) {
	case string:
		s.value = value
	case map[string]any:
		s.path, _ = value["path"].(string)
	case []any:
		offset := strings.IndexByte(source, '[')
		for _, match := range quotedElement.FindAllStringIndex(source[offset:], -1) {
			if text := source[offset+match[0] : offset+match[1]]; text[0] != '#' {
				where := span{at.start + offset + match[0], at.start + offset + match[1]}
				value, _, _ := strings.Cut(text[1:], text[:1])
				s.elements = append(s.elements, element{where, value})
			}
		}
	}
	t.settings, t.end = append(t.settings, s), at.end
}

func (m *manifest) settings() (all []setting) {
	for _, t := range m.tables {
		all = append(all, t.settings...)
	}
	return all
}

func (m *manifest) get(key string) string {
	for _, s := range m.settings() {
		if s.key.String() == key {
			return s.value
		}
	}
	return ""
}

func (m *manifest) runsCode() bool {
	return m.get("package.build") != "" || slices.ContainsFunc(m.settings(), func(s setting) bool {
		return identifier(s.key.String()) == "lib.proc_macro"
	})
}

func identifier(name string) string { return strings.ReplaceAll(name, "-", "_") }

// dependency is the name of the dependency that a key belongs to, if any.
func dependency(key toml.Key) string {
	for i, part := range key {
		if strings.HasSuffix(part, "dependencies") && i+1 < len(key) {
			return key[i+1]
		}
	}
	return ""
}

var targetFolders = map[string]string{"bin": "src/bin", "test": "tests", "bench": "benches", "example": "examples"}

// dangling lists the members, targets and path dependencies whose files are in before and not in after.
func (m *manifest) dangling(before, after snapshot) (spans []span) {
	lost := func(relative string) bool {
		return relative != "" && slices.ContainsFunc([]string{"", "/" + manifestName, ".rs", "/main.rs"}, func(suffix string) bool {
			name := path.Join(m.dir, relative+suffix)
			return before[name] != nil && after[name] == nil
		})
	}
	for _, t := range m.tables {
		for _, s := range t.settings {
			last, folder := s.key[len(s.key)-1], targetFolders[t.key.String()]
			switch {
			case last == "path" && len(s.key) == len(t.key)+1 && lost(s.value),
				last == "name" && folder != "" && lost(path.Join(folder, s.value)):
				spans = append(spans, t.span)
			case lost(s.path), (last == "build" || last == "path") && lost(s.value):
				spans = append(spans, s.span)
			case strings.HasSuffix(last, "members"):
				for _, e := range s.elements {
					if lost(e.value) {
						spans = append(spans, e.span)
					}
				}
			}
		}
	}
	return spans
}

var (
	blankRun      = regexp.MustCompile(`(\r?\n){3,}`)
	danglingComma = regexp.MustCompile(`", ?\]`)
)

func tidyManifest(f *file) *file {
	text := danglingComma.ReplaceAllString(blankRun.ReplaceAllString(f.text, "\n\n"), `"]`)
	return newFile(strings.TrimSpace(text)+"\n", f.mode, nil)
}
