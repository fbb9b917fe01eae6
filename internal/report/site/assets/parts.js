// Pieces that several views share.

/** @param {string} verdict */
const verdictBadge = (verdict) => el("span", `badge verdict ${verdict}`, verdict);

/** @param {string} text @param {string} [kind] */
const tag = (text, kind = "") => el("span", `tag ${kind}`, text);

/** Sets what rustc puts in backticks as code. @param {string} title */
const withCode = (title) => title.split(/`([^`]+)`/).map((part, i) => (i % 2 ? el("code", "", part === "_" ? "…" : part) : part));

/** @param {string} name */
const subjectLink = (name) => el("a", { href: address("subject", name), class: "name" }, name);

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

/** @param {Summary} summary */
const caveats = (summary) => (summary.answer.caveats ?? []).map((caveat) => el("p", { class: "notice", role: "note" }, caveat));

/** @param {string} kind @param {string} name @returns {View} */
function missingView(kind, name) {
  const advice = ["This report has no ", el("code", "", name), ". ", link(address(""), "Go to the summary"), "."];
  return { title: "Not found", content: [el("h1", "", `No such ${kind}`), el("p", "lede", advice)] };
}

/**
 * @param {string} kind the table's class
 * @param {[string, string][]} columns pairs of a heading and the class of its cells
 */
function table(kind, columns) {
  const body = el("tbody", "");
  const head = el("thead", "", el("tr", "", columns.map(([heading, style]) => el("th", { scope: "col", class: style }, heading))));
  return {
    element: el("div", "card", el("table", kind, head, body)),
    /** @param {(Child | Child[])[]} cells */
    addRow: (...cells) => body.appendChild(el("tr", "", cells.map((cell, i) => el("td", columns[i][1], cell)))),
  };
}

/**
 * Shows the first items of a long list, and returns a button for more.
 * @template T @param {T[]} items @param {number} step @param {(item: T) => void} show @param {number} [firstStep]
 */
function inSteps(items, step, show, firstStep = step) {
  let shown = 0;
  const more = button("", () => {
    items.slice(shown, (shown += shown ? step : firstStep)).forEach(show);
    more.textContent = `Show more (${number(items.length - shown)} left)`;
    more.hidden = shown >= items.length;
  });
  more.classList.add("more");
  more.click();
  return more;
}

/** @param {string} label @param {number | undefined} n @param {string} href @param {boolean} chosen */
function chip(label, n, href, chosen) {
  return el("a", { href, class: "chip", "aria-current": chosen ? "true" : "" }, label, n !== undefined && el("span", "n", number(n)));
}

/** @param {number | undefined} added @param {number | undefined} removed */
const plusMinus = (added, removed) => [added && el("span", "added", `+${number(added)}`), " ", removed && el("span", "removed", `−${number(removed)}`)];
