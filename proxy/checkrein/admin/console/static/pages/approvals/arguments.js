// A held call's arguments, in the layouts that the proxy chose for them. All of each is drawn.

import { h } from "../../shell/dom.js";

const LINE_KINDS = { "+": "added", "-": "removed", "*": "header", "@": "header" };

const diff = (text) => text.split("\n").map((line) => h("span", { class: LINE_KINDS[line[0]] }, line, "\n"));

/** A line could break after a dash, and make --force read as - and -force. */
const command = (text) => text.split(/(?<=\s)(-\S+)/).map((piece, at) => (at % 2 ? h("span.option", piece) : piece));

const CONTENT = { diff, command };

function argument({ name, layout, text, remark }) {
  const value = h(`pre.as-${layout}`, CONTENT[layout]?.(text) ?? text);
  const isShort = !CONTENT[layout] && text.length <= 40 && !text.includes("\n");
  return h("div", { class: isShort && "short" }, h("dt", h("bdi", name), remark && ` · ${remark}`), h("dd", value));
}

const drawn = new WeakMap(); // A file of thousands of lines is not worth describing again every two seconds.

export function shownArguments(given) {
  if (!given) return h("p.muted", "Its arguments were not kept, since the policy does not record them.");
  if (given.length === 0) return h("p.muted", "It has no arguments.");
  if (!drawn.has(given)) drawn.set(given, h("dl.asked", given.map(argument)));
  return drawn.get(given);
}
