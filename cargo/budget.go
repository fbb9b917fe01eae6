package cargo

import (
	"cratequake/internal/buildlog/logcap"
	"cratequake/results"
)

const logAdvice = "[the log is over its limit; raise it with --max-log-size]"

// budget bounds the memory that one kind of a build's output can take.
type budget struct {
	size, spent int
	exceeded    bool
}

// budgetFor grows with the log, so that one flag raises both. It does not shrink, so that a small log changes no verdict.
func budgetFor(log *logcap.Log) budget {
	const least, timesTheLog = 64 << 20, 12
	return budget{size: max(least, timesTheLog*min(log.Size(), 1<<40))}
}

// spend tells whether there is room to keep one more item that has this much text.
func (b *budget) spend(text int) bool {
	const overhead = 300
	if text+overhead > b.size-b.spent {
		b.exceeded = true
		return false
	}
	b.spent += text + overhead
	return true
}

func (b *budget) halfSpent() bool { return b.spent > b.size/2 }

func sizeOf(m results.Message) int {
	const suggestionOverhead = 100
	size := len(m.Message) + len(m.Rendered) + len(m.Code) + len(m.File)
	for _, s := range m.Suggestions {
		size += len(s.Help) + len(s.File) + len(s.Replacement) + suggestionOverhead
	}
	return size
}

// tooManyValues tells whether a line of JSON would take many times its length to decode, as [0,0,0,…] does for a list of spans.
func tooManyValues(line string) bool {
	const mostValues = 200_000
	if len(line) <= mostValues {
		return false
	}
	values, inString := 0, false
	for i := 0; i < len(line) && values <= mostValues; i++ {
		switch c := line[i]; {
		case c == '\\':
			i++
		case c == '"':
			inString = !inString
		case !inString && (c == ',' || c == '{'):
			values++
		}
	}
	return values > mostValues
}
