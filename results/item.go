package results

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// item is the method, type, macro, feature or library that a message is about.
type item struct {
	name string
	// inStd means that the name resolves to the standard library.
	inStd bool
}

// namingMessages match the messages that name their item, which is the first group.
var namingMessages = regexp.MustCompile(strings.NewReplacer("NAME", "[`']([^`']+)[`']").Replace(`^(?:` + strings.Join([]string{
	`no [a-z ,]+ named NAME found`,
	`no field NAME on type`,
	`(?:struct|variant|union) \S+ (?:has no|does not have a) field named NAME`,
	`cannot find [a-z ,]+ NAME in `,
	`failed to resolve: (?:could not find|use of [a-z ]+) NAME`,
	`unresolved imports? NAME`,
	`(?:method|type|const) NAME is not a member of trait`,
	`not all trait items implemented, missing: NAME`,
	`NAME is ambiguous`,
	`(?:unknown feature|use of unstable library feature|the feature) NAME`,
	`use of deprecated [a-z ]+ NAME`,
	`(?:can't find crate for|could not find native static library) NAME`,
}, "|") + `)`))

var (
	definedInStd = regexp.MustCompile(`(?m)^note: (?:method|function|associated function) defined here\n *--> .*library/(?:core|alloc|std)/src/`)
	boundInStd   = regexp.MustCompile("(?m)^note: required by a bound in `([^`]+)`\n *--> .*library/(?:core|alloc|std)/src/")
	ambiguous    = regexp.MustCompile("multiple `(\\w+)` found")
	stdCandidate = regexp.MustCompile("candidate #\\d+ is defined in (?:an impl of )?the trait `(?:(?:std|core|alloc)::[\\w:]+|Iterator|Ord)`")
)

// itemOf reads a message's item from the message alone.
func itemOf(code, message, rendered string) item {
	if match := namingMessages.FindStringSubmatch(message); match != nil {
		name := cmp.Or(match[1:]...)
		return item{name: firstLine(cmp.Or(lastName(name), name))}
	}
	if match := ambiguous.FindStringSubmatch(rendered); match != nil && code == "E0034" {
		return item{match[1], stdCandidate.MatchString(rendered)}
	}
	quoted := snippetOf(rendered)
	// "feature has been removed" only underlines it. So does "`Bag` is not an iterator", for a `count` that Bag has lost.
	if code == "E0557" || code == "E0599" {
		return item{name: lastName(quoted.primary)}
	}
	bound := boundInStd.FindStringSubmatch(rendered)
	callsStd := definedInStd.MatchString(rendered) || bound != nil && lastName(bound[1]) == quoted.callee
	if callsStd && quoted.callee != "" && !isEveryday(quoted.callee) {
		return item{quoted.callee, true}
	}
	return item{}
}

// everydayNames are so old and so common that an error at one of them says nothing about what changed.
var everydayNames = strings.Fields(`new default from into try_from try_into from_str parse clone cloned copied to_string to_owned to_vec
	as_ref as_mut as_str as_slice as_bytes as_ptr as_mut_ptr borrow borrow_mut deref eq cmp partial_cmp fmt hash drop len is_empty
	get get_mut set push push_str pop insert remove extend contains contains_key entry iter iter_mut into_iter next map map_err and_then
	filter filter_map flat_map fold for_each zip chain find any all sum collect min max ok ok_or unwrap unwrap_or unwrap_or_else expect
	read write write_all send spawn join split replace swap take transmute with_capacity Some Ok Err`)

func isEveryday(name string) bool { return len(name) < 3 || slices.Contains(everydayNames, name) }

// title puts the item back into a masked message.
func (i item) title(message string) string {
	keep := func(quoted string) string {
		for name := range strings.SplitSeq(quoted, "`") {
			if name == i.name || lastName(name) == i.name {
				return "`" + name + "`"
			}
		}
		return maskName(quoted)
	}
	return i.appendTo(firstLine(quotedNames.ReplaceAllStringFunc(firstLine(message), keep)))
}

// appendTo names the item after a text that lacks it.
func (i item) appendTo(text string) string {
	switch {
	case i.name == "" || strings.Contains(text, i.name+"`") || strings.Contains(text, i.name+"'"):
		return text
	case i.inStd:
		return text + ", in a call of the standard library's `" + i.name + "`"
	}
	return text + ", at `" + i.name + "`"
}

// collisionLint warns of a call whose name the standard library has too, though not yet as stable.
const collisionLint = "unstable_name_collisions"

