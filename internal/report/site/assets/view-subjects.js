// The list of subjects, with its filters.

/** What a subject may be beside its verdict, as far as some subject is. @param {Summary} summary */
function marksOf(summary) {
  return [
    { key: "partial", label: "compared in part", n: summary.partial_count ?? 0 },
    { key: "adjusted", label: "adjusted", n: summary.adjusted_count ?? 0 },
    { key: "slower", label: "slower", n: summary.slower_count ?? 0 },
  ].filter(({ n }) => n);
}

/** @param {Summary} summary @param {Route} route @returns {Promise<View>} */
async function subjectsView(summary, route) {
  const filter = filterOf(route.query);
  const [matches, blocker, list] = await Promise.all([
    filter.q && whenLoaded(findCausesAndLints(filter.q), matchList),
    filter.blocker && whenLoaded(loadBlockers(), (blockers) => blockerFacts(blockers.find(({ id }) => id === filter.blocker))),
    subjectList(summary, filter),
  ]);
  return {
    title: "Subjects",
    content: [el("h1", "", filter.q ? "Search" : "Subjects"), caveats(summary), ...filterChips(summary, route, filter), blocker, matches,
      ...list],
  };
}

/** @param {Blocker | undefined} blocker */
const blockerFacts = (blocker) =>
  blocker && factList([["Not compared", withCode(blocker.title)], ["What to do", withFlags(blocker.advice)]]);

/** @param {Summary} summary @param {Route} route @param {Filter} filter */
function filterChips(summary, route, filter) {
  const { q, verdicts, reason, lint, only, blocker, candidate } = filter;
  // The counts are of the whole run, so they would mislead beside another filter.
  const narrowed = q || lint || blocker || candidate;
  const counted = (/** @type {number} */ n) => (narrowed || only ? undefined : n);
  const choosing = (/** @type {string[]} */ chosen) => addressWith(route, { verdict: chosen.join(","), reason: "" });
  const verdictChips = summary.shares.map(({ verdict, count: n }) => {
    const chosen = verdicts.includes(verdict);
    return chip(verdict, counted(n), choosing(chosen ? verdicts.filter((other) => other !== verdict) : [...verdicts, verdict]), chosen);
  });
  const reasons = (verdicts.length === 1 && summary.shares.find((share) => share.verdict === verdicts[0])?.reasons) || [];
  const removable = (/** @type {string} */ label, /** @type {string} */ key) =>
    chip(`${label} ✕`, undefined, addressWith(route, { [key]: "" }), true);
  const others = [
    q && removable(`matching “${q}”`, "q"),
    lint && removable(`lint ${lint}`, "lint"),
    blocker && removable("one reason for not comparing", "blocker"),
    candidate && removable(`reproduced by ${candidateName(candidate)}`, "candidate"),
    only === "combination" && removable("broken only by all candidates together", "only"),
    only === "unclear" && removable("no clear candidate", "only"),
    ...reasons.map((r) =>
      chip(reasonName(r.reason), counted(r.count), addressWith(route, { reason: r.reason === reason ? "" : r.reason }),
        r.reason === reason)),
    ...marksOf(summary).map(({ key, label, n }) =>
      chip(label, narrowed || verdicts.length ? undefined : n, addressWith(route, { only: key === only ? "" : key }), key === only)),
  ];
  return [
    el("nav", { class: "chips", "aria-label": "Verdicts" }, chip("all", counted(summary.total), choosing([]), !verdicts.length),
      verdictChips),
    others.some(Boolean) && el("nav", { class: "chips", "aria-label": "More filters" }, others),
  ];
}

/** @param {{causes: CauseRow[], lints: Lint[]}} found */
function matchList({ causes, lints }) {
  const lines = [
    ...lints.map((lint) => () => [tag("lint"), " ", lintLink(lint)]),
    ...causes.map((cause) => () => [verdictBadge(cause.verdict), " ", link(address("cause", cause.id), ...withCode(cause.title)), " ",
      el("span", "quiet n", count(cause.count, "subject"))]),
  ];
  const list = el("ul", "card matches");
  const more = inSteps(lines, 50, (line) => list.append(el("li", "", line())), 3);
  return lines.length && el("div", "", el("p", "status", "Changes, causes and lints"), list, more);
}

