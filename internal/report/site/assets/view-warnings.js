// Warnings that came and went, per lint, and the page of one lint.

/** @param {Summary} summary @returns {Promise<View>} */
async function warningsView(summary) {
  const lints = await loadLints();
  return {
    title: "Warnings",
    content: [
      el("h1", "", "Warnings"),
      el("p", "lede", "The lints that fire on only one toolchain, as a warning or, where they are denied, as an error."),
      caveats(summary),
      ...(lints.length ? lintTable(lints) : [emptyNote("No warning was added or removed.")]),
    ],
  };
}

/** @param {Summary} summary @param {Route} route @returns {Promise<View>} */
async function lintView(summary, route) {
  const lint = (await loadLints()).find(({ name }) => name === route.name);
  if (!lint?.example) return missingView("lint", route.name);
  const { subject, rendered, place } = lint.example;
  const counts = [lint.added && `${number(lint.added)} added`,
    lint.removed && `${number(lint.removed)} removed`].filter(Boolean).join(" and ");
  const origin = el("span", "", lint.added ? "added in " : "removed from ", subjectLink(subject, { lint: lint.name }),
    place && [", at ", placeLink(place)]);
  return {
    title: lint.name,
    content: [
      breadcrumbs(["Warnings", address("warnings")]),
      el("h1", "long", wrappable(lint.name)),
      el("p", "tags", el("span", "quiet", `${counts} in ${count(lint.subjects, "subject")}.`), breaksTag(lint)),
      section("Example", origin, rustcBlock(rendered)),
      section("Subjects", null, await subjectList(summary, filterOf(new URLSearchParams({ lint: lint.name })))),
    ],
  };
}

/** @param {Lint} lint */
const lintLink = (lint) => el("a", { class: "name", href: address("lint", lint.name) }, wrappable(lint.name));

/** @param {Lint} lint */
const breaksTag = (lint) => lint.breaks && tag(`breaks ${count(lint.breaks, "subject")}`, "blame");

/** @param {Lint[]} lints */
function lintTable(lints) {
  const most = lints.reduce((n, lint) => Math.max(n, lint.added + lint.removed), 1);
  const bar = (/** @type {string} */ kind, /** @type {number} */ n) => {
    const element = el("span", kind);
    element.style.width = `${(100 * n) / most}%`;
    return n && element;
  };
  const { element, addRow } = table("lints", [["Lint", ""], ["", "wide bars"], ["Added", "n labelled"], ["Removed", "n labelled"],
    ["Subjects", "n labelled"]]);
  const more = inSteps(lints, 200, (lint) =>
    addRow(el("span", "", lintLink(lint), " ", breaksTag(lint)),
      el("div", "", bar("added", lint.added), bar("removed", lint.removed)),
      lint.added && plusMinus(lint.added, 0), lint.removed && plusMinus(0, lint.removed), number(lint.subjects)));
  return [element, more];
}
