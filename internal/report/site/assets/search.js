// Filters and search over all subjects. Rows load a file at a time; without words to search for, only until a screenful has matched.

/**
 * @typedef {{q: string, verdicts: string[], reason: string, lint: string, only: string, blocker: string, candidate: string}} Filter
 * @typedef {{verdict: string, row: SubjectRow, named?: boolean}} Match
 * @typedef {{progress: (share: number) => void, lost: (error: unknown) => void, elsewhere: (n: number) => void}} SearchEvents
 */

/** @param {URLSearchParams} query @returns {Filter} */
function filterOf(query) {
  const keys = ["q", "verdict", "reason", "lint", "only", "blocker", "candidate"];
  const [q, verdicts, reason, lint, only, blocker, candidate] = keys.map((key) => query.get(key) ?? "");
  return { q: q.trim(), verdicts: verdicts.split(",").filter(Boolean), reason, lint, only, blocker, candidate };
}

/** The values of "only" in an address. @type {Map<string, (row: SubjectRow) => unknown>} */
const markTests = new Map([
  ["partial", (/** @type {SubjectRow} */ row) => /** @type {unknown} */ (row.partial)],
  ["adjusted", (row) => row.adjusted],
  ["slower", (row) => row.slower],
  ["combination", (row) => row.combination],
  ["unclear", (row) => !row.candidates && !row.combination],
]);

/** @param {Filter} filter @param {Match} match */
function passes(filter, { verdict, row }) {
  return (!filter.verdicts.length || filter.verdicts.includes(verdict)) &&
    (!filter.reason || row.reason === filter.reason) &&
    (!filter.lint || row.lints?.some((lint) => lint.name === filter.lint)) &&
    (!filter.only || markTests.get(filter.only)?.(row)) &&
    (!filter.blocker || row.blocker === filter.blocker) &&
    (!filter.candidate || row.candidates?.includes(filter.candidate));
}

/** Tells whether the rows of a verdict need to be loaded. @param {Filter} filter @param {Share} share */
function mayPass(filter, { verdict, compared }) {
  return (!filter.verdicts.length || filter.verdicts.includes(verdict)) &&
    (!filter.lint || ["regressed", "fixed", "changed"].includes(verdict)) &&
    (!filter.blocker || !compared) &&
    (!filter.candidate || verdict === "regressed");
}

/** All that a search looks at. @param {SubjectRow} row */
function rowText(row) {
  let text = `${row.subject} ${row.note ?? ""} ${row.partial ?? ""} ${row.adjusted ?? ""}`;
  for (const cause of row.causes ?? []) text += ` ${cause.id} ${cause.title ?? ""}`;
  for (const lint of row.lints ?? []) text += ` ${lint.name}`;
  return text;
}

/**
 * Yields the rows of some verdicts a file at a time. A file that does not load is left out.
 * @param {Share[]} shares @param {SearchEvents} events @returns {AsyncGenerator<Match[], void>}
 */
async function* rowFiles(shares, events) {
  const { rows } = await loadDirectory();
  const files = shares.flatMap(({ verdict }) => rows[verdict].map((file) => ({ verdict, file })));
  for (const [i, { verdict, file }] of files.entries()) {
    // Loading ahead hides a distant server's delay.
    if (i > 0) files.slice(i + 1, i + 5).forEach((next) => load(next.file));
    /** @type {SubjectRow[]} */
    const found = (await load(file).catch(events.lost)) ?? [];
    yield found.map((row) => ({ verdict, row }));
    events.progress((i + 1) / files.length);
  }
}

let latestSearch = 0;

/**
 * A search for words reads all rows, to put the best first and to count what the filters hide.
 * @param {Summary} summary @param {Filter} filter @param {SearchEvents} events @returns {AsyncGenerator<Match, void>}
 */
async function* findSubjects(summary, filter, events) {
  if (!filter.q) {
    for await (const file of rowFiles(summary.shares.filter((share) => mayPass(filter, share)), events)) {
      yield* file.filter((match) => passes(filter, match));
    }
    return;
  }
  const thisSearch = ++latestSearch;
  const hasWords = matcher(filter.q);
  const isWhole = wholeName(filter.q);
  /** @type {Match[][]} */
  const [whole, byName, others] = [[], [], []];
  let hidden = 0;
  for await (const file of rowFiles(summary.shares, events)) {
    if (thisSearch !== latestSearch) throw new Error("A later search stopped this one. Press Enter in the search box to repeat it.");
    for (const match of file.filter(({ row }) => hasWords(rowText(row)))) {
      match.named = hasWords(match.row.subject);
      if (passes(filter, match)) (!match.named ? others : isWhole(match.row.subject) ? whole : byName).push(match);
      else hidden++;
    }
  }
  events.elsewhere(hidden);
  yield* [...whole, ...byName, ...others];
}

/** Tells whether a search is a subject's name or the last part of it, with or without its version. @param {string} search */
function wholeName(search) {
  const wanted = search.toLowerCase();
  return (/** @type {string} */ subject) =>
    [subject, subject.replace(/[@#[][^/]*$/, "")].some((name) => `/${name.toLowerCase()}`.endsWith(`/${wanted}`));
}

/** The changes, causes and lints that have all the words of a search. @param {string} search */
async function findCausesAndLints(search) {
  const [{ changes, causes }, lints] = await Promise.all([loadCauseLists(), loadLints()]);
  const hasWords = matcher(search);
  const distinct = new Map([...changes, ...causes].map((cause) => [cause.id, cause]));
  return {
    causes: [...distinct.values()].filter((cause) => hasWords(`${cause.id} ${cause.former_ids?.join(" ") ?? ""} ${cause.title}`)),
    lints: lints.filter((lint) => hasWords(lint.name)),
  };
}
