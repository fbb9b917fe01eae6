// The list of causes, and one cause's page.

/** @param {Summary} summary @param {Route} route @returns {Promise<View>} */
async function causesView(summary, route) {
  const all = await loadCauseList();
  const verdict = route.query.get("verdict") ?? "";
  const withVerdict = (/** @type {string} */ wanted) => all.filter((cause) => !wanted || cause.verdict === wanted);
  const chips = ["", ...new Set(all.map((cause) => cause.verdict))].map((choice) =>
    chip(choice || "all", withVerdict(choice).length, address("causes", "", { verdict: choice }), choice === verdict));
  const shown = withVerdict(verdict);
  return {
    title: "Causes",
    content: [
      el("h1", "", "Causes"),
      el("p", "lede", "Differences grouped by their root. Regressions come first, then whatever affects most subjects."),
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
  return [confirmationTag(cause), cause.reason && tag(reasonName(cause.reason)), cause.was_warning && tag("was a warning on start")];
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
      cureSection(cause),
      section("Affected subjects", number(cause.count), names, more),
      example.reproduce && section("Reproduce", null, commandBox(example.reproduce)),
      section("Bug report", copyButton("Copy as Markdown", cause.bug_report ?? ""), el("pre", { class: "code prose", tabindex: "0" }, cause.bug_report)),
      el("footer", "", "Cause id ", el("code", "", cause.id)),
    ],
  };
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