// forewarnings are the good side's warnings, as evidence about the bad side's errors. The zero value has none.
type forewarnings struct {
	byPlace messageIndex
	// capped is the good side's LintsCapped.
	capped bool
	// collisions are the warnings of collisionLint that the bad side no longer gives, since their items are stable there.
	collisions []Message
	// notices are those of cargo about the future, which are all that shows of a dependency's warnings.
	notices []Message
	// misfits are the bad side's errors about the items of a trait's implementation, in the order of their places.
	misfits []Message
}

func forewarningsOf(good, bad *survey) forewarnings {
	w, remaining := forewarnings{byPlace: good.messagesByPlace(), capped: good.LintsCapped}, bad.messagesByPlace()
	for _, d := range good.Diagnostics {
		same := func(m Message) bool {
			return m.Level == Warning && m.Code == collisionLint && m.Column == d.Message.Column
		}
		if d.Message.Code == collisionLint && !slices.ContainsFunc(remaining[d.Message.place()], same) {
			w.collisions = append(w.collisions, d.Message)
		} else if d.Message.Code == FutureIncompatible {
			w.notices = append(w.notices, d.Message)
		}
	}
	for _, d := range bad.Diagnostics {
		if d.Message.Code == missingItems || d.Message.Code == strayMethod {
			w.misfits = append(w.misfits, d.Message)
		}
	}
	slices.SortStableFunc(w.misfits, func(a, b Message) int { return a.Line - b.Line })
	w.misfits = slices.CompactFunc(w.misfits, func(a, b Message) bool { return a.place() == b.place() && a.Message == b.Message })
	return w
}

// An implementation gets both of these errors when its trait renames a method.
const (
	missingItems = "E0046"
	strayMethod  = "E0407"
)

// formerName finds the old name of a method that an implementation now lacks, if it has an old one for each that it lacks.
func (w forewarnings) formerName(m Message) string {
	if m.Code != missingItems {
		return ""
	}
	var strays []string
	for _, other := range w.misfits {
		if other.Package != m.Package || other.File != m.File || other.Line < m.Line {
			continue
		}
		if other.Code == strayMethod {
			strays = append(strays, itemOf(other.Code, other.Message, other.Rendered).name)
		} else if other.Line > m.Line {
			break
		}
	}
	if lacking := strings.Count(m.Message, "`") / 2; len(strays) < max(lacking, 1) {
		return ""
	}
	return strays[0]
}

// typeErrors are those that a call can get by resolving to another method.
var typeErrors = strings.Fields("E0034 E0061 E0107 E0277 E0282 E0283 E0308 E0369 E0382 E0593 E0596 E0599 E0600 E0608 E0609 E0614 E0631")

// about finds an error's item, and the lint that warned of the error on the good side.
func (w forewarnings) about(m Message) (found item, lint string) {
	found = itemOf(m.Code, m.Message, m.Rendered)
	found.name = cmp.Or(w.formerName(m), found.name)
	if name := w.collisionNear(m, found); name != "" {
		return item{name, true}, collisionLint
	}
	warning, _ := w.byPlace.foretelling(m)
	return found, cmp.Or(warning.Code, w.noticedLint(m))
}

var lintNote = regexp.MustCompile("`#\\[(?:allow|warn)\\((\\w+)\\)\\]`")

// noticedLint names the lint that a notice gave at an error's place.
func (w forewarnings) noticedLint(m Message) string {
	place := fmt.Sprintf("/%s:%d:", m.File, m.Line)
	for _, notice := range w.notices {
		if notice.Package != m.Package || notice.Version != m.Version {
			continue
		}
		for warning := range strings.SplitSeq(notice.Rendered, "\n  warning: ") {
			if lint := lintNote.FindStringSubmatch(warning); lint != nil && strings.Contains(warning, place) {
				return lint[1]
			}
		}
	}
	return ""
}

// collisionNear names the newly stable method that a type error is at, or whose result it is about.
func (w forewarnings) collisionNear(m Message, own item) string {
	if len(w.collisions) == 0 || !slices.Contains(typeErrors, m.Code) {
		return ""
	}
	// A call's result is often kept in a variable, and used a few lines later.
	const reach = 5
	quoted, best, bestDistance := snippetOf(m.Rendered), "", reach+1
	for _, warning := range w.collisions {
		if warning.Package != m.Package || warning.File != m.File {
			continue
		}
		name, distance := lastName(snippetOf(warning.Rendered).primary), m.Line-warning.Line
		if quoted.quotes(warning.Line) {
			distance = 0
		}
		switch {
		case name == "" || distance < 0 || distance > reach:
		case name == own.name:
			return name
		case own.inStd, own.name != "" && distance > 0:
			// The error has a better explanation of its own.
		case distance < bestDistance, distance == bestDistance && strings.Contains(quoted.primary, name):
			best, bestDistance = name, distance
		}
	}
	return best
}
