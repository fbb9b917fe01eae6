// The first screen: the toolchains, the answer, the verdicts and the leading causes.

/** @param {Summary} summary @returns {View} */
function summaryView(summary) {
  const { answer, experiment } = summary;
  const hero = el("div", "hero",
    el("div", "",
      el("p", "eyebrow", describeExperiment(experiment)),
      el("h1", `answer ${answer.tone}`, answer.headline),
      el("p", "lede", answer.coverage)),
    el("div", "toolchains", toolchainCard("Start", experiment.start), el("span", { class: "arrow", "aria-hidden": "true" }, "→"), toolchainCard("End", experiment.end)));
  return {
    title: answer.headline,
    content: [
      hero, ...caveats(summary), summary.total && verdictChart(summary), rollupSection(summary), leadingCauses(summary), blockerSection(summary),
      notedSection("Compared in part", "Left out", summary.partial, summary.partial_count, "compared in part"),
      notedSection("Adjusted on both sides", "Adjustments", summary.adjusted, summary.adjusted_count, "adjusted on both sides"),
      leadingLints(summary), colophon(experiment),
    ],
  };
}

/** @param {Experiment} experiment */
function describeExperiment(experiment) {
  const pull = /^([\w.-]+\/[\w.-]+)#(\d+)$/.exec(experiment.pull_request ?? "");
  return [
    el("strong", "", experiment.name),
    experiment.mode && ` · ${experiment.mode} mode`,
    experiment.baseline && ` · baseline ${experiment.baseline}`,
    !experiment.created.startsWith("0001") && ` · ${experiment.created.slice(0, 10)}`,
    pull && " · ",
    pull && outsideLink(`https://github.com/${pull[1]}/pull/${pull[2]}`, pull[0]),
  ];
}

/** @param {string} side @param {Toolchain} toolchain */
function toolchainCard(side, toolchain) {
  const [name, ...suffixes] = shortenHashes(toolchain.name).split(/(?=\+\w+=)/);
  return el("div", { class: "toolchain", title: toolchain.pinned ?? toolchain.name },
    el("span", "label", side),
    el("strong", "", name),
    suffixes.map((suffix) => el("span", "suffixes", suffix)),
    el("span", "version", toolchain.version));
}

/** @param {Summary} summary */
function verdictChart(summary) {
  const slices = summary.shares.map((share) => {
    const slice = el("a", {
      class: `verdict ${share.verdict}`, href: address("subjects", "", { verdict: share.verdict }),
      title: `${number(share.count)} ${share.verdict}`, tabindex: "-1",
    });
    slice.style.flexGrow = String(share.count);
    return slice;
  });
  const half = (/** @type {string} */ title, /** @type {boolean} */ compared, /** @type {string} */ none) => {
    const shares = summary.shares.filter((share) => share.compared === compared);
    const n = compared ? summary.compared : summary.total - summary.compared;
    return el("div", "",
      el("h2", "label", title, el("span", "", `${number(n)} · ${percent(n, summary.total)}`)),
      n ? el("ul", "", shares.map(legendRow)) : el("p", "quiet", none));
  };
  return el("div", "card chart",
    el("div", { class: "slices", "aria-hidden": "true" }, slices),
    el("div", "legend", half("Compared", true, "No subject has an answer."), half("Not compared", false, "Every subject has an answer.")));
}

/** @param {Share} share */
function legendRow(share) {
  const reasons = (share.compared ? [] : share.reasons ?? []).map(({ reason, count: n }) =>
    link(address("subjects", "", { verdict: share.verdict, reason }), `${reasonName(reason)} (${number(n)})`));
  return el("li", `verdict ${share.verdict}`,
    el("a", { class: "key", href: address("subjects", "", { verdict: share.verdict }) }, share.verdict),
    el("span", "n", number(share.count)),
    el("span", "meaning", share.meaning, reasons.length && el("span", "reasons", reasons)));
}

/** @param {Summary} summary */
function rollupSection({ rollup }) {
  if (!rollup) return null;
  const { element, addRow } = table("rollup", [["Candidate", ""], ["Regressions", "wide"]]);
  for (const { candidate, text, count: n, subjects = [] } of rollup) {
    addRow(el("strong", "", candidate ? shortenHashes(candidate) : "No single candidate"), [
      el("div", n ? "" : "quiet", text),
      ...subjects.map(({ subject, note }) => el("div", "", subjectLink(subject), ": ", ...withCode(note))),
      n > subjects.length && el("div", "quiet", `and ${number(n - subjects.length)} more`),
    ]);
  }
  return section("The rollup's candidates", null, element);
}

