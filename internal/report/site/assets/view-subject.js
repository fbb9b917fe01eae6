// One subject's page.

/** @param {Summary} summary @param {Route} route @returns {Promise<View>} */
async function subjectView(summary, route) {
  const subject = await loadSubject(route.name);
  if (!subject) return missingView("subject", route.name);
  const built = subject.start.outcome !== "not-run" || subject.end.outcome !== "not-run";
  const lint = route.query.get("lint") ?? "";
  const explains = subject.verdict !== "unchanged" && subject.verdict !== "changed";
  return {
    title: subject.subject,
    content: [
      breadcrumbs(["Subjects", address("subjects")], [subject.verdict, address("subjects", "", { verdict: subject.verdict })]),
      el("h1", "long", wrappable(subject.subject)),
      el("p", "tags",
        verdictBadge(subject.verdict), subject.confirmed && confirmationTag(subject),
        explains && subject.reason && tag(reasonName(subject.reason)),
        el("span", "quiet", summary.shares.find((share) => share.verdict === subject.verdict)?.meaning),
        (subject.revision || subject.url) && el("span", "name revision", outsideLink(subject.url, shortenHashes(subject.revision || "source")))),
      subject.shared_failure && el("p", "notice plain", withCode(subject.shared_failure)),
      subject.detail && el("div", "detail", subject.detail.includes("\n") ? rustcBlock(subject.detail) : el("p", "notice",
        withCode(subject.detail))),
      built && el("div", "sides", sideCard(summary, subject, "start"), sideCard(summary, subject, "end")),
      subjectFacts(subject),
      !lint && causeSection(subject),
      messageSection(subject, lint),
      testSection(subject),
      slowdownSection(subject),
      futureSection(subject),
      uncomparedSection(subject),
      targetSection(subject),
      await whenLoaded(loadStages(subject), (stages) =>
        (stages ? stages.length && timeline(subject, stages)
          : subject.verdict !== "pending" && section("Logs", null, absentLogs(summary, subject)))),
      section("Reproduce", null, commandBox(subject.reproduce)),
    ],
  };
}

/** @param {SubjectPage} subject */
function subjectFacts(subject) {
  return factList([
    ["What to do", subject.unblock && withFlags(subject.unblock)],
    ["Adjusted on both sides", subject.adjustments?.map((text) => el("div", "", withCode(text)))],
    ["In the rollup", subject.blame && wrappable(shortenHashes(subject.blame))],
    ["Baseline", subject.baseline && `It fails in the same way in ${subject.baseline}, so the start side was not built.`],
    ["Newer release", subject.newer_release && `${subject.newer_release} builds on the end side.`],
  ]);
}

/** @param {string} outcome */
const outcomeMark = (outcome) => el("span", `outcome ${outcome}`, outcome.replaceAll("-", " "));

/** @param {Summary} summary @param {SubjectPage} subject @param {"start" | "end"} side */
function sideCard(summary, subject, side) {
  const { outcome, seconds, reused } = subject[side];
  // Red is kept for the side that lost something.
  const lost = subject.verdict === (side === "end" ? "regressed" : "fixed");
  const inPart = outcome === "fail" && !lost && (subject.shared_failure || subject.verdict === "passed");
  return el("div", "card side",
    el("div", "", el("span", "label", side), el("strong", "", wrappable(toolchainNames(summary.experiment[side])[0]))),
    el("div", "", outcomeMark(inPart ? "fails-in-part" : outcome),
      el("span", "quiet", reused ? "an earlier build" : seconds && duration(seconds))),
    subject.log_page !== undefined && el("a", { class: "button", href: address("log", subject.subject, { side }) }, `${side === "start" ? "Start" : "End"} log`));
}

/** @param {SubjectPage} subject */
function causeSection({ causes, verdict, start }) {
  if (!causes) return null;
  const titles = new Map([["unchanged", "What fails on both sides"], ["failing", "Why it fails"]]);
  const sideOf = (/** @type {number} */ i) => verdict === "failing" && (i === 0 && start.outcome === "fail" ? "On start" : "On end");
  const items = causes.map((cause, i) =>
    el("li", "",
      sideOf(i) && el("span", "label", sideOf(i)),
      (cause.listed || !cause.rendered) &&
        el("h3", "", cause.listed ? link(address("cause", cause.id), ...withCode(cause.title)) : withCode(cause.title)),
      cause.rendered && rustcBlock(cause.rendered),
      cureLine(cause), updateNote(cause)));
  return section(titles.get(verdict) ?? (causes.length > 1 ? "Causes" : "Cause"), null, el("ul", "card edits", items));
}

/** @param {{remedy?: string}} cause */
const cureLine = ({ remedy }) => remedy && el("div", "cure", el("span", "label", "Cure"), commandBox(remedy));

