// Pieces that several views share.

/** @param {string} verdict */
const verdictBadge = (verdict) => el("span", `badge verdict ${verdict}`, verdict);

/** @param {string} text @param {string} [kind] */
const tag = (text, kind = "") => el("span", `tag ${kind}`, text);

/** Sets what rustc puts in backticks as code. @param {string} title */
const withCode = (title) =>
  title.split(/`([^`]+)`/).flatMap((part, i) => (i % 2 ? el("code", "", wrappable(part === "_" ? "…" : part)) : wrappable(part)));

/** Sets the flags in a piece of advice as code too. @param {string} advice */
const withFlags = (advice) =>
  advice.split(/(?<![`\w-])(--[a-z-]+)/).flatMap((part, i) => (i % 2 ? el("code", "flag", part) : withCode(part)));

/** @param {string} name @param {Record<string, string>} [query] */
const subjectLink = (name, query) => el("a", { href: address("subject", name, query), class: "name" }, wrappable(name));

/** For a place with little room. @param {string} name */
const shortSubjectLink = (name) => el("a", { href: address("subject", name), class: "name", title: name }, wrappable(shortPath(name)));

/** A rollup's candidate, which is a toolchain or the number of a pull request. @param {string} name */
const candidateName = (name) => (/^\d+$/.test(name) ? `#${name}` : shortPath(shortenHashes(name)));

/** @param {Place} place */
const placeLink = (place) => el("span", "name", outsideLink(place.url, place.label));

/** @param {string} command */
const commandBox = (command) => el("div", "command", el("code", "", command), copyButton("Copy", command));

/** @param {string} title @param {Child} aside @param {(Child | Child[])[]} children */
function section(title, aside, ...children) {
  return el("section", "", el("div", "heading", el("h2", "", title), aside && el("span", "aside", aside)), ...children);
}

/** @param {[string, string][]} trail pairs of a label and an address */
function breadcrumbs(...trail) {
  return el("nav", { class: "crumbs", "aria-label": "Breadcrumbs" }, trail.map(([label, href]) => link(href, label)));
}

/** @param {string} text */
const emptyNote = (text) => el("p", "empty", text);

/** One line that names what the run could not see, and opens to say it in full. @param {Summary} summary */
function caveats(summary) {
  return summary.caveats && el("details", "notice caveats",
    el("summary", "", el("strong", "", "Limits of this run: "), summary.caveats.map((caveat) => caveat.brief).join(", ")),
    summary.caveats.map((caveat) => el("p", "", caveat.text)));
}

/** @param {unknown} error */
const failureNote = (error) => el("p", { class: "notice", role: "alert" }, error instanceof Error ? error.message : String(error));

/** Waits only so long that quick work appears with the rest of its page. @param {Promise<unknown>} work */
const briefly = (work) => Promise.race([work, new Promise((resolve) => setTimeout(resolve, 200))]);

/**
 * A part of a page that has a file of its own. The rest of the page neither waits for it nor fails with it.
 * @template T @param {Promise<T>} loading @param {(value: T) => Child} draw
 */
async function whenLoaded(loading, draw) {
  const holder = el("div", "");
  await briefly(loading.then((value) => fill(holder, [draw(value)]), (error) => fill(holder, [failureNote(error)])));
  return holder;
}

/** @param {[string, Child | Child[]][]} pairs a label and its fact, which is left out if there is none */
function factList(pairs) {
  const known = pairs.filter(([, fact]) => fact);
  return known.length && el("dl", "facts", known.flatMap(([label, fact]) => [el("dt", "", label), el("dd", "", fact)]));
}

/** @param {string} kind @param {string} name @returns {View} */
function missingView(kind, name) {
  const advice = ["This report has no ", el("code", "", name), ". ", link(address(""), "Go to the summary"), "."];
  return { title: "Not found", content: [el("h1", "", `No such ${kind}`), el("p", "lede", advice)] };
}

/**
 * On a phone each row wraps. A cell of the class "labelled" then repeats its heading.
 * @param {string} kind the table's class
 * @param {[string, string][]} columns pairs of a heading and the class of its cells
 */
function table(kind, columns) {
  const body = el("tbody", "");
  const head = el("thead", "", el("tr", "", columns.map(([heading, style]) => el("th", { scope: "col", class: style }, heading))));
  return {
    element: el("div", "card", el("table", kind, head, body)),
    /** @param {(Child | Child[])[]} cells */
    addRow: (...cells) => body.appendChild(el("tr", "",
      cells.map((cell, i) => el("td", { class: columns[i][1], "data-label": columns[i][0] }, cell)))),
  };
}

/**
 * Shows the first items of a long list, and returns a button for more.
 * @template T @param {T[]} items @param {number} step @param {(item: T) => void} show @param {number} [firstStep]
 */
function inSteps(items, step, show, firstStep = step) {
  let shown = 0;
  const more = button("", () => {
    items.slice(shown, (shown += shown ? step : firstStep)).forEach((item) => show(item));
    more.textContent = `Show more (${number(items.length - shown)} left)`;
    more.hidden = shown >= items.length;
  });
  more.classList.add("more");
  more.click();
  return more;
}

/**
 * A chip keeps the keyboard's focus if the next view has one with the same label.
 * @param {string} label @param {number | undefined} n @param {string} href @param {boolean} chosen
 */
function chip(label, n, href, chosen) {
  const attributes = { href, class: "chip", "aria-current": chosen ? "true" : "", "data-chip": label };
  return el("a", attributes, wrappable(label), n !== undefined && el("span", "n", number(n)));
}

/** @param {number | undefined} added @param {number | undefined} removed */
const plusMinus = (added, removed) => [added && el("span", "added", `+${number(added)}`), " ", removed && el("span", "removed", `−${number(removed)}`)];
