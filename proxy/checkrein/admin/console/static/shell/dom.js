// Describes elements, for patch.js to make. A string only ever becomes a text node.

import { codeOf, splitExact, splitProse } from "./hidden_characters.js";
import { redrawsAskedFor } from "./redraw.js";

const TEXT_ONLY = new Set(["option", "text", "title"]);

export class View {
  constructor(tag, properties, children) {
    Object.assign(this, { tag, properties, children });
  }
}

const textView = (text) => new View("#text", { text }, []);

/** `pieces` alternate between text and a hidden character. */
function marked(pieces) {
  const mark = (character) => h("mark", { title: "A hidden character" }, codeOf(character));
  return pieces.map((piece, at) => (at % 2 ? mark(piece) : textView(piece)));
}

/** Text to be read and not decided on, such as a reply. Emoji, line ends and every script stay as they are. */
export const prose = (text) => marked(splitProse(text));

/**
 * Gives [id, view] pairs. A child's id is its `key`, or else its place in the nested lists,
 * so a part that comes or goes does not disturb its neighbours.
 */
export function identified(children, place = "") {
  return children.flatMap((child, at) => {
    const id = `${place}.${at}`;
    if (child instanceof View) return [[`${child.tag} ${child.properties.key ?? id}`, child]];
    if (Array.isArray(child)) return identified(child, id);
    return child || child === 0 ? identified(marked(splitExact(String(child))), id) : [];
  });
}

/** h("a.badge.deny", { href }, "text"). The properties may be left out, and a child that is false is skipped. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const properties = children[0]?.constructor === Object ? children.shift() : {};
  const names = [...classes, properties.class].filter(Boolean).join(" ");
  const content = TEXT_ONLY.has(tag) ? [textView(spelledOut(children.join("")))] : children;
  return new View(tag || "div", { ...properties, class: names || null }, identified(content));
}

/** Gives the last view again, which patch.js then skips, until `inputs` differ or some part asks for a redraw. */
export function memo() {
  let last;
  return (inputs, draw) => {
    const all = [...inputs, redrawsAskedFor()];
    if (!last || all.some((input, at) => input !== last.all[at])) last = { all, view: draw() };
    return last.view;
  };
}

export const spelledOut = (text) =>
  splitExact(text)
    .map((piece, at) => (at % 2 ? `[${codeOf(piece)}]` : piece))
    .join("");
