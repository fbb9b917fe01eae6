// Warnings that came and went, per lint.

/** @param {Summary} summary @returns {Promise<View>} */
async function warningsView(summary) {
  const lints = await loadLints();
  return {
    title: "Warnings",
    content: [
      el("h1", "", "Warnings"),
      el("p", "lede", "Those that only one of the toolchains gives, in the subjects that were compared."),
      ...caveats(summary),
      ...(lints.length ? lintTable(lints) : [emptyNote("No warning was seen to come or go.")]),
    ],
  };
}

/** @param {Lint[]} lints */
function lintTable(lints) {
  const most = lints.reduce((n, lint) => Math.max(n, lint.added + lint.removed), 1);
  const bar = (/** @type {string} */ kind, /** @type {number} */ n) => {
    const element = el("span", kind);
    element.style.width = `${(100 * n) / most}%`;
    return n && element;
  };
  const { element, addRow } = table("lints", [["Lint", ""], ["", "wide bars"], ["Added", "n"], ["Removed", "n"], ["Subjects", "n"]]);
  const more = inSteps(lints, 200, (lint) =>
    addRow(el("a", { class: "name", href: address("subjects", "", { lint: lint.name }) }, lint.name),
      el("div", "", bar("added", lint.added), bar("removed", lint.removed)),
      plusMinus(lint.added, 0), plusMinus(0, lint.removed), number(lint.subjects)));
  return [element, more];
}
