// The box that judges a typed call. Its verdict is always that of the policy shown beneath it.

import { Action } from "../../parts/action.js";
import { verdictBadge } from "../../parts/calls.js";
import { Folds } from "../../parts/folds.js";
import { field, input } from "../../parts/forms.js";
import { card, muted } from "../../parts/layout.js";
import { matchTable } from "../../parts/matches.js";
import { remedyList } from "../../parts/remedies.js";
import { post } from "../../shell/api.js";
import { h } from "../../shell/dom.js";
import { queryString } from "../../shell/links.js";

const textarea = (name, placeholder) => h("textarea", { name, placeholder, rows: 2, spellcheck: "false" });

// The browser folds this by itself, so that what was typed in it stays and is sent.
const SESSION = h(
  "details.imagined",
  h("summary", "In a session where…"),
  h(
    ".trial-row",
    field(
      "Earlier calls",
      textarea("earlier", 'One on each line, with any result:\nget_order {"id": 7} -> {"total": 50}'),
    ),
    field("The user wrote", textarea("said")),
  ),
  h(
    ".trial-row",
    field("Labels", input("labels", "", { placeholder: "untrusted" })),
    field("Workspace", input("workspace", "", { placeholder: "/srv/app" })),
    field("End user", input("user", "")),
  ),
);

export class Trial {
  #judging = new Action();
  #folds = new Folds();
  #typed = null;
  #whose = {};
  #revisions = "";

  /** Judges the call again if the policy, or whose policy it is, has changed. */
  async follow(whose, revisions) {
    const now = JSON.stringify([whose, revisions]);
    this.#whose = whose;
    if (now === this.#revisions || this.#judging.pending) return;
    this.#revisions = now;
    if (this.#typed) await this.#judging.run("Judge", () => this.#judge(this.#typed));
  }

  draw() {
    const judging = this.#judging;
    const form = h(
      "form.trial",
      { onsubmit: judging.onsubmit("Judge", (typed) => this.#judge(typed)) },
      h(
        ".trial-row",
        field("Tool", input("tool", "bash", { required: true })),
        field("A shell command, or arguments as JSON", textarea("input", 'git push   or   {"amount": 500}')),
        judging.submitButton("Judge"),
      ),
      SESSION,
    );
    const outcome = h("div", { role: "status" }, judging.problem(), judging.result && this.#verdict(judging.result));
    return card("Try a call", form, outcome);
  }

  #judge(typed) {
    this.#typed = typed;
    return post(`/policy/trial${queryString(this.#whose)}`, typed);
  }

  #verdict(trial) {
    const where = muted(" in ", trial.baseline && "the baseline ", trial.policy);
    const rules = h("code", trial.rules.join(", "));
    return [
      h("p.verdict", verdictBadge(trial), " by ", rules, where, trial.reason && [h("br"), trial.reason]),
      h("pre.judged", trial.judged),
      matchTable(trial.calls),
      trial.caveats.length > 0 &&
        h(
          "ul.caveats",
          trial.caveats.map((caveat) => h("li", caveat)),
        ),
      this.#folds.fold("change", "Change this verdict", () => remedyList(trial.change), { class: "remedies" }),
    ];
  }
}
