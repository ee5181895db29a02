// Something that a person does, such as cancelling a run. It is pending, and then has a result or an error.

import { h } from "../shell/dom.js";
import { redraw, reload } from "../shell/redraw.js";

export class Action {
  pending = null; // The label of the button that was pressed.
  error = null;
  result;

  async run(label, work) {
    if (this.pending) return;
    Object.assign(this, { pending: label, error: null });
    redraw();
    try {
      this.result = await work();
    } catch (error) {
      Object.assign(this, { result: undefined, error });
    }
    this.pending = null;
    redraw();
    if (!this.error) await reload();
  }

  /** Several buttons may share an action. `confirm` is a question to ask first. */
  button(label, work, { confirm: question, ...properties } = {}) {
    const onclick = () => this.pending || (question && !confirm(question)) || this.run(label, work);
    return this.#button(label, { type: "button", onclick, ...properties });
  }

  /** The handler for a form whose button is `submitButton(label)`. `work` is given the fields, by name. */
  onsubmit(label, work) {
    return (event) => {
      event.preventDefault();
      this.run(label, () => work(Object.fromEntries(new FormData(event.target))));
    };
  }

  submitButton(label, properties = {}) {
    return this.#button(label, { type: "submit", class: "primary", ...properties });
  }

  problem() {
    return this.error && h("span.problem", { role: "alert" }, this.error.message);
  }

  // `disabled` would take the focus away.
  #button(label, properties) {
    const state = { "aria-disabled": this.pending !== null, "aria-busy": this.pending === label };
    return h("button", { ...state, ...properties }, label);
  }
}
