import { cost, count, outcomeOf, when, words } from "../parts/format.js";
import { field, filterForm, input, select } from "../parts/forms.js";
import { badge, empty, heading } from "../parts/layout.js";
import { pager, table } from "../parts/table.js";
import { get } from "../shell/api.js";
import { h } from "../shell/dom.js";
import { link, runLink } from "../shell/links.js";
import { howToStart } from "./overview.js";

const STATES = ["running", "waiting_for_approval", "retry_scheduled", "succeeded", "failed", "cancelled"];

export const outcomeBadge = (run) => badge(outcomeOf(run)[1], outcomeOf(run)[0]);
export const driftBadge = (run) => run.drift.length > 0 && badge("pink", `Drift: ${run.drift.map(words).join(", ")}`);

export function runsPage() {
  return {
    title: "Runs",
    head: (query) => [heading("Runs"), filters(query)],
    load: (query) => get("/runs", { ...query, limit: 50 }),
    draw,
  };
}

function filters(query) {
  const states = Object.fromEntries(["", ...STATES].map((state) => [state, words(state) || "any"]));
  const text = (name) => field(name[0].toUpperCase() + name.slice(1), input(name, query[name]));
  return filterForm(
    field("State", select("state", query.state, states)),
    ["session", "model", "tool", "rule", "key"].map(text),
    h("button", "Filter"),
  );
}

const COLUMNS = [
  { title: "Run", cell: (run) => h("a.mono", { href: runLink(run.id) }, run.name ?? run.id) },
  { title: "Outcome", cell: (run) => [outcomeBadge(run), " ", driftBadge(run)] },
  { title: "Model", cell: (run) => run.model },
  { title: "Started", cell: (run) => when(run.started_at) },
  { title: "Turns", class: "number", cell: (run) => count(run.turns) },
  { title: "Calls", class: "number", cell: (run) => count(run.tool_calls) },
  {
    title: "Tokens",
    class: "number",
    cell: (run) => (run.estimated ? "~" : "") + count(run.input_tokens + run.output_tokens),
  },
  { title: "Cost", class: "number", cell: (run) => cost(run.usd, run.priced) },
];

function draw({ items, next }, query) {
  if (!items.length && !Object.keys(query).length) return howToStart("No runs yet");
  if (!items.length)
    return empty(
      "No run matches",
      h("p", "Names must match exactly. ", h("a", { href: link("/runs") }, "Clear the filters")),
    );
  return [
    h(
      ".card.flush",
      table(COLUMNS, items, (run) => run.id),
    ),
    pager(query, next),
  ];
}
