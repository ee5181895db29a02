// A unified diff, with its line numbers.

import { h } from "../shell/dom.js";

const KINDS = { "+": "added", "-": "removed", "@": "hunk", "\\": "hunk" };

export function diffLines(text) {
  let [before, after] = [null, null];
  const row = (line) => {
    const kind = KINDS[line[0]] ?? "same";
    const hunk = line.match(/^@@ -(\d+)\S* \+(\d+)/);
    if (hunk) [before, after] = [Number(hunk[1]), Number(hunk[2])];
    const old = before !== null && (kind === "same" || kind === "removed") ? before++ : "";
    const now = after !== null && (kind === "same" || kind === "added") ? after++ : "";
    return h(`.diff-line.${kind}`, { "data-before": old, "data-after": now }, h("span", line));
  };
  // Where every line ends in CRLF, that is the file's habit and no change.
  const lines = text.split("\n");
  const isCrlf = lines.every((line) => KINDS[line[0]] === "hunk" || line.endsWith("\r"));
  return h(
    ".diff",
    lines.map((line) => row(isCrlf ? line.replace(/\r$/, "") : line)),
  );
}
