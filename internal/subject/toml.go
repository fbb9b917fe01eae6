package subject

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/BurntSushi/toml"

	"cratequake/internal/fault"
	"cratequake/internal/text/tomlguard"
)

// TOML is decoded whole, at many times its size in memory. Text lists stream, and can carry options too.
const largestTOML = 16 << 20

// bytesPerEntry is how much of the limit on size allows one key, table or item.
const bytesPerEntry = 32

// tomlLimit grows with the limit on subjects, so that one flag raises both.
func (o ListOptions) tomlLimit() int64 {
	return int64(largestTOML * min(max(float64(o.MaxSubjects)/DefaultMaxSubjects, 1), 1<<20))
}

// tomlEntry is one [[subject]].
type tomlEntry struct {
	text, version, ref string
	options            Options
}

func (r *listReader) readTOML(text io.Reader) error {
	limit := r.options.tomlLimit()
	source, err := io.ReadAll(io.LimitReader(text, limit+1))
	if err != nil {
		return r.readFailure(err)
	}
	if int64(len(source)) > limit {
		return fault.Input("%s is larger than the limit of %d MiB on TOML; use a text list, or raise --max-subjects, which allows %d MiB for each %d",
			r.name, limit>>20, largestTOML>>20, DefaultMaxSubjects)
	}
	number := 0
	for text := range strings.Lines(string(source)) {
		if number++; len(strings.TrimRight(text, "\r\n")) > r.options.MaxLine {
			return r.at(number, r.tooLong())
		}
	}
	var document map[string]any
	err = decodeTOML(r.name, string(source), limit, &document)
	if errors.Is(err, tomlguard.ErrTooMany) {
		return fault.Input("%w; use a text list, or raise --max-subjects", err)
	} else if err != nil {
		return err
	}
	if _, hasOverrides := document["crates"].(map[string]any); hasOverrides || document["github-repos"] != nil || document["demo-crates"] != nil {
		return fault.Input("%s is crater's config.toml, which lists exceptions and not subjects; "+
			"pass it with --overrides, and choose subjects with --list or --crates", r.name)
	}
	if document["package"] != nil || document["workspace"] != nil {
		return fault.Input("%s is a cargo file, not a list; to check its project, run `cratequake check ./FOLDER`", r.name)
	}
	seen := map[string]Options{}
	for _, key := range slices.Sorted(maps.Keys(document)) {
		place := locator{rest: string(source), line: 1}
		entries := asList(document[key])
		if _, isText := document[key].(string); isText && key != "subject" && key != "subjects" {
			r.warn(place.find(key), "ignored %s; subjects are in [[subject]] tables", quote(key))
			continue
		}
		if key != "subject" && key != "subjects" {
			r.emit(place.find(key), Subject{}, fmt.Errorf("%s is unknown; write each subject as a [[subject]] table", quote(key)))
			continue
		}
		place.find(key) // Past any title.
		for _, value := range entries {
			entry, err := decodeEntry(value)
			line := place.findString(entry.text)
			var s Subject
			if err == nil {
				s, err = r.subjectOfEntry(entry, seen)
			}
			r.emit(line, s, err)
		}
	}
	return nil
}

// subjectOfEntry refuses a duplicate with other limits, because only one of the two would count.
func (r *listReader) subjectOfEntry(entry tomlEntry, seen map[string]Options) (Subject, error) {
	if err := entry.options.normalise(); err != nil {
		return Subject{}, err
	}
	s, err := r.parser.parsePinned(entry.text+entry.options.Suffixes(), entry.version, entry.ref)
	switch {
	case err != nil:
		return s, err
	case entry.version != "" && s.Kind != Crate:
		return s, fmt.Errorf("%s is not a crate and has no version; a repository takes ref", s)
	case entry.ref != "" && s.Kind != Repository:
		return s, fmt.Errorf("%s is not a repository and has no ref; a crate takes version", s)
	}
	o, limits := &s.Options, entry.options
	o.Memory, o.Disk, o.CPUs, o.Timeout = limits.Memory, limits.Disk, limits.CPUs, limits.Timeout
	o.Skip, o.SkipTests = limits.Skip, limits.SkipTests
	if earlier, listed := seen[s.Key()]; listed && !reflect.DeepEqual(earlier, s.Options) {
		return s, fmt.Errorf("%s is listed above with other limits or skips; keep one entry", s)
	}
	seen[s.Key()] = s.Options
	return s, nil
}

func decodeEntry(value any) (tomlEntry, error) {
	var entry tomlEntry
	fields, isTable := value.(map[string]any)
	if !isTable {
		return entry, assign(&entry.text, value)
	}
	var problem error
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if err := entry.set(strings.ReplaceAll(key, "_", "-"), fields[key]); err != nil {
			problem = cmp.Or(problem, fmt.Errorf("%s: %w", quote(key), err))
		}
	}
	if problem == nil && entry.text == "" {
		problem = errors.New(`the next entry names no subject; add name = "owner/repo"`)
	}
	return entry, problem
}

