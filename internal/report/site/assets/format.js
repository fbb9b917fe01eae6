// Numbers and names as text.

/** @param {number} n */
const number = (n) => n.toLocaleString("en-US");

/** @param {number} n @param {string} noun */
const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

/** Never rounds a part to none or all. @param {number} part @param {number} whole */
function percent(part, whole) {
  const share = (100 * part) / whole;
  if (share > 0 && share < 1) return "under 1%";
  if (share > 99 && share < 100) return "over 99%";
  return `${Math.round(share)}%`;
}

/** @param {number} seconds */
function duration(seconds) {
  if (seconds < 59.95) return `${seconds.toFixed(1)} s`;
  const whole = Math.round(seconds);
  return `${Math.floor(whole / 60)} min ${whole % 60} s`;
}

/** @param {string} text */
const shortenHashes = (text) => text.replace(/\b([0-9a-f]{12})[0-9a-f]{28,}\b/g, "$1");

/** @type {Record<string, string>} */
const reasonNames = {
  oom: "out of memory",
  timeout: "out of time",
  disk: "out of disk",
  sandbox: "sandbox fault",
  ice: "compiler crash",
  "build-script": "build script",
  lint: "denied lint",
  test: "test failure",
  compiler: "compiler error",
  cargo: "cargo refused",
};

/** @param {string} reason */
const reasonName = (reason) => reasonNames[reason] ?? reason;

/** @param {number} bytes */
const mebibytes = (bytes) => `${number(Math.round(bytes / 2 ** 20))} MiB`;

/** The end of a folder's path, or any other name whole. @param {string} name */
const shortPath = (name) => name.replace(/^\/[^[]*\/(?=[^/[]+(?:\[|$))/, "…/");

/** @param {Toolchain} toolchain */
const releaseOf = (toolchain) => /^rustc (\S+)/.exec(toolchain.version ?? "")?.[1] ?? "";

/** A toolchain's name, and what follows it in smaller type. A folder goes by the release that it holds. @param {Toolchain} toolchain */
function toolchainNames(toolchain) {
  const [name, ...suffixes] = shortenHashes(toolchain.name).split(/(?=\+\w+=)/);
  const release = releaseOf(toolchain);
  if (!name.includes("/") || !release) return [shortPath(name), ...suffixes];
  return name.endsWith(`/${release}`) ? [release, ...suffixes] : [release, shortPath(name), ...suffixes];
}

/** Makes a title that is copied from a page equal to the same title in the terminal. @param {string} text */
const searchable = (text) => text.replaceAll("`_`", "…").replaceAll("`", "").toLowerCase();

/** Tells whether a text holds all the words of a search, in any letter case. @param {string} search */
function matcher(search) {
  const words = searchable(search).split(/\s+/).filter(Boolean);
  return (/** @type {string} */ text) => {
    const folded = searchable(text);
    return words.every((word) => folded.includes(word));
  };
}
