// Search and filters over all subjects. Rows load a file at a time, and only until a screenful has matched.

/** @typedef {{q: string, verdict: string, reason: string, lint: string}} Filter */

/** @param {Summary} summary @param {Route} route @returns {Promise<View>} */
async function subjectsView(summary, route) {
  const [q, verdict, reason, lint] = ["q", "verdict", "reason", "lint"].map((key) => route.query.get(key) ?? "");
  // The counts are of the whole run, so they would mislead beside a search.
  const counted = (/** @type {number} */ n) => (q || lint ? undefined : n);
  const verdicts = summary.shares.map((share) =>
    chip(share.verdict, counted(share.count), addressWith(route, { verdict: share.verdict, reason: "" }), share.verdict === verdict));
  const reasons = (summary.shares.find((share) => share.verdict === verdict)?.reasons ?? []).map((r) =>
    chip(reasonName(r.reason), counted(r.count), addressWith(route, { reason: r.reason === reason ? "" : r.reason }), r.reason === reason));
  const others = [
    q && chip(`matching “${q}” ✕`, undefined, addressWith(route, { q: "" }), true),
    lint && chip(`lint ${lint} ✕`, undefined, addressWith(route, { lint: "" }), true),
  ];
  return {
    title: "Subjects",
    content: [
      el("h1", "", "Subjects"),
      ...caveats(summary),
      el("nav", { class: "chips", "aria-label": "Verdict" }, chip("all", counted(summary.total), addressWith(route, { verdict: "", reason: "" }), !verdict), verdicts),
      (reasons.length || q || lint) && el("nav", { class: "chips", "aria-label": "More filters" }, others, reasons),
      ...(await subjectList(summary, { q, verdict, reason, lint })),
    ],
  };
}

/**
 * Yields each match, and the share of the search that is done after each file.
 * @param {Summary} summary @param {Filter} filter
 * @returns {AsyncGenerator<{verdict: string, row: SubjectRow} | number, void>}
 */
async function* findSubjects(summary, filter) {
  const { rows } = await loadDirectory();
  const hasWords = matcher(filter.q);
  const files = summary.shares
    .filter((share) => !filter.verdict || share.verdict === filter.verdict)
    .filter((share) => !filter.lint || ["regressed", "fixed", "changed"].includes(share.verdict))
    .flatMap(({ verdict }) => rows[verdict].map((file) => ({ verdict, file })));
  for (const [i, { verdict, file }] of files.entries()) {
    // Loading ahead hides a distant server's delay.
    if (i > 0) files.slice(i + 1, i + 5).forEach((next) => load(next.file));
    for (const row of /** @type {SubjectRow[]} */ (await load(file))) {
      if (filter.reason && row.reason !== filter.reason) continue;
      if (filter.lint && !row.lints?.includes(filter.lint)) continue;
      if (!filter.q || hasWords(`${row.subject} ${row.note ?? ""} ${row.lints?.join(" ") ?? ""}`)) yield { verdict, row };
    }
    yield (i + 1) / files.length;
  }
}

/** @param {Summary} summary @param {Filter} filter */
async function subjectList(summary, filter) {
  const step = 100;
  const thisRender = latestRender;
  const matches = findSubjects(summary, filter);
  const { element, addRow } = table("subject-list", [["Subject", ""], ["Verdict", ""], ["Why", "wide"], ["Messages", "n"]]);
  const status = el("p", { class: "status", role: "status" }, "Searching…");
  const more = button("Show more", () => showMore());
  more.classList.add("more");
  element.hidden = true;
  let shown = 0;

  async function showMore() {
    more.hidden = true;
    element.querySelector("tr[hidden]")?.removeAttribute("hidden");
    try {
      // The match after the last is drawn too, hidden, to prove that there are more.
      for (const limit = shown + step + (shown ? 0 : 1); shown < limit; ) {
        const { value } = await matches.next();
        if (thisRender !== latestRender) return;
        if (value === undefined) {
          status.textContent = shown ? count(shown, "subject") : "No subject matches.";
          return;
        }
        if (typeof value === "number") {
          status.textContent = `Searching… ${Math.floor(100 * value)}%`;
          continue;
        }
        const { verdict, row } = value;
        element.hidden = false;
        addRow(subjectLink(row.subject), verdictBadge(verdict), row.note ? withCode(row.note) : reasonName(row.reason ?? ""),
          plusMinus(row.added, row.removed)).hidden = ++shown === limit;
      }
      status.textContent = `The first ${count(shown - 1, "subject")}`;
      more.hidden = false;
    } catch (error) {
      status.textContent = String(error);
    }
  }

  // A quick search appears whole; a slow one shows its progress.
  await Promise.race([showMore(), new Promise((resolve) => setTimeout(resolve, 200))]);
  return [status, element, more];
}
