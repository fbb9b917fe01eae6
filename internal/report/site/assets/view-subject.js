// One subject's page.

/** @param {Summary} summary @param {Route} route @returns {Promise<View>} */
async function subjectView(summary, route) {
  const subject = await loadSubject(route.name);
  if (!subject) return missingView("subject", route.name);
  const stages = await loadStages(subject);
  const built = subject.start.outcome !== "not-run" || subject.end.outcome !== "not-run";
  return {
    title: subject.subject,
    content: [
      breadcrumbs(["Subjects", address("subjects")], [subject.verdict, address("subjects", "", { verdict: subject.verdict })]),
      el("h1", "long", subject.subject),
      el("p", "tags",
        verdictBadge(subject.verdict), subject.confirmed && confirmationTag(subject), subject.reason && tag(reasonName(subject.reason)),
        el("span", "quiet", summary.shares.find((share) => share.verdict === subject.verdict)?.meaning),
        (subject.revision || subject.url) && el("span", "name revision", outsideLink(subject.url, shortenHashes(subject.revision || "source")))),
      subject.detail && el("pre", "notice", subject.detail),
      built && el("div", "sides", sideCard(summary, subject, "start"), sideCard(summary, subject, "end")),
      subject.blame && el("p", "advice", `In the rollup: ${subject.blame}.`),
      subject.newer_release && el("p", "advice", `A newer release builds on the end side: ${subject.newer_release}.`),
      subject.causes && section(subject.causes.length > 1 ? "Causes" : "Cause", null, el("ul", "card edits", subject.causes.map(subjectCause))),
      subject.adjustments && section("Adjusted on both sides", null, el("ul", "card edits", subject.adjustments.map((text) => el("li", "", withCode(text))))),
      uncomparedSection(subject),
      messageSection(subject),
      testSection(subject),
      targetSection(subject),
      stages?.length && timeline(subject, stages),
      !stages && subject.verdict !== "pending" && section("Logs", null, absentLogs(summary, subject)),
      section("Reproduce", null, commandBox(subject.reproduce)),
    ],
  };
}

/** @param {string} outcome */
const outcomeMark = (outcome) => el("span", `outcome ${outcome}`, outcome.replace("-", " "));

/** @param {Summary} summary @param {SubjectPage} subject @param {"start" | "end"} side */
function sideCard(summary, subject, side) {
  const { outcome, seconds, reused } = subject[side];
  return el("div", "card side",
    el("div", "", el("span", "label", side), el("strong", "", shortenHashes(summary.experiment[side].name))),
    el("div", "", outcomeMark(outcome), el("span", "quiet", reused ? "an earlier build" : seconds && duration(seconds))),
    subject.log_page !== undefined && el("a", { class: "button", href: address("log", subject.subject, { side }) }, `${side === "start" ? "Start" : "End"} log`));
}

/** @param {SubjectCause} cause */
function subjectCause(cause) {
  return el("li", "",
    el("h3", "", cause.listed ? link(address("cause", cause.id), ...withCode(cause.title)) : withCode(cause.title)),
    cause.rendered && rustcBlock(cause.rendered),
    cause.remedy ? el("div", "cure", el("span", "label", "Cure"), commandBox(cause.remedy)) : cause.advice && el("p", "advice", withCode(cause.advice)));
}

/** @param {Message} message */
function messageCard(message) {
  return el("div", "message",
    el("p", "tags", message.place && placeLink(message.place), message.code && tag(message.code), message.was_warning && tag("was a warning on start")),
    rustcBlock(message.rendered));
}

/** Draws a few at first, so that the rest of the page stays in reach. @param {MessageList} list @param {(message: Message) => Node} draw */
function messageList(list, draw) {
  const element = el("div", "");
  const more = inSteps(list.shown, 50, (message) => element.append(draw(message)), 5);
  const omitted = list.count - list.shown.length;
  return [element, more, omitted && el("p", "advice", `This report leaves out ${number(omitted)} more. `, el("code", "", "cratequake results --json"), " has them.")];
}

