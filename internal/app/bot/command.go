package bot

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"cratequake/internal/fault"
	"cratequake/internal/report/markdown"
)

var (
	fenceLine = regexp.MustCompile("^(?:[-*+] +|\\d+[.)] +)?(`{3,}|~{3,})([^`]*)$")
	// Text that was copied from one of our own comments may hold the mark that markdown.Defuse adds.
	invisible = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u00a0", " ", markdown.ZeroWidthSpace, "", "\ufeff", "")
)

// commandsIn returns what follows the bot's name on each line that starts with it. As on GitHub, a name in a code block or in
// an HTML comment addresses nobody.
func commandsIn(body, name string) (commands []string) {
	var fence string
	var hidden, inParagraph bool
	for line := range strings.Lines(invisible.Replace(body)) {
		text := strings.TrimSpace(line)
		indented := strings.HasPrefix(line, "    ") || strings.HasPrefix(line, "\t")
		mark := fenceLine.FindStringSubmatch(text)
		wasInParagraph := inParagraph
		inParagraph = false
		switch {
		case fence != "":
			if mark != nil && strings.HasPrefix(text, fence) && mark[2] == "" {
				fence = ""
			}
		case hidden || strings.HasPrefix(text, "<!--"):
			hidden = !strings.Contains(text, "-->")
		case mark != nil:
			fence = mark[1]
		case text != "" && (wasInParagraph || !indented):
			inParagraph = true
			end := strings.IndexFunc(text, unicode.IsSpace)
			if end > 0 && strings.EqualFold(strings.TrimRight(text[:end], ":,"), "@"+name) {
				commands = append(commands, strings.TrimSpace(text[end:]))
			}
		}
	}
	return commands
}

type verb string

// The verbs are crater's. An edit has none, and is only arguments.
const (
	verbCheck       verb = "check"
	verbRun         verb = "run"
	verbEdit        verb = "edit"
	verbAbort       verb = "abort"
	verbRetry       verb = "retry"
	verbRetryReport verb = "retry-report"
	verbPing        verb = "ping"
	verbReloadACL   verb = "reload-acl"
)

var settingKeys = []string{
	"name", "start", "end", "mode", "crates", "cap-lints", "p", "baseline", "budget", "candidates",
	"ignore-blacklist", "requirement", "assign",
}

// keysOf lists the arguments that each verb takes.
var keysOf = map[verb][]string{
	verbCheck: settingKeys, verbRun: settingKeys, verbEdit: settingKeys,
	verbAbort: {"name"}, verbRetry: {"name"}, verbRetryReport: {"name"}, verbPing: nil, verbReloadACL: nil,
}

// command is one line that is addressed to the bot.
type command struct {
	verb verb
	// name is the experiment's, if one was given. It is not among the arguments.
	name      string
	arguments []argument
}

type argument struct{ key, value string }

func (c command) sets(keys ...string) bool {
	return slices.ContainsFunc(c.arguments, func(a argument) bool { return slices.Contains(keys, a.key) })
}

// A name becomes a folder of the destination and a part of the report's address.
var experimentName = regexp.MustCompile(`^[A-Za-z0-9][\w.-]{0,99}$`)

func parseCommand(line string) (command, error) {
	if strings.Contains(line, "\n") {
		return command{}, fault.Input("a comment can hold one command; put each of the others into a comment of its own")
	}
	words, err := splitWords(line)
	if err != nil {
		return command{}, err
	}
	c := command{verb: verbEdit}
	if words = joinArguments(words); len(words) > 0 && !strings.Contains(words[0], "=") {
		c.verb = verb(strings.TrimRight(strings.ToLower(words[0]), ".!?"))
		if c.verb == "cancel" {
			c.verb = verbAbort
		}
		if _, known := keysOf[c.verb]; !known {
			return c, fault.Input("there is no command %q", words[0])
		}
		words = words[1:]
	}
	for _, word := range words {
		if err := c.addArgument(word); err != nil {
			return c, err
		}
	}
	if c.verb == verbEdit && len(c.arguments) == 0 {
		return c, fault.Input("this changes nothing; add a command, or a setting such as p=1")
	}
	return c, nil
}

func (c *command) addArgument(word string) error {
	key, value, found := strings.Cut(word, "=")
	key, value = canonicalKey(key), strings.TrimSpace(value)
	switch {
	case !found:
		return fault.Input("%q is not a valid argument; write each as KEY=VALUE, with quotes around a value that has spaces", word)
	case !slices.Contains(keysOf[c.verb], key):
		return fault.Input("%s takes no %s=", c.verb, key)
	case value == "":
		return fault.Input("%s= needs a value", key)
	case c.sets(key) || key == "name" && c.name != "":
		return fault.Input("%s= is given twice; keep one", key)
	case key != "name":
		c.arguments = append(c.arguments, argument{key, value})
	case !experimentName.MatchString(value):
		return fault.Input("%q is not a valid experiment name; use letters, digits, dots and dashes, as in pr-129249", value)
	default:
		c.name = value
	}
	return nil
}

func canonicalKey(key string) string {
	key = strings.ReplaceAll(strings.ToLower(strings.TrimLeft(key, "-")), "_", "-")
	if key == "priority" {
		return "p"
	}
	return key
}

// closers gives the ends of each kind of quotation. Phones and mail programs make quotes curly.
var closers = map[rune]string{'"': `"”`, '“': `”“"`, '”': `”"`, '\'': "'’", '‘': "’'", '`': "`"}

// splitWords cuts at spaces that are neither quoted nor after a backslash.
func splitWords(line string) (words []string, _ error) {
	var word strings.Builder
	var closer string
	escaped := false
	endWord := func() {
		if word.Len() > 0 {
			words = append(words, word.String())
			word.Reset()
		}
	}
	for _, r := range line {
		switch {
		case escaped:
			word.WriteRune(r)
			escaped = false
		case r == '\\':
			escaped = true
		case strings.ContainsRune(closer, r):
			closer = ""
		case closer == "" && closers[r] != "":
			closer = closers[r]
		case closer == "" && unicode.IsSpace(r):
			endWord()
		default:
			word.WriteRune(r)
		}
	}
	if closer != "" {
		return nil, fault.Input("a quote is not closed")
	}
	endWord()
	return words, nil
}

// joinArguments undoes the spaces that people put around an "=" and after a comma.
func joinArguments(words []string) (joined []string) {
	for i, word := range words {
		key, _, hasValue := strings.Cut(word, "=")
		hasValue = hasValue || i+1 < len(words) && strings.HasPrefix(words[i+1], "=")
		isArgument := hasValue && slices.Contains(settingKeys, canonicalKey(key))
		last := len(joined) - 1
		switch {
		case last < 0:
			joined = append(joined, word)
		case isArgument:
			joined[last] = strings.TrimSuffix(joined[last], ",")
			joined = append(joined, word)
		case key == "" || strings.HasSuffix(joined[last], "=") || strings.HasSuffix(joined[last], ","):
			joined[last] += word
		default:
			joined = append(joined, word)
		}
	}
	return joined
}