/** Says why a subject got its verdict, and why it is in this list. @param {Match} match @param {Filter} filter */
function rowNotes({ verdict, row }, filter) {
  const hasWords = matcher(filter.q);
  const found = filter.q && !hasWords(`${row.subject} ${row.note ?? ""}`) &&
    row.causes?.find((cause) => hasWords(`${row.subject} ${cause.id} ${cause.title ?? ""}`))?.title;
  // These are long, so they are given in full only to a reader who asks.
  const inFull = (/** @type {"adjusted" | "partial"} */ key) => filter.only === key || (filter.q && hasWords(row[key] ?? ""));
  const notes = [
    ["", !(filter.lint && verdict === "changed") && (row.note || (row.reason && reasonName(row.reason)))],
    ["Also: ", found !== row.slower && found],
    ["Slower: ", row.slower],
    ["Adjusted: ", inFull("adjusted") && row.adjusted],
    ["Left out: ", inFull("partial") && row.partial],
  ];
  const marks = [row.adjusted && !inFull("adjusted") && "adjusted",
    row.partial && !inFull("partial") && "compared in part"].filter(Boolean);
  return [
    ...notes.map(([label, note]) => note && el("div", label ? "aside" : "", label, withCode(note))),
    marks.length && el("div", "aside", marks.join(", ")),
  ];
}

/** @param {Summary} summary @param {Filter} filter */
async function subjectList(summary, filter) {
  const step = 100;
  const { element, addRow } = table("subject-list", [["Subject", ""], ["Verdict", ""], ["Notes", "wide"], ["Messages", "n"]]);
  const status = el("p", { class: "status", role: "status" }, "Searching…");
  const [hint, failure] = [el("p", "advice"), el("div", "")];
  const matches = findSubjects(summary, filter, {
    progress: (share) => (status.textContent = `Searching… ${Math.floor(100 * share)}%`),
    lost: (error) =>
      void fill(failure, [failureNote(`Some subjects are missing from this list. ${/** @type {Error} */ (error).message}`)]),
    elsewhere: (n) => n && fill(hint, [`The filters hide ${count(n, "matching subject")}. `,
      link(address("subjects", "", { q: filter.q }), "Search all subjects")]),
  });
  const more = button("Show more", () => showMore());
  more.classList.add("more");
  element.hidden = more.hidden = true;
  let shown = 0;

  /** @param {Match} match */
  function show({ verdict, row, named }) {
    const { added, removed } = row.lints?.find((lint) => lint.name === filter.lint) ?? row;
    const line = addRow(subjectLink(row.subject, { lint: filter.lint }), verdictBadge(verdict), rowNotes({ verdict, row }, filter),
      plusMinus(added, removed));
    line.classList.toggle("named", named === true);
    element.hidden = false;
    return line;
  }

  async function showMore() {
    const revealed = element.querySelector("tr[hidden]");
    revealed?.removeAttribute("hidden");
    revealed?.querySelector("a")?.focus({ preventScroll: true });
    more.hidden = true;
    try {
      // The match after the last is drawn too, hidden, to prove that there are more.
      for (const limit = shown + step + (shown ? 0 : 1); shown < limit; ) {
        const { value } = await matches.next();
        if (!value) {
          status.textContent = shown ? count(shown, "subject") : "No subject matches.";
          return;
        }
        show(value).hidden = ++shown === limit;
      }
      status.textContent = `The first ${count(shown - 1, "subject")}`;
      more.hidden = false;
    } catch (error) {
      fill(status, []);
      fill(failure, [failureNote(error)]);
    }
  }

  await briefly(showMore());
  return [status, hint, failure, element, more];
}
