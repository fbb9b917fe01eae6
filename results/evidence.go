package results

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// clueKind is a sort of evidence that two causes come from one change. The strongest is first.
type clueKind int

const (
	sameItem clueKind = iota
	sameLint
	sameWording
	sameDependency
	sameCall
	sameCode
	sameLine
	sameDerive
	sameMerge
	sameFirstBad
	// nearItem is no clue of a cause's own: it is found among the other causes.
	nearItem
	// sameCause has no text for readers, since it never joins two causes.
	sameCause
)

// clue is shared by the causes of one change.
type clue struct {
	kind clueKind
	key  string
}

var clueTexts = map[clueKind]string{
	sameItem:       "they are about the same name",
	sameLint:       "the same lint warned about them or reports them",
	sameWording:    "they are the same error",
	sameDependency: "they are the same error in releases of one dependency",
	sameCall:       "they are at calls of the same method",
	sameCode:       "they are the same error in the same code",
	sameLine:       "they are on the same line",
	sameDerive:     "they come from the same derive attribute",
	sameMerge:      "the same merge is the first bad one",
	sameFirstBad:   "they have the same message and the same first bad toolchain",
	nearItem:       "they are on lines that call the same method of the standard library",
}

// evidence is what one subject's cause says about the change behind it.
type evidence struct {
	// item is set only where it tells changes apart.
	item item
	// message is the error without its package, and wording the same without what belongs to one subject.
	message, wording string
	calls            []string
	clues            []clue
	// ofPatch means that the sides differ by a patch. One library changes few names, so even an everyday one then tells.
	ofPatch bool
}

func (e *evidence) add(kind clueKind, parts ...string) {
	e.clues = append(e.clues, clue{kind, strings.Join(parts, "\x00")})
}

var (
	messageLine = regexp.MustCompile(`^(?:error|warning)(?:\[\w+\])?: (.*)`)
	// genericCodes and genericText are the errors that many unrelated changes give.
	genericCodes = strings.Fields(`E0004 E0015 E0034 E0038 E0046 E0053 E0061 E0080 E0106 E0107 E0119 E0133 E0252 E0255 E0271 E0275 E0276 E0277
		E0282 E0283 E0284 E0308 E0309 E0310 E0311 E0369 E0373 E0382 E0391 E0405 E0412 E0423 E0425 E0428 E0432 E0433 E0477 E0478 E0491 E0499
		E0502 E0503 E0505 E0506 E0507 E0512 E0515 E0521 E0592 E0593 E0596 E0597 E0599 E0600 E0603 E0604 E0605 E0606 E0608 E0609 E0614 E0616
		E0618 E0621 E0624 E0631 E0659 E0700 E0716 E0790`)
	genericText = regexp.MustCompile(`^(?:expected |unexpected |no rules expected|cannot find |lifetime may not live|future cannot be|` +
		`implementation of .* is not general|higher-ranked |overflow |recursion limit|reached the |(?:proc.macro|custom attribute).* panicked|` +
		`linking with|cargo failed without)|^build script: (?:it failed|.*(?:explicit panic|on a .None. value|exit (?:status|code): \d+\)?)$)`)
	// broadLints fire for many reasons, so their names alone prove nothing.
	broadLints = regexp.MustCompile(`^(?:dead_code|deprecated|unused\w*)$`)
)

// evidenceOf reads only the cause, so that it serves for results of any age and for crater's.
func evidenceOf(subject string, c Cause, experiment Experiment) evidence {
	e := evidence{message: strings.TrimPrefix(c.Title, c.Package+" "+c.Version+": ")}
	e.ofPatch = experiment.Start.Version == experiment.End.Version && strings.Contains(experiment.End.Name, "+patch=")
	switch c.Reason {
	case ReasonCompiler, ReasonLint, ReasonDependency, ReasonBuildScript, ReasonCargo, ReasonLinker:
		e.read(subject, c)
	case ReasonOOM, ReasonTimeout, ReasonDisk, ReasonSandbox:
		e.wording = e.message
	default:
		// The id of a crash or of a test is evidence enough.
		e.add(sameCause, c.ID)
	}
	if c.Reason == ReasonDependency {
		e.add(sameCause, c.ID)
		e.add(sameDependency, c.Package, e.wording)
	}
	if len(e.clues) == 0 {
		e.add(sameCause, c.ID, subject)
	}
	return e
}

func (e *evidence) read(subject string, c Cause) {
	match := messageLine.FindStringSubmatch(c.Rendered)
	hasPrefix := func(prefix string) bool { return strings.HasPrefix(e.message, prefix) }
	if match == nil || slices.ContainsFunc([]string{"build script: ", "cargo: ", "link", "gone: "}, hasPrefix) {
		e.wording = number.ReplaceAllString(e.message, "N")
		if !genericText.MatchString(e.message) && !slices.Contains(genericCodes, c.Code) {
			e.add(sameWording, e.wording)
		}
		return
	}
	if c.Code == FutureIncompatible {
		e.readNotice(c)
		return
	}
	text, quoted := match[1], snippetOf(c.Rendered)
	about := item{c.Item, c.ItemInStd}
	if about.name == "" {
		about = itemOf(c.Code, text, c.Rendered)
	}
	e.message, e.wording = withCode(c.Code, about.appendTo(firstLine(text))), withCode(c.Code, maskNames(text))
	e.calls = quoted.calls
	e.readWording(c, text, about)
	isLint := Message{Code: c.Code}.IsLint()
	if len(quoted.lines) == 0 || isLint {
		return
	}
	e.add(sameLine, subject, c.Package, quoted.place)
	e.add(sameCode, e.wording, quoted.text)
	if calls := callsIn(quoted.primary); len(calls) > 0 && !isEveryday(calls[len(calls)-1]) {
		e.add(sameCall, c.Code, calls[len(calls)-1])
	}
}

