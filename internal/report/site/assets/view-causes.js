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
      el("p", "lede", by ? "Differences grouped by their error." : "Differences grouped by the change in the toolchain that is behind them.",
        " Regressions come first, then whatever affects most downloads or subjects."),
      el("nav", { class: "chips", "aria-label": "Grouping" },
        chip("by change", changes.length, address("causes"), !by), chip("by cause", causes.length, address("causes", "", { by: "cause" }), Boolean(by))),
      ...caveats(summary),
      chips.length > 2 && el("nav", { class: "chips", "aria-label": "Verdict" }, chips),
      shown.length ? causeTable(shown) : emptyNote("No difference with a cause was found."),
      blockerSection(summary),
    ],
  };
}

/** @param {CauseRow[]} causes */
function causeTable(causes) {
  const statuses = causes.some((cause) => cause.cured || confirmationTag(cause));
  const { element, addRow } = table("causes", [["Subjects", "n"], ["Verdict", ""], ["Cause", "wide"], [statuses ? "Status" : "", "end"]]);
  const more = inSteps(causes, 200, (cause) =>
    addRow(number(cause.count), verdictBadge(cause.verdict), link(address("cause", cause.id), ...withCode(cause.title)),
      [cause.cured && tag("has a cure", "yes"), " ", confirmationTag(cause)]));
  return el("div", "", element, more);
}

/** The lack of a confirmation matters only for a regression. @param {{verdict: string, confirmed?: boolean}} finding */
const confirmationTag = (finding) => (finding.confirmed ? tag("✓ confirmed", "yes") : finding.verdict === "regressed" && tag("not confirmed"));

/** @param {CauseCard} cause */
function causeTags(cause) {
  return [confirmationTag(cause), cause.reason && cause.reason !== cause.verdict && tag(reasonName(cause.reason)), cause.was_warning && tag("was a warning on start"),
    cause.seen && tag(`seen ${cause.seen}`),
    cause.bisection && tag(`first bad: ${shortenHashes(cause.bisection.first_bad)}`), cause.downloads && tag(`${number(cause.downloads)} downloads`)];
}

/** @param {Route} route @returns {Promise<View>} */
async function causeView(route) {
  const cause = await loadCause(route.name);
  if (!cause) return missingView("cause", route.name);
  const { example } = cause;
  const names = el("ul", "card names");
  const more = inSteps(cause.subjects, 120, (name) => names.append(el("li", "", subjectLink(name))));
  const origin = example.subject && el("span", "", "as in ", subjectLink(example.subject), example.place && [", at ", placeLink(example.place)]);
  return {
    title: cause.title,
    content: [
      breadcrumbs(["Causes", address("causes")]),
      el("h1", "long", withCode(cause.title)),
      el("p", "tags", verdictBadge(cause.verdict), causeTags(cause), el("span", "quiet", `${count(cause.count, "subject")}. ${cause.status}`)),
      cause.rendered && section("Message", origin, rustcBlock(cause.rendered)),
      cause.parts && section("Causes", cause.evidence && `one change, because ${cause.evidence.join("; ")}`, causeTable(cause.parts)),
      cause.changes && section(cause.changes.length > 1 ? "Part of these changes" : "Part of this change", null, causeTable(cause.changes)),
      cause.bisection && bisectionSection(cause.bisection),
      cureSection(cause),
      section("Affected subjects", number(cause.count), names, more),
      example.reproduce && section("Reproduce", example.local && "on the machine of the run", commandBox(example.reproduce)),
      section("Issue draft", copyButton("Copy as Markdown", cause.bug_report ?? ""),
        el("p", "advice", el("strong", "", cause.bug_title), " ", copyButton("Copy the title", cause.bug_title ?? "")),
        el("pre", { class: "code prose", tabindex: "0" }, cause.bug_report)),
      el("footer", "", cause.parts ? "Change id " : "Cause id ", el("code", "", cause.id)),
    ],
  };
}

/** @param {Bisection} found */
function bisectionSection(found) {
  const repository = "https://github.com/rust-lang/rust";
  const commits = found.commit ? outsideLink(`${repository}/commit/${found.commit}`, "the merge")
    : found.commits && outsideLink(`${repository}/compare/${found.commits}`, "the commits");
  return section("First bad toolchain", commits,
    el("p", "advice", el("code", "", found.first_bad), ", after ", el("code", "", found.last_good), ".",
      found.undecided && ` Between them, ${count(found.undecided.length, "toolchain")} gave no answer.`));
}

/** @param {CauseCard} cause */
function cureSection(cause) {
  const suggestions = (cause.suggestions ?? []).map((edit) =>
    el("li", "",
      el("span", "name quiet", `${edit.file}:${edit.line}:${edit.column}`), " ", withCode(edit.help), " ",
      edit.replacement ? el("pre", "code", edit.replacement) : el("span", "quiet", "(delete the marked code)")));
  if (!cause.remedy && !cause.advice && !suggestions.length) {
    return cause.verdict === "regressed" && section("Cure", null, emptyNote("None is known."));
  }
  return section("Cure", cause.remedy ? "a subject was built again after this command" : suggestions.length && "as the compiler suggests",
    cause.remedy && commandBox(cause.remedy),
    cause.advice && el("p", "advice", withCode(cause.advice)),
    suggestions.length && el("ul", "card edits", suggestions));
}