/** @param {Summary} summary */
function leadingCauses(summary) {
  if (!summary.cause_count) return null;
  const regressions = summary.causes.filter((cause) => cause.verdict === "regressed");
  const inFull = regressions.slice(0, 5);
  const rest = summary.causes.slice(inFull.length).map((cause) => ({ ...cause, cured: Boolean(cause.remedy), page: 0 }));
  return section("Changes, by impact", link(address("causes"), summary.cause_count > 1 ? `All ${number(summary.cause_count)} changes` : "List of changes"),
    inFull.map(causeCard), rest.length && causeTable(rest));
}

/** @param {CauseCard} cause */
function causeCard(cause) {
  const href = address("cause", cause.id);
  const others = cause.count - cause.subjects.length;
  return el("article", `card cause verdict ${cause.verdict}`,
    el("div", "impact", el("strong", "", number(cause.count)), cause.verdict),
    el("div", "body",
      el("h3", "", link(href, ...withCode(cause.title))),
      el("p", "tags", causeTags(cause), el("span", "subjects", cause.subjects.map(subjectLink), others > 0 && link(href, `and ${number(others)} more`))),
      cause.rendered && rustcBlock(cause.rendered),
      briefCure(cause),
      cause.parts && cause.parts.length > 1 && el("p", "quiet", "Its causes: ",
        cause.parts.map((part, i) => el("span", "", i > 0 && "; ", link(address("cause", part.id), ...withCode(part.title)))))));
}

/** @param {CauseCard} cause */
function briefCure(cause) {
  const suggestion = cause.suggestions?.[0].help;
  const text = cause.advice || (suggestion && `The compiler suggests: ${suggestion}`);
  const cure = cause.remedy ? commandBox(cause.remedy) : text && el("p", "", withCode(text));
  const futile = cause.advice && !cause.remedy;
  return cure && el("div", "cure", futile ? el("span", "label quiet", "Advice") : el("span", "label", "Cure"), cure);
}

/** @param {Summary} summary */
function blockerSection({ blockers, blocker_count: total = 0 }) {
  if (!blockers) return null;
  const { element, addRow } = table("blockers", [["Subjects", "n"], ["Blocked by", "wide"], ["Such as", ""]]);
  for (const blocker of blockers) {
    addRow(number(blocker.count), [...withCode(blocker.title), el("div", "quiet", "To unblock: ", ...withCode(blocker.advice))],
      blocker.subjects.map((name) => el("div", "", subjectLink(name))));
  }
  const rest = total > blockers.length && el("span", "", el("code", "", "cratequake causes --undecided"), ` lists all ${number(total)}`);
  return section("What would unblock the rest", rest, element);
}

/**
 * @param {string} title @param {string} column @param {Noted[] | undefined} subjects the first of total
 * @param {number | undefined} total @param {string} search finds them all
 */
function notedSection(title, column, subjects, total, search) {
  if (!subjects || !total) return null;
  const { element, addRow } = table("noted", [["Subject", ""], [column, "wide"]]);
  subjects.forEach(({ subject, note }) => addRow(subjectLink(subject), note));
  return section(title, total > subjects.length && link(address("subjects", "", { q: search }), `All ${number(total)} subjects`), element);
}

/** @param {Summary} summary */
function leadingLints(summary) {
  if (!summary.lints) return null;
  const all = summary.lint_count > summary.lints.length && link(address("warnings"), `All ${number(summary.lint_count)} lints`);
  return section("Warnings that came and went", all, ...lintTable(summary.lints));
}

/** @param {Experiment} experiment */
function colophon(experiment) {
  const facts = [
    experiment.imported ? "Imported from crater by cratequake" : "Made by cratequake",
    experiment.image && `image ${experiment.image}`,
    experiment.cap_lints && (experiment.cap_lints === "forbid" ? "lints not capped" : `lints capped at ${experiment.cap_lints}`),
  ];
  return el("footer", "", facts.filter(Boolean).join(" · "));
}