/** @param {Message} message @param {string} [side] */
function messageCard(message, side) {
  return el("div", "message",
    el("p", "tags", side && el("span", "label", side), message.place && placeLink(message.place), message.code && tag(message.code),
      message.was_warning && tag("was a warning on start")),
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
const rewordedPair = (message) =>
  el("div", "pair", message.previous ? messageCard(message.previous, "Start") : el("div", ""), messageCard(message, "End"));

/** @param {MessageList | undefined} list @param {string} lint @returns {MessageList | undefined} */
function onlyLint(list, lint) {
  if (!list || !lint) return list;
  const count = list.lints?.[lint];
  return count ? { count, shown: list.shown.filter((message) => message.lint === lint) } : undefined;
}

/** @param {SubjectPage} subject @param {string} lint leaves out the messages of all others */
function messageSection(subject, lint) {
  const [added, removed, reworded] = [subject.added, subject.removed, subject.reworded].map((list) => onlyLint(list, lint));
  const column = (/** @type {string} */ kind, /** @type {string} */ title, /** @type {MessageList | undefined} */ list) =>
    list && el("div", "", el("h3", `column ${kind}`, title, el("span", "n", number(list.count))), messageList(list, messageCard));
  const filter = lint && el("span", "", "only ", el("code", "", wrappable(lint)), " · ",
    link(address("subject", subject.subject), "Show all"));
  return (added || removed || reworded || lint) && section("Messages", filter,
    (added || removed) && el("div", "pair", column("removed", "Removed: only on start", removed), column("added", "Added: only on end", added)),
    reworded && [
      el("h3", "column", "Reworded: the same message in other words", el("span", "n", number(reworded.count))),
      ...messageList(reworded, rewordedPair),
    ]);
}

/** @param {SubjectPage} subject */
function slowdownSection({ slower }) {
  if (!slower) return null;
  const { element, addRow } = table("", [["Unit", "wide"], ["CPU time", "n labelled"], ["Peak memory", "n labelled"]]);
  const more = inSteps(slower, 50, ({ package: name, version, unit, start, end, cause }) =>
    addRow(link(address("cause", cause.id), ...wrappable(`${name} ${version}: ${unit}`)),
      `${duration(start.cpu_seconds)} → ${duration(end.cpu_seconds)}`, `${mebibytes(start.peak_bytes)} → ${mebibytes(end.peak_bytes)}`));
  return section("Slower to compile", "from start to end", element, more);
}

/** @param {SubjectPage} subject */
function futureSection({ future }) {
  const items = future?.map((notice) => el("li", "", el("h3", "", `${notice.package} ${notice.version}`), cureLine(notice),
    updateNote(notice)));
  return items && section("A future Rust will reject these packages", null, el("ul", "card edits", items));
}

/** @param {SubjectPage} subject */
function testSection({ tests }) {
  if (!tests) return null;
  const changes = [
    ...(tests.newly_failing ?? []).map((name) => [name, "pass", "fail"]),
    ...(tests.newly_passing ?? []).map((name) => [name, "fail", "pass"]),
  ];
  const { element, addRow } = table("", [["Test", "wide name"], ["Start", "labelled"], ["End", "labelled"]]);
  const more = inSteps(changes, 100, ([name, onStart, onEnd]) => addRow(wrappable(name), outcomeMark(onStart), outcomeMark(onEnd)));
  return section("Tests", `${number(tests.compared)} ran on both sides`, changes.length ? [element, more] : emptyNote("No test changed its outcome."));
}

/** @param {SubjectPage} subject */
function uncomparedSection({ uncompared }) {
  if (!uncompared) return null;
  const { element, addRow } = table("uncompared", [["Kind", ""], ["Name", "name"], ["Why", "wide"]]);
  const more = inSteps(uncompared, 50, (part) => addRow(part.kind, wrappable(part.name), withCode(part.why)), 10);
  return section("Parts that were not compared", null, element, more);
}

/** @param {SubjectPage} subject */
function targetSection({ targets }) {
  if (!targets) return null;
  const rank = (/** @type {{start: string, end: string}} */ t) => (t.start !== t.end ? 0 : t.end !== "pass" ? 1 : 2);
  const differingFirst = [...targets].sort((a, b) => rank(a) - rank(b));
  const { element, addRow } = table("targets", [["Package", "name"], ["Target", "wide name"], ["Start", "labelled"], ["End", "labelled"]]);
  const more = inSteps(differingFirst, 50, (t) => addRow(wrappable(t.package), wrappable(t.target), outcomeMark(t.start),
    outcomeMark(t.end)));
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
    addRow(el("a", { href, title: stage.purpose ?? stage.message }, wrappable(stageTitle(stage))), stage.timed && el("div", "", bar),
      stage.timed ? duration(stage.seconds) : "–",
      el("span", `outcome ${stage.failed ? "fail" : "pass"}`, stageOutcome(stage)));
  });
  return section("Timeline", timed ? duration(total) : "no times were recorded", element);
}

/** @param {Stage} stage */
const stageTitle = (stage) => shortenHashes(stage.side ? `${stage.side}: ${stage.name}` : stage.name);

/** @param {Stage} stage */
const stageOutcome = (stage) => (!stage.complete ? "stopped early" : stage.failed ? "failed" : "done");
