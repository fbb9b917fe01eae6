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
  const head = [breadcrumbs(["Subjects", address("subjects")], [subject.subject, address("subject", subject.subject)]),
    el("h1", "long", wrappable(title))];
  if (!stages) return { title, content: [...head, subject.verdict === "pending" ? emptyNote("There is none yet.") : absentLogs(summary, subject)] };

  const ofSide = stages.filter((stage) => !stage.side || stage.side === side);
  const text = ofSide.map((stage) => `== ${stageTitle(stage)}${stage.purpose ? ". " + stage.purpose : ""}\n${stage.output}`).join("");
  const lineAddress = (/** @type {number} */ line) => address("log", subject.subject, { side, line: String(line) });
  const log = drawLog(ofSide, stages[Number(route.query.get("stage")) - 1], Number(route.query.get("line")), lineAddress);
  const tabs = /** @type {const} */ (["start", "end"]).map((tab) =>
    chip(`${tab}: ${toolchainNames(summary.experiment[tab])[0]}`, undefined, address("log", subject.subject, { side: tab }),
      tab === side));
  const tools = el("span", "tools", copyButton("Copy", text), button("Download", () => download(`${side}.log`, text)));
  return {
    title,
    content: [...head, el("nav", { class: "chips", "aria-label": "Side" }, tabs, tools),
      ofSide.length ? log : emptyNote("Nothing was run on this side.")],
  };
}

/**
 * The stages that did not give the verdict are folded, so that a log ends with the build that did.
 * @param {Stage[]} stages @param {Stage | undefined} wantedStage @param {number} wantedLine
 * @param {(line: number) => string} lineAddress
 */
function drawLog(stages, wantedStage, wantedLine, lineAddress) {
  // The browser lays out only the blocks in view, which keeps a log of megabytes quick.
  const linesPerBlock = 200;
  const log = el("div", "card log");
  /** @type {HTMLElement[]} */
  const errors = [];
  let n = 0;
  for (const stage of stages) {
    const facts = [stage.message, stage.timed && duration(stage.seconds), stageOutcome(stage)].filter(Boolean).join(" · ");
    const heading = el("h2", stage.failed ? "failed" : "", wrappable(stageTitle(stage)), " ", el("span", "", facts));
    const part = log.appendChild(el("details", "stage",
      el("summary", stage === wantedStage ? "target" : "", heading, stage.purpose && el("p", "", stage.purpose))));
    const paint = rustcPainter();
    /** @type {HTMLElement} */
    let block = part;
    for (const [i, line] of stage.output.split("\n").slice(0, -1).entries()) {
      if (i % linesPerBlock === 0) block = part.appendChild(el("div", "lines"));
      const anchor = el("a", { href: lineAddress(++n), "data-line": String(n), tabindex: "-1", "aria-hidden": "true" });
      const row = block.appendChild(el("div", n === wantedLine ? "target" : "", anchor, el("span", "", paint(line))));
      if (errorLine.test(line) && !stage.purpose) errors.push(row);
    }
    part.open = !stage.purpose || part.querySelector(".target") !== null;
  }
  log.addEventListener("click", (event) => {
    if (!(event.target instanceof HTMLAnchorElement) || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    markLine(log, /** @type {HTMLElement} */ (event.target.parentElement));
  });
  if (errors.length) log.prepend(errorButtons(log, errors));
  return log;
}

/**
 * Changes only the address: drawing a long log again would be slow, and would move it.
 * @param {HTMLElement} log @param {HTMLElement} row
 */
function markLine(log, row) {
  history.replaceState(null, "", row.querySelector("a")?.hash);
  log.querySelector(".target")?.classList.remove("target");
  row.classList.add("target");
}

/** @param {HTMLElement} log @param {HTMLElement[]} errors the rows that begin one */
function errorButtons(log, errors) {
  const status = el("span", { class: "quiet", role: "status" }, count(errors.length, "error line"));
  const jump = (/** @type {number} */ i) => {
    markLine(log, errors[i]);
    errors[i].closest("details")?.setAttribute("open", "");
    errors[i].scrollIntoView({ block: "center" });
    status.textContent = `${number(i + 1)} of ${number(errors.length)}`;
  };
  const next = () => {
    const marked = log.querySelector(".target");
    const follows = (/** @type {HTMLElement} */ row) => !marked || marked.compareDocumentPosition(row) & Node.DOCUMENT_POSITION_FOLLOWING;
    jump(Math.max(errors.findIndex(follows), 0));
  };
  return el("div", "jumps", button("First error", () => jump(0)), errors.length > 1 && button("Next error", next), status);
}

/** @param {string} name @param {string} text */
function download(name, text) {
  const url = URL.createObjectURL(new Blob([text], { type: "text/plain" }));
  el("a", { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}
