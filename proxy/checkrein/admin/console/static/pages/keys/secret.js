// A key's secret, which the proxy gives once. It is forgotten when it is dismissed or the page is left.

import { copyable } from "../../parts/copy.js";
import { callout } from "../../parts/layout.js";
import { h } from "../../shell/dom.js";
import { redraw } from "../../shell/redraw.js";

export class Secret {
  #key = null;

  show(key) {
    this.#key = key;
    scrollTo(0, 0);
    addEventListener("hashchange", () => this.#forget(), { once: true });
  }

  draw() {
    if (!this.#key) return null;
    const { name, key: secret, approver } = this.#key;
    const use = approver ? "They sign in to this console with it." : "The agent sends it as its API key.";
    return callout(
      "allow",
      h("strong", { role: "status" }, `Copy the secret of ${name} now. It will not be shown again.`),
      h(".secret", copyable(secret)),
      h(".buttons", h("button", { type: "button", onclick: () => this.#forget() }, "I have copied it"), use),
    );
  }

  #forget() {
    this.#key = null;
    redraw();
  }
}
