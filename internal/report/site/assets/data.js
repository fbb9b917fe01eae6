// Loading data files, each a script that hands one gzipped JSON value to cratequakeData.

/** @type {WeakMap<Element, string>} */
const payloads = new WeakMap();

Object.assign(window, {
  cratequakeData(/** @type {string} */ payload) {
    if (document.currentScript) payloads.set(document.currentScript, payload);
  },
});

const dataURLs = {
  createScriptURL(/** @type {string} */ file) {
    if (!/^[a-z]+-[0-9a-f]+\.js$/.test(file)) throw new Error(`${file} is no data file.`);
    return `${document.documentElement.dataset.folder}/${file}`;
  },
};

/** @type {typeof dataURLs} */
const dataPolicy = Reflect.get(window, "trustedTypes")?.createPolicy("data-files", dataURLs) ?? dataURLs;

/** The files that have been loading for long. They never time out, since a slow connection may still bring them. @type {Set<string>} */
const slowFiles = new Set();

function showSlowFiles() {
  const [file] = slowFiles;
  byID("slow").hidden = !file;
  byID("slow").textContent = file ? `The file ${file} is taking long to load. If it does not arrive, reload the page.` : "";
}

/** @param {string} file @returns {Promise<string>} */
function loadPayload(file) {
  const slowMilliseconds = 3000;
  return new Promise((resolve, reject) => {
    const script = document.createElement("script");
    const timer = setTimeout(() => {
      slowFiles.add(file);
      showSlowFiles();
    }, slowMilliseconds);
    script.onload = script.onerror = () => {
      script.remove();
      clearTimeout(timer);
      slowFiles.delete(file);
      showSlowFiles();
      const payload = payloads.get(script);
      if (payload) resolve(payload);
      else reject(new Error(`The file ${file} did not load. If the report has been written again since you opened it, reload the page.`));
    };
    script.src = dataPolicy.createScriptURL(file);
    document.head.append(script);
  });
}

/** @param {string} payload @returns {Promise<unknown>} */
function unpack(payload) {
  const binary = atob(payload);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

/** @type {Map<string, Promise<unknown>>} */
const loaded = new Map();

/** @template T @param {string} file @returns {Promise<T>} */
function load(file) {
  let value = loaded.get(file);
  if (!value) {
    value = loadPayload(file).then(unpack);
    value.catch(() => loaded.delete(file));
    loaded.set(file, value);
  }
  return /** @type {Promise<T>} */ (value);
}

/** @returns {Promise<Summary>} */
const loadSummary = () => load(document.documentElement.dataset.summary ?? "");

/** @returns {Promise<Directory>} */
const loadDirectory = async () => load((await loadSummary()).directory);

/** @returns {Promise<CauseLists>} */
const loadCauseLists = async () => load((await loadDirectory()).cause_list);

/** @returns {Promise<Lint[]>} */
const loadLints = async () => load((await loadDirectory()).lints);

/** @returns {Promise<Blocker[]>} */
const loadBlockers = async () => load((await loadDirectory()).blockers);

/** @param {string} id */
async function loadCause(id) {
  const { changes, causes } = await loadCauseLists();
  const row = [...changes, ...causes].find((cause) => cause.id === id);
  /** @type {CauseCard[]} */
  const page = row ? await load((await loadDirectory()).causes[row.page]) : [];
  return page.find((cause) => cause.id === id);
}

/** FNV-1a, as in locator.go. @param {string} name */
function hashName(name) {
  let hash = 0x811c9dc5;
  for (const byte of new TextEncoder().encode(name)) hash = Math.imul(hash ^ byte, 0x01000193);
  return hash >>> 0;
}

/** @param {string} name */
async function loadSubject(name) {
  const { locator, subjects } = await loadDirectory();
  const hash = hashName(name);
  /** @type {[number, number][]} */
  const pairs = await load(locator[hash % locator.length]);
  for (const [, page] of pairs.filter((pair) => pair[0] === hash)) {
    /** @type {SubjectPage[]} */
    const candidates = await load(subjects[page]);
    const found = candidates.find((candidate) => candidate.subject === name);
    if (found) return found;
  }
  return undefined;
}

/** Gives nothing where the report leaves the logs out. @param {SubjectPage} subject */
async function loadStages(subject) {
  if (subject.log_page === undefined) return undefined;
  /** @type {{subject: string, stages: Stage[]}[]} */
  const page = await load((await loadDirectory()).logs[subject.log_page]);
  return page.find((log) => log.subject === subject.subject)?.stages;
}
