// Parts that unfold. What is inside is drawn only while it is open, so a long run stays light.

import { h } from "../shell/dom.js";
import { redraw } from "../shell/redraw.js";

/** A page keeps one of these, which remembers what was opened and closed. */
export class Folds {
  #chosen = new Map();
  #reasons = new Map();

  isOpen(key, atFirst = false) {
    return this.#chosen.get(key) ?? atFirst;
  }

  set(key, isOpen) {
    this.#chosen.set(key, isOpen);
  }

  /** `content` is a function. Each new true value of `reopenOn` opens the fold, even if the reader had closed it. */
  fold(key, summary, content, { open = false, reopenOn, onopen, ...properties } = {}) {
    if (reopenOn && reopenOn !== this.#reasons.get(key)) this.set(key, true);
    this.#reasons.set(key, reopenOn);
    const isOpen = this.isOpen(key, open);
    if (isOpen) this.set(key, true); // Once seen open, only the reader closes it.
    const onclick = (event) => {
      if (event.target.closest("a")) return;
      event.preventDefault();
      this.set(key, !isOpen);
      if (!isOpen) onopen?.();
      redraw();
    };
    return h("details", { key, open: isOpen, ...properties }, h("summary", { onclick }, summary), isOpen && content());
  }
}
