// Text with a button that copies it.

import { h } from "../shell/dom.js";
import { redraw } from "../shell/redraw.js";

let last = { text: null, label: "" };

/** A browser has no clipboard for a page served over plain HTTP from another machine. The text is then selected. */
async function copy(text, shown) {
  try {
    await navigator.clipboard.writeText(text);
    last = { text, label: "Copied" };
  } catch {
    getSelection().selectAllChildren(shown);
    last = { text, label: "Selected" };
  }
  redraw();
  setTimeout(() => {
    last = { text: null, label: "" };
    redraw();
  }, 2000);
}

export function copyable(text) {
  const onclick = (event) => copy(text, event.currentTarget.previousSibling);
  const button = h("button", { type: "button", onclick }, last.text === text ? last.label : "Copy");
  return h(".copyable", h("pre", text), button);
}
