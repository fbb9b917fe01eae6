// The first screen: the toolchains, the answer, the verdicts and the leading causes.

/** @param {Summary} summary @param {Route} route @returns {View} */
function summaryView(summary, route) {
  const { answer, experiment } = summary;
  const hero = el("div", "hero",
    el("div", "",
      el("p", "eyebrow", describeExperiment(experiment)),
      el("h1", `answer ${answer.tone}`, answer.headline),
      el("p", "lede", answer.coverage),
      estimate(answer)),
    el("div", "toolchains", toolchainCard("Start", experiment.start), el("span", { class: "arrow", "aria-hidden": "true" }, "→"), toolchainCard("End", experiment.end)));
  const rollup = rollupSection(summary);
  rollup?.classList.toggle("target", route.query.get("at") === "rollup");
  return {
    title: answer.headline,
    content: [
      hero, caveats(summary), summary.total && verdictChart(summary), leadingCauses(summary), el("div", "on-phone", shortcuts(summary)),
      rollup, leadingSlowdowns(summary), leadingBlockers(summary), leadingLints(summary), colophon(experiment),
    ],
  };
}

/** What a time budget's sample says of the whole list. @param {Answer} answer */
function estimate({ sample }) {
  return sample?.sampled && el("p", "lede",
    "With 95% confidence, ", el("strong", "", `${number(sample.least)} to ${number(sample.most)}`), " regress in the whole list.");
}

/** @param {Experiment} experiment */
function describeExperiment(experiment) {
  const pull = /^([\w.-]+\/[\w.-]+)#(\d+)$/.exec(experiment.pull_request ?? "");
  return [
    el("strong", "", experiment.name),
    experiment.mode && ` · ${experiment.mode} mode`,
    experiment.thorough && " · thorough",
    experiment.baseline && ` · baseline ${experiment.baseline}`,
    !experiment.created.startsWith("0001") && el("span", "date", ` · ${experiment.created.slice(0, 10)}`),
    pull && " · ",
    pull && outsideLink(`https://github.com/${pull[1]}/pull/${pull[2]}`, pull[0]),
  ];
}

