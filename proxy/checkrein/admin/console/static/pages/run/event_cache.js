// Whole events, fetched when a reader unfolds one. The story has only the start of each text.

import { get } from "../../shell/api.js";
import { h } from "../../shell/dom.js";
import { redraw } from "../../shell/redraw.js";

export class EventCache {
  run = "";
  #fetched = new Map();

  async fetch(seq) {
    if (!seq || this.#fetched.get(seq)?.event) return;
    try {
      const { items } = await get(`/runs/${this.run}/events`, { cursor: seq - 1, limit: 1 });
      this.#fetched.set(seq, { event: items[0] });
    } catch (error) {
      this.#fetched.set(seq, { error });
    }
    redraw();
  }

  /** `draw` is given the event, once that is here. */
  show(seq, draw) {
    const { event, error } = this.#fetched.get(seq) ?? {};
    if (event) return draw(event);
    return error ? h("p.problem", { role: "alert" }, error.message) : h("p.muted", "Loading…");
  }
}
