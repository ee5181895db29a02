import { Action } from "../parts/action.js";
import { exactArguments } from "../parts/calls.js";
import { when } from "../parts/format.js";
import { field, input } from "../parts/forms.js";
import { badge, card, empty, heading, muted } from "../parts/layout.js";
import { table } from "../parts/table.js";
import { get, post } from "../shell/api.js";
import { h } from "../shell/dom.js";
import { runLink } from "../shell/links.js";
import { actionsOf } from "./policy.js";

const TONES = { approved: "allow", rejected: "deny" };
const stateBadge = ({ state }) => badge(TONES[state] ?? "plain", state);
const keyOf = ({ id, version }) => `${id} ${version}`;

export function approvalsPage() {
  const cards = new Map(); // A card is never removed, so that nothing moves under the pointer.
  return {
    title: "Approvals",
    head: () => heading("Approvals"),
    async load() {
      const [pending, recent] = await Promise.all([
        get("/approvals", { state: "pending", limit: 200 }),
        get("/approvals", { limit: 20 }),
      ]);
      for (const { id } of pending.items.toReversed().filter((each) => !cards.has(keyOf(each)))) {
        const approval = await get(`/approvals/${id}`);
        if (!cards.has(keyOf(approval))) cards.set(keyOf(approval), { approval, deciding: new Action(), note: "" });
      }
      return {
        pending: new Set(pending.items.map(keyOf)),
        decided: recent.items.filter((each) => each.state !== "pending"),
      };
    },
    draw: ({ pending, decided }) => [
      cards.size === 0 &&
        empty(
          "Nothing is waiting",
          h(
            "p",
            "A call shows here when a rule with ",
            h("code", "effect: ask"),
            " matches it. The agent waits until you decide.",
          ),
        ),
      [...cards].map(([key, each]) => approvalCard(each, pending.has(key))),
      decided.length > 0 && card("Recent decisions", table(DECISIONS, decided, keyOf)),
    ],
  };
}

function approvalCard(state, isPending) {
  const { approval, deciding } = state;
  const decide = (how, more) => () =>
    post(`/approvals/${approval.id}/${how}`, { by: "console", note: state.note, version: approval.version, ...more });
  const oninput = (event) => Object.assign(state, { note: event.target.value });
  return h(
    "section.card.approval",
    { key: keyOf(approval) },
    h(
      ".heading",
      h("h2", h("code", [approval.namespace, approval.tool].filter(Boolean).join("."))),
      approval.rules.map((rule) => badge("ask", rule)),
      h(
        "span.muted.end",
        `Asked ${when(approval.requested_at)}, expires ${when(approval.expires_at)} · `,
        h("a", { href: runLink(approval.run) }, "its run"),
      ),
    ),
    approval.reason && h("p", approval.reason),
    exactArguments(approval.args_json),
    actionsOf(approval.calls),
    h(
      "fieldset.decide",
      { disabled: !isPending },
      field(
        "Note",
        input("note", "", {
          oninput,
          maxlength: 2000,
          placeholder: "Optional. On a rejection, the agent is told this.",
        }),
      ),
      deciding.button("Approve", decide("approve"), { class: "primary" }),
      deciding.button("Allow similar too", decide("approve", { scope: "similar" }), {
        title: "Also allow the same call later in this run, with no larger numbers",
      }),
      deciding.button("Reject", decide("reject"), { class: "danger" }),
    ),
    h(
      "p.status",
      { role: "status" },
      deciding.problem(),
      deciding.result ? stateBadge(deciding.result) : !isPending && muted("No longer waiting."),
    ),
  );
}

const DECISIONS = [
  { title: "Tool", cell: (each) => h("a.mono", { href: runLink(each.run) }, each.tool) },
  { title: "Decision", cell: stateBadge },
  { title: "By", cell: (each) => each.decided_by },
  { title: "Note", cell: (each) => each.note },
  { title: "When", cell: (each) => when(each.decided_at ?? each.closed_at) },
];