/** @param {string} side @param {Toolchain} toolchain */
function toolchainCard(side, toolchain) {
  const [name, ...suffixes] = toolchainNames(toolchain);
  const [, compiler, build] = /^([^(]*)(.*)$/.exec(toolchain.version ?? "") ?? [];
  return el("div", { class: "toolchain", title: toolchain.folder ?? toolchain.pinned ?? toolchain.name },
    el("span", "label", side),
    el("strong", "", wrappable(name)),
    suffixes.map((suffix) => el("span", "suffixes", wrappable(suffix))),
    el("span", name === releaseOf(toolchain) ? "version repeated" : "version", compiler, el("span", "build", build)));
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
    return el("div", n ? "" : "vacant",
      el("h2", "label", compared || !n ? title : link(address("uncompared"), title),
        el("span", "", number(n), el("span", "share", ` · ${percent(n, summary.total)}`))),
      n ? el("ul", "", shares.map(legendRow)) : el("p", "quiet", none));
  };
  return el("div", "card chart",
    el("div", { class: "slices", "aria-hidden": "true" }, slices),
    el("div", "legend", half("Compared", true, "No subject was compared."), half("Not compared", false, "None.")),
    shortcuts(summary));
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

/** Links to what the verdicts alone do not tell. @param {Summary} summary */
function shortcuts(summary) {
  const chips = marksOf(summary).map(({ key, label, n }) => chip(label, n, address("subjects", "", { only: key }), false));
  if (summary.rollup) chips.unshift(chip("rollup candidates", summary.experiment.candidates?.length, address("", "", { at: "rollup" }),
    false));
  return chips.length && el("nav", { class: "chips", "aria-label": "More about the comparison" }, chips);
}

/** @param {string} name */
function candidateLink(name) {
  const [, repository = "rust-lang/rust", pull] = /^(?:([\w.-]+\/[\w.-]+)?#)?(\d+)$/.exec(name) ?? [];
  return el("strong", "", outsideLink(pull && `https://github.com/${repository}/pull/${pull}`, candidateName(name)));
}

/** @param {Summary} summary */
function rollupSection({ rollup }) {
  if (!rollup) return null;
  const { element, addRow } = table("rollup", [["Candidate", ""], ["Regressions", "wide"]]);
  for (const { candidate, combination, text, count: n, subjects = [] } of [...rollup].sort((a, b) => b.count - a.count)) {
    const all = address("subjects", "", candidate ? { candidate } : { verdict: "regressed",
      only: combination ? "combination" : "unclear" });
    addRow(candidate ? candidateLink(candidate) : el("strong", "", combination ? "All together" : "Unclear"), [
      el("div", n ? "" : "quiet", text),
      ...subjects.map(({ subject, note }) => el("div", "example", shortSubjectLink(subject), " ", el("span", "quiet", withCode(note)))),
      n > subjects.length && link(all, `and ${number(n - subjects.length)} more`),
    ]);
  }
  return section("The rollup's candidates", "each was tried alone on the subjects that regressed", element);
}

/** @param {Summary} summary */
function leadingCauses(summary) {
  if (!summary.causes.length) return null;
  const inFull = summary.causes.filter((cause) => cause.verdict === "regressed").slice(0, 3);
  const rest = summary.causes.slice(inFull.length)
    .map((cause) => ({ ...cause, cured: cause.parts?.every((part) => part.cured) ?? Boolean(cause.remedy), page: 0 }));
  return section("Changes, biggest first", summary.cause_count > 1 && link(address("causes"), `All ${number(summary.cause_count)}`),
    inFull.map(causeCard), rest.length && causeTable(rest));
}

/** @param {CauseCard} cause */
function causeCard(cause) {
  const href = address("cause", cause.id);
  const others = cause.count - cause.subjects.length;
  const suggestion = cause.suggestions?.[0].help;
  return el("article", `card cause verdict ${cause.verdict}`,
    el("div", "impact", el("strong", "", number(cause.count)), cause.verdict),
    el("div", "body",
      el("h3", "", link(href, ...withCode(cause.title))),
      el("p", "tags", causeTags(cause),
        el("span", "subjects", cause.subjects.map(shortSubjectLink), others > 0 && link(href, `and ${number(others)} more`))),
      cause.rendered && rustcBlock(cause.rendered),
      cureLine(cause),
      cause.remedy && cause.parts && el("p", "advice", `That is the cure ${cureScope(cause)}.`),
      updateNote(cause),
      !cause.remedy && suggestion && el("p", "advice", "The compiler suggests: ", withCode(suggestion)),
      partList(cause)));
}

/** @param {CauseCard} change */
function partList({ parts, part_count: total = 0, id }) {
  if (!parts || total < 2) return null;
  return el("div", "parts", el("span", "label", `Its ${number(total)} causes`),
    el("ul", "",
      parts.map((part) => el("li", "", el("span", "n", number(part.count)), link(address("cause", part.id), ...withCode(part.title)))),
      total > parts.length && el("li", "", el("span", ""), link(address("cause", id), `and ${number(total - parts.length)} more`))));
}

/** @param {Summary} summary */
function leadingSlowdowns({ slowdowns, slowdown_count: total = 0 }) {
  if (!slowdowns) return null;
  const all = total > slowdowns.length && link(address("causes", "", { verdict: "slower" }), `All ${number(total)}`);
  return section("Slower to compile", all, causeTable(slowdowns));
}

/** @param {Summary} summary */
function leadingBlockers(summary) {
  if (!summary.blockers) return null;
  const { element, addRow } = table("blockers", [["Subjects", "n"], ["Why", "half"], ["What to do", "half quiet labelled"]]);
  for (const { id, title, advice, count: n } of summary.blockers) {
    addRow(number(n), link(address("subjects", "", { blocker: id }), ...withCode(title)), withFlags(advice));
  }
  return section("Not compared", link(address("uncompared"), "List of subjects"), element);
}

/** @param {Summary} summary */
function leadingLints(summary) {
  if (!summary.lints) return null;
  const all = summary.lint_count > summary.lints.length && link(address("warnings"), `All ${number(summary.lint_count)}`);
  return section("Warnings added and removed", all, ...lintTable(summary.lints));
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
