// The lists of changes and of causes, and the page of one.

/** @param {Summary} summary @param {Route} route @returns {Promise<View>} */
async function causesView(summary, route) {
  const { changes, causes } = await loadCauseLists();
  const by = route.query.get("by") === "cause" ? "cause" : "";
  const all = by ? causes : changes;
  const title = by ? "Causes" : "Changes";
  const verdict = route.query.get("verdict") ?? "";
  const withVerdict = (/** @type {string} */ wanted) => all.filter((cause) => !wanted || cause.verdict === wanted);
  const chips = ["", ...new Set(all.map((cause) => cause.verdict))].map((choice) =>
    chip(choice || "all", withVerdict(choice).length, address("causes", "", { verdict: choice, by }), choice === verdict));
  const shown = withVerdict(verdict);
  return {
    title,
    content: [
      el("h1", "", title),
      el("p", "lede", by ? "A cause is one error or warning, in all the subjects that have it."
        : "A change groups the errors that one change in the toolchain gives.",
        " Regressions come first, and the biggest of them at the top."),
      caveats(summary),
      el("nav", { class: "chips", "aria-label": "Grouping" },
        chip("by change", changes.length, address("causes"), !by), chip("by cause", causes.length, address("causes", "", { by: "cause" }), Boolean(by))),
      chips.length > 2 && el("nav", { class: "chips", "aria-label": "Verdict" }, chips),
      shown.length ? causeTable(shown) : emptyNote("No difference with a cause was found."),
    ],
  };
}

/** @param {CauseRow[]} causes */
function causeTable(causes) {
  const statuses = causes.some((cause) => cause.cured || confirmationTag(cause));
  const { element, addRow } = table("causes", [["Subjects", "n"], ["Verdict", ""], ["What differs", "wide"],
    [statuses ? "Status" : "", "end"]]);
  const more = inSteps(causes, 200, (cause) =>
    addRow(number(cause.count), verdictBadge(cause.verdict), link(address("cause", cause.id), ...withCode(cause.title)),
      [cause.cured && tag("has a cure", "yes"), " ", confirmationTag(cause)]));
  return el("div", "", element, more);
}

/**
 * The lack of a confirmation matters only for a regression. No slowdown is listed without one.
 * @param {{verdict: string, confirmed?: boolean}} finding
 */
function confirmationTag({ verdict, confirmed }) {
  return confirmed || verdict === "slower" ? tag("✓ confirmed", "yes") : verdict === "regressed" && tag("not confirmed");
}

/** @param {CauseCard} cause */
function causeTags(cause) {
  return [
    confirmationTag(cause),
    cause.reason && cause.reason !== cause.verdict && cause.verdict !== "changed" && !cause.parts && tag(reasonName(cause.reason)),
    cause.was_warning && tag("was a warning on start"),
    cause.seen && tag(`seen ${cause.seen}`),
    cause.bisection && tag(`first bad: ${shortenHashes(cause.bisection.first_bad)}`),
    cause.candidates && tag(`reproduced by ${cause.candidates.map(candidateName).join(", ")}`, "blame"),
    cause.downloads && tag(`${number(cause.downloads)} downloads`),
  ];
}

/** What came of a search that found no cure. @param {{remedy?: string, advice?: string}} cause */
const updateNote = ({ remedy, advice }) => !remedy && advice && el("p", "advice", "Updates: ", withCode(advice), ".");

/** @param {Route} route @returns {Promise<View>} */
async function causeView(route) {
  const cause = await loadCause(route.name);
  if (!cause) return missingView("cause", route.name);
  const { example } = cause;
  const names = el("ul", "card names");
  const more = inSteps(cause.subjects, 120, (name) => names.append(el("li", "", subjectLink(name))), 24);
  const origin = example.subject && el("span", "", "in ", subjectLink(example.subject),
    example.place && [", at ", placeLink(example.place)]);
  const evidence = cause.evidence && `They count as one change, because ${cause.evidence.join("; ")}.`;
  return {
    title: cause.title,
    content: [
      breadcrumbs(cause.changes ? ["Causes", address("causes", "", { by: "cause" })] : ["Changes", address("causes")]),
      el("h1", "long", withCode(cause.title)),
      el("p", "tags", verdictBadge(cause.verdict), causeTags(cause), el("span", "quiet", `${count(cause.count, "subject")}. ${cause.status}`)),
      cause.rendered && section("Message", origin, rustcBlock(cause.rendered)),
      updateNote(cause),
      cause.remedy && section("Cure", cureScope(cause), commandBox(cause.remedy)),
      cause.suggestions && section("The compiler's suggestion", null, el("ul", "card edits", cause.suggestions.map(suggestionItem))),
      cause.parts && section("Causes", evidence, causeTable(cause.parts)),
      cause.changes && section(cause.changes.length > 1 ? "Part of these changes" : "Part of this change", null, causeTable(cause.changes)),
      cause.bisection && bisectionSection(cause.bisection),
      section("Affected subjects", null, names, more),
      example.reproduce && section("Reproduce", example.local && "on the machine that ran it", commandBox(example.reproduce)),
      section("Issue draft", el("span", "tools", copyButton("Copy the title", cause.bug_title ?? ""),
        copyButton("Copy as Markdown", cause.bug_report ?? "")),
        el("p", "advice", el("strong", "", wrappable(cause.bug_title ?? ""))),
        el("pre", { class: "code prose", tabindex: "0" }, cause.bug_report)),
      el("footer", "", cause.parts ? "Change id " : "Cause id ", el("code", "", cause.id)),
    ],
  };
}

/** A change's cure is that of one of its causes, and may not help the others. @param {CauseCard} cause */
const cureScope = (cause) =>
  (cause.parts ? `for the subjects that use ${cause.package} ${cause.version}` : "the subject built again after this command");

/** @param {Bisection} found */
function bisectionSection(found) {
  const repository = "https://github.com/rust-lang/rust";
  const commits = found.commit ? outsideLink(`${repository}/commit/${found.commit}`, "the merge")
    : found.commits && outsideLink(`${repository}/compare/${found.commits}`, "the commits");
  return section("First bad toolchain", commits,
    el("p", "advice", el("code", "", found.first_bad), ", after ", el("code", "", found.last_good), ".",
      found.undecided && ` Between them, ${count(found.undecided.length, "toolchain")} gave no answer.`));
}

/** @param {Suggestion} edit */
function suggestionItem(edit) {
  return el("li", "",
    el("span", "name quiet", `${edit.file}:${edit.line}:${edit.column}`), " ", withCode(edit.help), " ",
    edit.replacement ? el("pre", "code", edit.replacement) : el("span", "quiet", "(delete the marked code)"));
}