func (e *tomlEntry) set(key string, value any) (err error) {
	o := &e.options
	texts := map[string]*string{"version": &e.version, "manifest-path": &o.ManifestPath, "target": &o.Target}
	switches := map[string]*bool{
		"all-features": &o.AllFeatures, "no-default-features": &o.NoDefaultFeatures, "skip": &o.Skip, "skip-tests": &o.SkipTests,
	}
	switch {
	case slices.Contains(subjectHeadings, key):
		return assignOnce(&e.text, value)
	case slices.Contains(refHeadings, key):
		return assignOnce(&e.ref, value)
	case texts[key] != nil:
		return assign(texts[key], value)
	case switches[key] != nil:
		return assign(switches[key], value)
	case key == "default-features":
		err = assign(&o.NoDefaultFeatures, value)
		o.NoDefaultFeatures = !o.NoDefaultFeatures
	case key == "features":
		for _, item := range asList(value) {
			var feature string
			err = cmp.Or(err, assign(&feature, item))
			o.Features = append(o.Features, feature)
		}
	case key == "memory":
		o.Memory, err = sizeWithUnit(value)
	case key == "disk":
		o.Disk, err = sizeWithUnit(value)
	case key == "timeout":
		if o.Timeout, err = time.ParseDuration(fmt.Sprint(value)); err != nil || o.Timeout <= 0 {
			return errors.New(`write a time with its unit, such as "30m"`)
		}
	case key == "cpus":
		const mostCPUs = 1 << 16
		whole, _ := value.(int64)
		fraction, _ := value.(float64)
		if o.CPUs = float64(whole) + fraction; !(o.CPUs > 0 && o.CPUs <= mostCPUs) {
			return errors.New("write a number above zero, such as 2 or 0.5")
		}
	default:
		return errors.New("no such option; use name, ref, version, manifest-path, features, all-features, no-default-features, " +
			"target, memory, disk, cpus, timeout, skip or skip-tests")
	}
	return err
}

// sizeWithUnit catches memory = 2048, which was not meant as bytes.
func sizeWithUnit(value any) (int64, error) {
	size, err := ParseSize(fmt.Sprint(value))
	if err == nil && size < 1<<20 {
		err = errors.New(`that is under one megabyte; write a size with its unit, such as "4g"`)
	}
	return size, err
}

func assign[T string | bool](to *T, value any) error {
	typed, fits := value.(T)
	if !fits {
		if _, wantsText := any(typed).(string); wantsText {
			return errors.New("write the value as a string in quotes")
		}
		return errors.New("write true or false, without quotes")
	}
	*to = typed
	return nil
}

func assignOnce(to *string, value any) error {
	if *to != "" {
		return fmt.Errorf("another key of the entry already gives %s; keep one", quote(*to))
	}
	return assign(to, value)
}

// asList evens out the ways in which one value or several decode.
func asList(value any) []any {
	switch value := value.(type) {
	case []any:
		return value
	case []map[string]any:
		list := make([]any, len(value))
		for i, table := range value {
			list[i] = table
		}
		return list
	}
	return []any{value}
}

func decodeTOML(name, source string, limit int64, into *map[string]any) error {
	entries := int(limit / bytesPerEntry)
	if err := tomlguard.CheckUpTo(source, entries); errors.Is(err, tomlguard.ErrTooMany) {
		return fault.Input("%s %w, over the limit of %d", name, err, entries)
	} else if err != nil {
		return fault.Input("%s %w; flatten it", name, err)
	}
	// A comment may be in a legacy encoding. A subject that is, is refused later.
	_, err := toml.Decode(strings.ToValidUTF8(source, "\ufffd"), into)
	if syntax, is := errors.AsType[toml.ParseError](err); is {
		return fault.Input("%s, line %d: not valid TOML (%s); correct it", name, syntax.Position.Line, quote(syntax.Message))
	}
	if err != nil {
		return fault.Input("%s is not valid TOML (%w); correct it", name, err)
	}
	return nil
}

// locator finds the lines of values in document order, because the TOML library does not tell them.
type locator struct {
	rest string
	line int
	// misses bounds the searches that read to the end, which only strings with escapes cause.
	misses int
}

func (l *locator) findString(text string) int {
	if text == "" {
		return l.line
	}
	return l.find(`"`+text+`"`, "'"+text+"'")
}

// find moves past the next of the spellings outside a comment line. If there is none, it stays where it is.
func (l *locator) find(spellings ...string) int {
	const mostMisses = 20
	if l.misses > mostMisses {
		return l.line
	}
	number, passed := l.line, 0
	for text := range strings.Lines(l.rest) {
		for _, spelling := range spellings {
			if i := strings.Index(text, spelling); i >= 0 && !strings.HasPrefix(trimBlank(text), "#") {
				l.rest, l.line = l.rest[passed+i+len(spelling):], number
				return number
			}
		}
		number, passed = number+1, passed+len(text)
	}
	l.misses++
	return l.line
}
