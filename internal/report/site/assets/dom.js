// Building elements. Text only ever becomes text nodes: the page's policy forbids parsing strings as HTML.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Record<string, string>} attributes a string is the class
 * @param {(Child | Child[])[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function el(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(typeof attributes === "string" ? { class: attributes } : attributes)) {
    if (value) element.setAttribute(name, value);
  }
  return fill(element, children.flat());
}

/**
 * @template {Element} Parent
 * @param {Parent} parent
 * @param {Child[]} children
 */
function fill(parent, children) {
  parent.replaceChildren();
  for (const child of children) {
    if (child) parent.append(child);
  }
  return parent;
}

/** Lets a long name wrap between its parts, and not within one. @param {string} text @returns {Child[]} */
const wrappable = (text) => text.split(/(?<=[^\s_/][_/]|::)(?=\w)/).flatMap((part, i) => (i ? [el("wbr", ""), part] : [part]));

/** @param {string} id */
const byID = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} href @param {Child[]} children */
const link = (href, ...children) => el("a", { href }, children);

/** A link out of the report, or plain text without a web address. @param {string | undefined} url @param {string} text */
function outsideLink(url, text) {
  return url && /^https?:\/\//.test(url) ? el("a", { href: url, rel: "noopener noreferrer", class: "outside" }, wrappable(text)) : text;
}

/** @param {string} label @param {() => void} action */
function button(label, action) {
  const element = el("button", { type: "button", class: "button" }, label);
  element.addEventListener("click", action);
  return element;
}

/** @param {string} label @param {string} text */
function copyButton(label, text) {
  const element = button(label, async () => {
    element.textContent = (await copy(text)) ? "Copied" : "Could not copy";
    setTimeout(() => (element.textContent = label), 1500);
  });
  element.setAttribute("aria-live", "polite");
  return element;
}

/** @param {string} text */
async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    // Plain HTTP has no clipboard API.
    const focused = document.activeElement;
    const scratch = document.body.appendChild(el("textarea", "unseen", text));
    scratch.select();
    const copied = document.execCommand("copy");
    scratch.remove();
    if (focused instanceof HTMLElement) focused.focus();
    return copied;
  }
}
