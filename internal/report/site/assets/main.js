// Start-up, navigation, the search box and the theme.

/** @param {Summary} summary @param {Route} route @returns {Promise<View> | View} */
function viewFor(summary, route) {
  switch (route.view) {
    case "summary":
      return summaryView(summary);
    case "causes":
      return causesView(summary, route);
    case "cause":
      return causeView(route);
    case "warnings":
      return warningsView(summary);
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

/** Where the reader was in each view, for the way back. @type {Map<string, number>} */
const scrollPositions = new Map();

/** @param {boolean} moveFocus */
async function render(moveFocus) {
  const thisRender = ++latestRender;
  const route = currentRoute();
  const main = byID("view");
  main.ariaBusy = "true";
  /** @type {View} */
  let view;
  try {
    const summary = await loadSummary();
    view = await viewFor(summary, route);
    view.title += ` · ${summary.experiment.name}`;
  } catch (error) {
    view = { title: "Error", content: [el("h1", "", "This page did not load"), el("p", "lede", String(error))] };
  }
  if (thisRender !== latestRender) return;
  document.title = `${view.title} · cratequake`;
  fill(main, view.content);
  main.ariaBusy = "false";
  main.dataset.view = route.view;
  showRouteInBar(route);
  if (moveFocus) main.focus({ preventScroll: true });
  const target = main.querySelector(".target");
  if (target) target.scrollIntoView({ block: "center" });
  else scrollTo(0, scrollPositions.get(location.hash) ?? 0);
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
    if (route.view === "subjects") history.replaceState(null, "", addressWith(route, { q: box.value }));
    else history.pushState(null, "", address("subjects", "", { q: box.value }));
    return render(false);
  };
  box.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(search, 120);
  });
  box.addEventListener("keydown", async (event) => {
    if (event.key !== "Enter") return;
    await search();
    (byID("view").querySelector("tbody")?.querySelector("a") ?? byID("view")).focus();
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
  addEventListener("scroll", () => byID("view").ariaBusy === "true" || scrollPositions.set(location.hash, scrollY), { passive: true });
  addEventListener("click", (event) => {
    const followed = event.target instanceof Element && event.target.closest("a");
    if (followed) scrollPositions.delete(followed.hash);
  });
  addEventListener("hashchange", () => render(true));
  render(false);
}
