// Colouring compiler output the way rustc does in a terminal.

/** Cargo's and rustc's closing lines only count the errors above them. */
const errorLine = /^(?!error: (?:could not compile|aborting due to))(?:error(?:\[\w+\])?(?::|$)|thread '.*' .*panicked|test .* FAILED$)/;

/** Each rule's groups cover a whole line. "level" is the colour of the message that the line belongs to. @type {[RegExp, string[]][]} */
const lineRules = [
  [/^((?:error|warning)(?:\[\w+\])?)(:.*)$/, ["level", "strong"]],
  [/^(note|help)(:.*)$/, ["hint", ""]],
  [/^( *(?:-->|:::) )(.*)$/, ["gutter", ""]],
  [/^( *= )(note|help|warning)(:.*)$/, ["gutter", "strong", ""]],
  [/^( +\|)([ |_-]*)(\^.*)$/, ["gutter", "gutter", "level"]],
  [/^( +\|)( *[+~].*)$/, ["gutter", "plus"]],
  [/^( +\|.*|\.\.\.)$/, ["gutter"]],
  [/^( *\d+ +)([+~](?: .*)?)$/, ["gutter", "plus"]],
  [/^( *\d+ +)(-(?: .*)?)$/, ["gutter", "minus"]],
  [/^( *\d+ +\|)(.*)$/, ["gutter", ""]],
  [/^( +(?:Checking|Compiling|Documenting|Downloaded|Downloading|Finished|Locking|Running|Updating))( .*)$/, ["plus", ""]],
  [/^(thread '.*' .*panicked.*|test .* FAILED)$/, ["minus"]],
];

/** Makes a function that colours successive lines. @returns {(line: string) => Child[]} */
function rustcPainter() {
  const longestColoured = 2000;
  let level = "error";
  return (line) => {
    level = /^(error|warning)\b/.exec(line)?.[1] ?? level;
    for (const [pattern, classes] of line.length > longestColoured ? [] : lineRules) {
      const parts = pattern.exec(line)?.slice(1);
      if (parts) return parts.map((part, i) => (classes[i] ? el("span", `rustc-${classes[i].replace("level", level)}`, part) : part));
    }
    return [line];
  };
}

/** A backtrace's frames are folded, since they would bury the message above them. @param {string} text */
function rustcBlock(text) {
  const paint = rustcPainter();
  const draw = (/** @type {string} */ part) => part.split("\n").flatMap((line, i) => [i > 0 && "\n", ...paint(line)]);
  // A long output has been cut in the middle, at the line "[…]".
  const parts = text.trimEnd().split(/^stack backtrace:\n((?:(?: +|\[…\]\n).*\n?)+)/m);
  return el("pre", { class: "code", tabindex: "0" },
    parts.flatMap((part, i) => (i % 2 ? [el("details", "", el("summary", "", "stack backtrace"), part)] : draw(part))));
}
