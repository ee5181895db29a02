// Runs as rows of a table, and how each way of ending is named and coloured.

import { h, prose } from "../shell/dom.js";
import { runLink } from "../shell/links.js";
import { verdictBadge } from "./calls.js";
import { count, when, words } from "./format.js";
import { badge, empty, muted } from "./layout.js";
import { table } from "./table.js";

export const OUTCOMES = {
  final_answer: ["Succeeded", "allow"],
  denied: ["Denied", "deny"],
  budget_exhausted: ["Out of budget", "ask"],
  unpriced: ["No price", "olive"],
  repeated: ["Looped", "simulate"],
  answer_rejected: ["Answer rejected", "pink"],
  provider_error: ["Provider error", "teal"],
  cancelled: ["Cancelled", "plain"],
  abandoned: ["Abandoned", "faint"],
};
export const STATES = {
  running: ["Running", "accent"],
  waiting_for_approval: ["Needs approval", "ask"],
  retry_scheduled: ["Retrying", "teal"],
  succeeded: ["Succeeded", "allow"],
  failed: ["Failed", "deny"],
  cancelled: ["Cancelled", "plain"],
};

export const outcomeOf = (run) => OUTCOMES[run.stop_reason] ?? STATES[run.state];

export function outcomeBadges(run) {
  const [name, tone] = outcomeOf(run);
  const drift = run.drift?.length > 0 && badge("pink", `Drift: ${run.drift.map(words).join(", ")}`);
  return h("span.badges", badge(tone, name), run.unguarded && badge("deny", "Unguarded"), drift);
}

/** Who and where, for the second line of a row. */
export function origin(each) {
  const folder = each.workspace.split(/[/\\]/).findLast(Boolean);
  return [each.agent, each.model, folder, each.team, each.key, each.user].filter(Boolean).join(" · ");
}

export const denials = (number) => (number ? h("strong.problem", count(number)) : muted("0"));

function about(run) {
  const title = run.name ?? (run.about || run.id);
  return [
    h("a.clipped.title", { href: runLink(run.id), title }, run.name ?? prose(title)),
    h("span.clipped.muted.small", run.name && run.about && [h("bdi", prose(run.about)), " · "], origin(run)),
    run.match && match(run, run.match),
  ];
}

/** The call, or the refused request, that the filters found. */
function match(run, found) {
  const call = [h("strong", found.tool || `a request for ${found.model}`), found.text && ` ${found.text}`];
  return h(
    "a.match",
    { href: runLink(run.id, { turn: found.turn || "" }), title: found.reason },
    verdictBadge(found),
    h("code.clipped", call),
    h("span.clipped.muted.small", found.rules.join(", "), found.count > 1 && `, and ${count(found.count - 1)} more`),
  );
}

const COLUMNS = [
  { title: "Run", class: "wide", cell: about },
  { title: "Outcome", class: "unbroken", cell: outcomeBadges },
  { title: "Started", class: "unbroken", cell: (run) => when(run.started_at) },
  { title: "Turns", class: "number", cell: (run) => count(run.turns) },
  { title: "Calls", class: "number", cell: (run) => count(run.tool_calls) },
  { title: "Denials", class: "number", cell: (run) => denials(run.denials) },
  { title: "Cost", class: "number", cell: (run) => run.cost },
];

export const runsTable = (runs) => table(COLUMNS, runs, (run) => run.id);

export function howToStart(title) {
  return empty(
    title,
    h("p", "Point an agent's base URL at the proxy, or let checkrein do it:"),
    h("pre", "checkrein exec -- python my_agent.py"),
    h("p", "Its runs will show here as they happen."),
  );
}
