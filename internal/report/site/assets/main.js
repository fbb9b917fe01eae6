// Start-up, navigation, the search box and the theme.

/** @param {Summary} summary @param {Route} route @returns {Promise<View> | View} */
function viewFor(summary, route) {
  switch (route.view) {
    case "summary":
      return summaryView(summary, route);
    case "causes":
      return causesView(summary, route);
    case "cause":
      return causeView(route);
    case "warnings":
      return warningsView(summary);
    case "lint":
      return lintView(summary, route);
    case "uncompared":
      return uncomparedView(summary);
    case "subjects":
      return subjectsView(summary, route);
    case "subject":
      return subjectView(summary, route);
    case "log":
      return logView(summary, route);
    default:
      return missingView("page", route.view);
  }
}

let latestRender = 0;

/** @type {View | undefined} */
let shownView;

/** The last few views as the reader left them, by address, for the way back. @type {Map<string, Visit>} */
const visits = new Map();

/** @param {string} hash the address that the reader leaves */
function rememberVisit(hash) {
  const mostVisits = 10;
  visits.delete(hash);
  if (!shownView || byID("view").ariaBusy === "true") return;
  visits.set(hash, { view: shownView, scroll: scrollY, focus: document.activeElement });
  if (visits.size > mostVisits) visits.delete([...visits.keys()][0]);
}

/** The summary that the entry page holds for a browser that loads nothing else. */
const fallback = byID("fallback");

/** @param {Route} route @returns {Promise<View>} */
async function buildView(route) {
  let summary;
  try {
    summary = await loadSummary();
    const view = await viewFor(summary, route);
    return { ...view, title: `${view.title} · ${summary.experiment.name}` };
  } catch (error) {
    const rest = summary ? el("p", "", link(address(""), "Go to the summary")) : fallback;
    return { title: "Error", failed: true, content: [summary && el("h1", "", "This page did not load"), failureNote(error), rest] };
  }
}

/** @param {boolean} moveFocus @param {Visit} [visit] is shown again as it was left */
async function render(moveFocus, visit) {
  const thisRender = ++latestRender;
  const route = currentRoute();
  const main = byID("view");
  const chipKey = main.dataset.view === route.view && document.activeElement?.getAttribute("data-chip");
  main.ariaBusy = "true";
  const view = visit?.view ?? (await buildView(route));
  if (thisRender !== latestRender) return;
  shownView = view.failed ? undefined : view;
  document.title = `${view.title} · cratequake`;
  fill(main, view.content);
  main.ariaBusy = "false";
  main.dataset.view = route.view;
  showRouteInBar(route);
  if (moveFocus) {
    const sameChip = chipKey && [...main.querySelectorAll("[data-chip]")].find((chip) => chip.getAttribute("data-chip") === chipKey);
    const kept = visit?.focus ?? sameChip;
    (kept instanceof HTMLElement && main.contains(kept) ? kept : main).focus({ preventScroll: true });
  }
  const target = !visit && main.querySelector(".target");
  if (target) target.scrollIntoView({ block: target.matches("section") ? "start" : "center" });
  else scrollTo(0, visit?.scroll ?? 0);
}

const searchBox = () => /** @type {HTMLInputElement} */ (byID("search"));

/** @param {Route} route */
function showRouteInBar(route) {
  for (const tab of document.querySelectorAll("[data-views]")) {
    tab.ariaCurrent = tab.getAttribute("data-views")?.split(" ").includes(route.view) ? "page" : null;
  }
  if (document.activeElement !== searchBox()) searchBox().value = (route.view === "subjects" && route.query.get("q")) || "";
}

function setUpSearch() {
  const box = searchBox();
  let timer = 0;
  const search = () => {
    clearTimeout(timer);
    const route = currentRoute();
    if (route.view === "subjects") {
      history.replaceState(null, "", addressWith(route, { q: box.value }));
    } else {
      rememberVisit(location.hash);
      history.pushState(null, "", address("subjects", "", { q: box.value }));
    }
    return render(false);
  };
  box.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(search, 120);
  });
  box.addEventListener("keydown", async (event) => {
    if (event.key !== "Enter") return;
    await search();
    const best = [".named a", ".matches a", "tbody a"].map((selector) => byID("view").querySelector(selector)).find(Boolean);
    (best instanceof HTMLElement ? best : byID("view")).focus();
  });
  addEventListener("hashchange", () => {
    clearTimeout(timer);
    box.blur();
  });
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target instanceof HTMLInputElement) return;
    event.preventDefault();
    box.focus();
    box.select();
  });
}

function setUpTheme() {
  const root = document.documentElement.dataset;
  const key = "cratequake-theme";
  const remember = (/** @type {() => void} */ use) => {
    try {
      use();
    } catch {
      // Without storage the choice lasts as long as the page.
    }
  };
  remember(() => (root.theme = localStorage.getItem(key) ?? ""));
  byID("theme").addEventListener("click", () => {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    const chosen = (root.theme || system) === "dark" ? "light" : "dark";
    root.theme = chosen === system ? "" : chosen;
    remember(() => localStorage.setItem(key, root.theme ?? ""));
  });
}

function start() {
  setUpTheme();
  setUpSearch();
  byID("skip").addEventListener("click", () => byID("view").focus());
  history.scrollRestoration = "manual";
  addEventListener("click", (event) => {
    // A link opens its view afresh.
    const followed = event.target instanceof Element && event.target.closest("a");
    if (followed) visits.delete(followed.hash);
  });
  addEventListener("hashchange", (event) => {
    rememberVisit(new URL(event.oldURL).hash);
    render(true, visits.get(new URL(event.newURL).hash));
  });
  render(false);
}
