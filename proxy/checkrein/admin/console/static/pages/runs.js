// The list of runs, and its filters.

import { Folds } from "../parts/folds.js";
import { sentence } from "../parts/format.js";
import { field, filterForm, input, momentInput, segments, select } from "../parts/forms.js";
import { empty, heading } from "../parts/layout.js";
import { howToStart, runsTable, STATES } from "../parts/runs.js";
import { pager } from "../parts/table.js";
import { get } from "../shell/api.js";
import { h } from "../shell/dom.js";
import { link } from "../shell/links.js";

const PERIODS = { "": "Any time", "1h": "1h", "6h": "6h", "24h": "24h", "7d": "7d", "30d": "30d" };
const VERDICTS = {
  "": "Any",
  deny: "Denied",
  ask: "Asked",
  allow: "Allowed",
  simulate: "Simulated",
  reported: "Only reported",
};
const ONLY = { "": "Any", true: "Only those" };
const NAMES = ["workspace", "team", "user", "key", "model", "session"];

export function runsPage() {
  const folds = new Folds();
  return {
    title: "Runs",
    head: (query) => [heading("Runs", periods(query)), filters(query, folds)],
    load: ({ period, since = period, ...others }) => get("/runs", { ...others, since, limit: 50 }),
    draw,
  };
}

function periods({ period = "", since }) {
  return segments("Period", "period", since ? null : period, PERIODS, { since: "", until: "" });
}

function filters(query, folds) {
  const states = { "": "Any", ...Object.fromEntries(Object.entries(STATES).map(([state, [name]]) => [state, name])) };
  const text = (name) => field(sentence(name), input(name, query[name]));
  const more = () =>
    h(
      ".fields",
      field("From", momentInput("since", query.since)),
      field("Until", momentInput("until", query.until)),
      NAMES.map(text),
      field("Under way", select("is_open", query.is_open, ONLY)),
      field("Unguarded", select("unguarded", query.unguarded, ONLY)),
    );
  const inUse = ["since", "until", ...NAMES, "is_open", "unguarded"].filter((name) => query[name]).join();
  return filterForm(
    h(".widest", field("Text in arguments", input("q", query.q, { type: "search", maxlength: 200 }))),
    field("Verdict", select("verdict", query.verdict, VERDICTS)),
    ["tool", "rule"].map(text),
    field("State", select("state", query.state, states)),
    h("button", "Filter"),
    folds.fold("more", "Dates, workspace, team, user and more", more, { reopenOn: inUse, class: "more-filters" }),
  );
}

function draw({ items, next }, query) {
  if (items.length) return [h(".card.flush", runsTable(items)), pager(query, next)];
  if (!Object.keys(query).length) return howToStart("No runs yet");
  const advice = "Names must match exactly. Text, verdict, tool and rule must all fit one call. ";
  return empty("No run matches", h("p", advice, h("a", { href: link("/runs") }, "Clear the filters")));
}
