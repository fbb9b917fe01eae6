// Addresses. Each view is #/VIEW/NAME?QUERY, so that it works from a folder and needs nothing of a server.

/** @param {string} view @param {string} [name] @param {Record<string, string>} [query] */
function address(view, name = "", query = {}) {
  const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value)).toString();
  const readable = encodeURIComponent(name).replaceAll("%2F", "/").replaceAll("%40", "@");
  return `#/${view}${name && "/" + readable}${search && "?" + search}`;
}

/** @returns {Route} */
function currentRoute() {
  const [, view, name, search] = /^#?\/?([^/?]*)\/?([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  const route = { view: view || "summary", name, query: new URLSearchParams(search) };
  try {
    route.name = decodeURIComponent(name);
  } catch {
    // A stray % stands for itself.
  }
  return route;
}

/** The address of this view with some of its query changed. @param {Route} route @param {Record<string, string>} changes */
const addressWith = (route, changes) => address(route.view, route.name, { ...Object.fromEntries(route.query), ...changes });
