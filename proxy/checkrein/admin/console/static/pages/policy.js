import { Action } from "../parts/action.js";
import { verdictBadge } from "../parts/calls.js";
import { count, when, words } from "../parts/format.js";
import { field, input, periodPicker } from "../parts/forms.js";
import { badge, callout, card, facts, heading, muted } from "../parts/layout.js";
import { table } from "../parts/table.js";
import { get, post } from "../shell/api.js";
import { h } from "../shell/dom.js";
import { link } from "../shell/links.js";

export function policyPage() {
  const judging = new Action();
  return {
    title: "Policy",
    head: () => heading("Policy"),
    load: ({ period = "24h" }) => get("/policy", { period }),
    draw: (policy, { period = "24h" }) => [
      summary(policy),
      trial(judging),
      card(["Rules", periodPicker(period)], ruleTable(policy)),
    ],
  };
}

function summary(policy) {
  const { error } = policy;
  const failure =
    error &&
    (error.stands
      ? `The edit at ${when(error.at)} did not load, so the last good policy is still in force.`
      : `An edit at ${when(error.at)} did not load. A later one did.`);
  return [
    error && callout(error.stands ? "deny" : "plain", h("strong", failure), h("pre", error.message)),
    policy.sidecar && callout("ask", "Verdicts come from a sidecar. The rules on this page are not used."),
    h(
      ".card",
      facts([
        ["File", h("span.mono", policy.source)],
        ["Revision", h("span.mono", policy.revision)],
        ["Loaded", when(policy.loaded_at)],
        ["Mode", policy.enforced ? "enforce" : badge("ask", "report only")],
        ["After a denial", policy.on_deny],
        ["Workspace", h("span.mono", policy.workspace)],
      ]),
    ),
  ];
}

function ruleTable(policy) {
  const fired = ({ id }) =>
    Object.hasOwn(policy.fired, id)
      ? h("a", { href: link("/runs", { rule: id }) }, count(policy.fired[id]))
      : muted("0");
  const patterns = (values) => [
    [values].flat().slice(0, 6).join(", "),
    Array.isArray(values) && values.length > 6 && ` and ${values.length - 6} more`,
  ];
  const covers = (rule) =>
    Object.entries(rule.covers).map(([key, values]) =>
      h("div", muted(`${words(key)} `), h("span.mono", patterns(values))),
    );
  const effect = (rule) =>
    rule.effect ? verdictBadge({ verdict: rule.effect, enforced: rule.enforced }) : badge("plain", "label");
  const rows = [
    ...policy.rules.map((rule) => ({ id: rule.id, effect: effect(rule), covers: covers(rule) })),
    { id: "on_doubt", covers: muted("What cannot be read, where a rule might have applied") },
    { id: "default", effect: badge(policy.default), covers: muted("Whatever no rule covers") },
  ];
  const columns = [
    { title: "Rule", cell: (row) => h("code", row.id) },
    { title: "Effect", cell: (row) => row.effect, class: "unbroken" },
    { title: "Covers", cell: (row) => row.covers },
    { title: "Fired", cell: fired, class: "number" },
  ];
  return table(columns, rows, (row) => row.id);
}

function trial(judging) {
  const judge = ({ tool, args }) =>
    post("/policy/explain", { tool: tool.trim(), args: /^\s*(\{\s*["}]|$)/.test(args) ? args : { command: args } });
  const story = judging.result;
  return card(
    "Try a call",
    h(
      "form.trial",
      { onsubmit: judging.onsubmit("Judge", judge) },
      field("Tool", input("tool", "bash", { required: true })),
      field(
        "A shell command, or arguments as JSON",
        h("textarea", {
          name: "args",
          rows: 2,
          spellcheck: "false",
          placeholder: 'cd .. && git push      or      {"amount": 500}',
        }),
      ),
      judging.submitButton("Judge"),
    ),
    h(
      "div",
      { role: "status" },
      judging.problem(),
      story && [
        h(
          "p.verdict",
          verdictBadge(story),
          " by ",
          h("code", story.rules.join(", ")),
          story.reason && `: ${story.reason}`,
        ),
        actionsOf(story.calls),
      ],
    ),
  );
}

export function actionsOf(calls) {
  const match = (each) => [
    badge(each.doubt || !each.effect ? "plain" : each.effect, each.doubt ? `${each.rule}?` : each.rule),
    " ",
  ];
  const rows = calls.flatMap((call, at) => [
    ...(at ? [{ kind: "call", text: call.tool, matches: call.matches }] : []),
    ...call.actions,
  ]);
  const columns = [
    { title: "Action", cell: (row) => row.kind },
    { title: "On", cell: (row) => h("code", row.text) },
    { title: "Rules", cell: (row) => (row.kind === "doubt" ? badge("plain", "on_doubt") : row.matches.map(match)) },
  ];
  return rows.length > 0 && h(".actions", table(columns, rows));
}