var quotedWarning = regexp.MustCompile(`\n +warning: (.*)`)

// readNotice goes by the first warning that cargo's notice quotes, since the notice itself reads the same for every lint.
func (e *evidence) readNotice(c Cause) {
	e.add(sameCause, c.ID)
	if match := quotedWarning.FindStringSubmatch(c.Rendered); match != nil {
		e.message, e.wording = withCode(c.Code, match[1]), withCode(c.Code, maskNames(match[1]))
		e.add(sameWording, e.wording)
	}
}

func (e *evidence) readWording(c Cause, text string, about item) {
	lint := c.WarnedBy
	if (Message{Code: c.Code}).IsLint() {
		lint = c.Code
	}
	switch {
	case about.name != "" && (about.inStd || e.ofPatch || !isEveryday(about.name)):
		e.item = about
		e.add(sameItem, about.name)
		return
	case about.name != "":
		// Such a name counts only with the type or module that it was sought in.
		if owner := outerName(lastQuoted.FindString(text)); owner != about.name {
			e.add(sameWording, about.name, c.Code, owner)
		}
		return
	case lint != "" && !broadLints.MatchString(lint):
		e.add(sameLint, lint)
	}
	if !slices.Contains(genericCodes, c.Code) && !genericText.MatchString(text) {
		e.add(sameWording, e.wording)
	} else if types := tellingTypes(c.Code, text, c.Rendered); types != "" {
		e.add(sameWording, e.wording, types)
		e.wording += types
		if c.Code == "E0512" {
			e.message = item{name: types}.appendTo(e.message)
		}
	}
	if c.Code == "E0308" {
		e.wording += expectation.FindString(c.Rendered)
	}
}

var (
	missingDerive = regexp.MustCompile("^cannot find derive macro `(\\w+)`")
	unmetTrait    = regexp.MustCompile("(?:the trait bound|doesn't satisfy) `[^`]+: (?:\\w+::)*(\\w+)")
)

// addDerives ties a missing derive macro to each attribute that names it, and to the errors that follow from the
// implementation which it no longer writes. Such a macro is named after its trait.
func (e *evidence) addDerives(result Result, c Cause) {
	unmet := unmetTrait.FindStringSubmatch(c.Rendered)
	var attributes evidence
	for _, m := range result.Added {
		macro := missingDerive.FindStringSubmatch(m.Message)
		if macro != nil && m.Package == c.Package && (macro[1] == e.item.name || unmet != nil && strings.HasSuffix(macro[1], unmet[1])) {
			attributes.add(sameDerive, result.Subject, m.Package, m.File, strconv.Itoa(m.Line))
		}
	}
	if unmet != nil && len(attributes.clues) > 0 && c.Reason != ReasonDependency {
		// What a mere consequence says is no evidence of anything else.
		e.item, e.clues, e.calls = item{}, nil, nil
	}
	e.clues = append(e.clues, attributes.clues...)
}

var (
	expectation = regexp.MustCompile(" expected `[^`]+`, found `[^`]+`")
	quotedType  = regexp.MustCompile("`[^`]+`")
	lastQuoted  = regexp.MustCompile("`[^`]+`[^`]*$")
	// outerType finds Box in `&mut std::boxed::Box<T>`, and dyn in `(dyn Send + Sync)`.
	outerType    = regexp.MustCompile("^`[(&]*(?:mut )?(?:\\w+::)*(\\w+)")
	transmutedIn = regexp.MustCompile("(?m)= note: (?:source|target) type: (`[^`]+`)")
	tellingInStd = strings.Fields(`dyn Box Rc Arc Cow Pin Cell RefCell Mutex RwLock TypeId Layout Duration Instant SystemTime Waker Context File
		OsStr OsString CStr CString Path PathBuf IpAddr Ipv4Addr Ipv6Addr SocketAddr SocketAddrV4 SocketAddrV6 NonZero NonNull MaybeUninit
		ManuallyDrop Infallible TryFromIntError ParseIntError PanicInfo PanicHookInfo Arguments Formatter ThreadId VaList c_void`)
)

func outerName(quoted string) string {
	if match := outerType.FindStringSubmatch(quoted); match != nil {
		return match[1]
	}
	return ""
}

func tellingType(quoted string) string {
	if name := outerName(quoted); slices.Contains(tellingInStd, name) {
		return name
	}
	return ""
}

// tellingTypes lists the types of the standard library that make a generic message a particular one.
func tellingTypes(code, text, rendered string) string {
	quoted := quotedType.FindAllString(text, -1)
	if code == "E0512" {
		for _, match := range transmutedIn.FindAllStringSubmatch(rendered, -1) {
			quoted = append(quoted, match[1])
		}
	}
	var types []string
	for _, name := range quoted {
		types = append(types, tellingType(name))
	}
	slices.Sort(types)
	return strings.TrimSpace(strings.Join(slices.Compact(types), " "))
}

// addBisection adds what the first bad toolchain proves. One release holds thousands of merges, so it counts only
// beside equal wording, and only if the experiment spans more than that release.
func (e *evidence) addBisection(b *Bisection, experiment Experiment) {
	switch {
	case b == nil:
	case b.Commit != "":
		e.add(sameMerge, b.Commit)
	case e.item.name == "" && e.wording != "" && b.isOneStep() && !b.spans(experiment):
		e.add(sameFirstBad, e.wording, b.FirstBad)
	}
}