/** @param {Message} message */
const rewordedPair = (message) => el("div", "pair", message.previous ? messageCard(message.previous) : el("div", ""), messageCard(message));

/** @param {SubjectPage} subject */
function messageSection({ added, removed, reworded }) {
  const column = (/** @type {string} */ kind, /** @type {string} */ title, /** @type {MessageList | undefined} */ list) =>
    el("div", list ? "" : "vacant",
      el("h3", `column ${kind}`, title, el("span", "n", number(list?.count ?? 0))),
      list ? messageList(list, messageCard) : emptyNote("None."));
  return (added || removed || reworded) && section("Messages", null,
    (added || removed) && el("div", "pair", column("removed", "Removed: only on start", removed), column("added", "Added: only on end", added)),
    reworded && [
      el("h3", "column", "Reworded: start and end say the same in other words", el("span", "n", number(reworded.count))),
      ...messageList(reworded, rewordedPair),
    ]);
}

/** @param {SubjectPage} subject */
function testSection({ tests }) {
  if (!tests) return null;
  const changes = [
    ...(tests.newly_failing ?? []).map((name) => [name, "pass", "fail"]),
    ...(tests.newly_passing ?? []).map((name) => [name, "fail", "pass"]),
  ];
  const { element, addRow } = table("", [["Test", "wide name"], ["Start", ""], ["End", ""]]);
  const more = inSteps(changes, 100, ([name, onStart, onEnd]) => addRow(name, outcomeMark(onStart), outcomeMark(onEnd)));
  return section("Tests", `${number(tests.compared)} ran on both sides`, changes.length ? [element, more] : emptyNote("No test changed its outcome."));
}

/** @param {SubjectPage} subject */
function uncomparedSection({ uncompared }) {
  if (!uncompared) return null;
  const { element, addRow } = table("uncompared", [["Kind", ""], ["Name", "name"], ["Why", "wide"]]);
  const more = inSteps(uncompared, 50, (part) => addRow(part.kind, part.name, withCode(part.why)), 10);
  return section("Not compared", null, element, more);
}

/** @param {SubjectPage} subject */
function targetSection({ targets }) {
  if (!targets) return null;
  const differingFirst = [...targets].sort((a, b) => Number(a.start === a.end) - Number(b.start === b.end));
  const { element, addRow } = table("targets", [["Package", "name"], ["Target", "wide name"], ["Start", ""], ["End", ""]]);
  const more = inSteps(differingFirst, 50, (t) => addRow(t.package, t.target, outcomeMark(t.start), outcomeMark(t.end)));
  return section("Targets", null, element, more);
}

/** @param {SubjectPage} subject @param {Stage[]} stages */
function timeline(subject, stages) {
  const total = Math.max(...stages.map((stage) => stage.offset + stage.seconds), 0.001);
  const timed = stages.some((stage) => stage.timed);
  const { element, addRow } = table("timeline", [["Stage", ""], ["", "wide bars"], ["Time", "n"], ["Result", ""]]);
  stages.forEach((stage, i) => {
    const bar = el("span", stage.failed ? "fail" : stage.side);
    bar.style.marginLeft = `${(99 * stage.offset) / total}%`;
    bar.style.width = `${(99 * stage.seconds) / total}%`;
    const href = address("log", subject.subject, { side: stage.side || "end", stage: String(i + 1) });
    addRow(el("a", { href, title: stage.message }, stageTitle(stage)), stage.timed && el("div", "", bar), stage.timed ? duration(stage.seconds) : "–",
      el("span", `outcome ${stage.failed ? "fail" : "pass"}`, stageOutcome(stage)));
  });
  return section("Timeline", timed ? duration(total) : "no times were recorded", element);
}

/** @param {Stage} stage */
const stageTitle = (stage) => (stage.side ? `${stage.side}: ${stage.name}` : stage.name);

/** @param {Stage} stage */
const stageOutcome = (stage) => (!stage.complete ? "cut short" : stage.failed ? "failed" : "done");
