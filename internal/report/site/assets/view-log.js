// One side's log, with an address for each line.

/** @param {Summary} summary @param {SubjectPage} subject */
function absentLogs(summary, subject) {
  const why = `To stay small, this report holds the logs and timelines of ${number(summary.logs)} of its ${count(summary.total, "subject")}, ` +
    "chosen from those with a difference or no answer. Where the run is stored, this prints the log:";
  return el("div", "", el("p", "advice", why), commandBox(subject.log_command ?? ""));
}

/** @param {Summary} summary @param {Route} route @returns {Promise<View>} */
async function logView(summary, route) {
  const subject = await loadSubject(route.name);
  if (!subject) return missingView("subject", route.name);
  const side = route.query.get("side") === "start" ? "start" : "end";
  const stages = await loadStages(subject);
  const title = `Log of ${subject.subject}`;
  const head = [breadcrumbs(["Subjects", address("subjects")], [subject.subject, address("subject", subject.subject)]), el("h1", "long", title)];
  if (!stages) return { title, content: [...head, subject.verdict === "pending" ? emptyNote("There is none yet.") : absentLogs(summary, subject)] };

  const ofSide = stages.filter((stage) => !stage.side || stage.side === side);
  const text = ofSide.map((stage) => `== ${stageTitle(stage)}\n${stage.output}`).join("");
  const lineAddress = (/** @type {number} */ line) => address("log", subject.subject, { side, line: String(line) });
  const { element, firstError } = drawLog(ofSide, stages[Number(route.query.get("stage")) - 1], Number(route.query.get("line")), lineAddress);
  const tabs = /** @type {const} */ (["start", "end"]).map((tab) =>
    chip(`${tab}: ${shortenHashes(summary.experiment[tab].name)}`, undefined, address("log", subject.subject, { side: tab }), tab === side));
  const tools = el("span", "tools",
    firstError && el("a", { class: "button", href: lineAddress(firstError) }, "First error"),
    copyButton("Copy", text), button("Download", () => download(`${side}.log`, text)));
  return {
    title,
    content: [...head, el("nav", { class: "chips", "aria-label": "Side" }, tabs, tools), ofSide.length ? element : emptyNote("Nothing was run on this side.")],
  };
}

/**
 * @param {Stage[]} stages @param {Stage | undefined} wantedStage @param {number} wantedLine
 * @param {(line: number) => string} lineAddress
 */
function drawLog(stages, wantedStage, wantedLine, lineAddress) {
  // The browser lays out only the blocks in view, which keeps a log of megabytes quick.
  const linesPerBlock = 200;
  const element = el("div", "card log");
  let n = 0;
  let firstError = 0;
  for (const stage of stages) {
    const facts = [stage.message, stage.timed && duration(stage.seconds), stageOutcome(stage)].filter(Boolean).join(" · ");
    element.append(el("h2", `${stage.failed ? "failed" : ""} ${stage === wantedStage ? "target" : ""}`, stageTitle(stage), el("span", "", facts)));
    const paint = rustcPainter();
    let block = element;
    for (const [i, line] of stage.output.split("\n").slice(0, -1).entries()) {
      if (i % linesPerBlock === 0) block = element.appendChild(el("div", "lines"));
      const anchor = el("a", { href: lineAddress(++n), "data-line": String(n), tabindex: "-1", "aria-hidden": "true" });
      block.append(el("div", n === wantedLine ? "target" : "", anchor, el("span", "", paint(line))));
      if (!firstError && errorLine.test(line)) firstError = n;
    }
  }
  // Marking a line only changes the address: drawing a long log again would be slow, and would move it.
  element.addEventListener("click", (event) => {
    if (!(event.target instanceof HTMLAnchorElement) || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    history.replaceState(null, "", event.target.hash);
    element.querySelector(".target")?.classList.remove("target");
    event.target.parentElement?.classList.add("target");
  });
  return { element, firstError };
}

/** @param {string} name @param {string} text */
function download(name, text) {
  const url = URL.createObjectURL(new Blob([text], { type: "text/plain" }));
  el("a", { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}
