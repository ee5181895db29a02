// What to put in the policy to get another verdict on a call. The proxy writes it, and has judged the call with it.

import { get } from "../shell/api.js";
import { h } from "../shell/dom.js";
import { redraw } from "../shell/redraw.js";
import { copyable } from "./copy.js";
import { Folds } from "./folds.js";
import { badge, muted } from "./layout.js";

/** A page keeps one of these. */
export class Remedies {
  #folds = new Folds();
  #replies = new Map();

  /** It loads `path` each time that it is opened. */
  fold(path) {
    const onopen = () => this.#load(path);
    return this.#folds.fold(path, "Change this verdict", () => this.#content(path), { class: "remedies", onopen });
  }

  #content(path) {
    const { reply, error } = this.#replies.get(path);
    if (error) return h("p.problem", { role: "alert" }, error.message);
    return reply ? remedyList(reply) : h("p.muted", "Working it out…");
  }

  async #load(path) {
    const state = {};
    this.#replies.set(path, state);
    try {
      state.reply = await get(path);
    } catch (error) {
      state.error = error;
    }
    redraw();
  }
}

export const remedyList = ({ note, remedies }) => [note && h("p", note), remedies.map(remedy)];

function remedy({ effect, edits, remarks }) {
  return h(
    ".remedy",
    { key: effect },
    h("h3", "To get ", badge(effect)),
    edits.map((edit) => [h("p", edit.instruction), copyable(edit.yaml)]),
    remarks.map((remark) => h("p", edits.length ? muted(remark) : remark)),
  );
}
