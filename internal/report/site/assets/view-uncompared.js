// The subjects that were not compared, by what would unblock them.

/** @param {Summary} summary @returns {Promise<View>} */
async function uncomparedView(summary) {
  const blockers = await loadBlockers();
  const groups = el("div", "");
  const more = inSteps(blockers, 50, (blocker) => groups.append(blockerCard(blocker)));
  const missing = summary.total - summary.compared;
  const partial = link(address("subjects", "", { only: "partial" }),
    `${count(summary.partial_count ?? 0, "subject")} compared only in part`);
  return {
    title: "Not compared",
    content: [
      el("h1", "", "Not compared"),
      el("p", "lede",
        missing ? `The run says nothing about ${number(missing)} of its ${count(summary.total, "subject")}. `
          : "Every subject was compared. ",
        summary.partial_count && ["See also the ", partial, "."]),
      groups, more,
    ],
  };
}

/** @param {Blocker} blocker */
function blockerCard({ id, title, advice, count: n, subjects = [] }) {
  return el("article", "card cause blocker",
    el("div", "impact", el("strong", "", number(n)), n === 1 ? "subject" : "subjects"),
    el("div", "body",
      el("h3", "", withCode(title)),
      el("p", "", el("strong", "", "What to do: "), withFlags(advice), "."),
      el("ul", "",
        subjects.map(({ subject, note }) => el("li", "example", subjectLink(subject), " ", el("span", "quiet", withCode(note)))),
        n > subjects.length && el("li", "", link(address("subjects", "", { blocker: id }), `All ${number(n)} subjects`)))));
}
