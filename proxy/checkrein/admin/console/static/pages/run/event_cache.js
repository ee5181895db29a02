// Whole events, fetched when they are first shown. The story has only the start of each text.

import { get } from "../../shell/api.js";
import { h } from "../../shell/dom.js";
import { redraw } from "../../shell/redraw.js";

export class EventCache {
  run = "";
  #fetched = new Map();

  /** `draw` is given the event, once that is here. */
  show(seq, draw) {
    if (!this.#fetched.has(seq)) this.#fetch(seq);
    const { event, error } = this.#fetched.get(seq);
    if (event) return draw(event);
    if (!error) return h("p.muted", "Loading…");
    const retry = h("button.more", { type: "button", onclick: () => this.#fetch(seq) }, "Try again");
    return h("p", h("span.problem", { role: "alert" }, error.message), retry);
  }

  async #fetch(seq) {
    this.#fetched.set(seq, {});
    try {
      const { items } = await get(`/runs/${this.run}/events`, { cursor: seq - 1, limit: 1 });
      this.#fetched.set(seq, { event: items[0] });
    } catch (error) {
      this.#fetched.set(seq, { error });
    }
    redraw();
  }
}
