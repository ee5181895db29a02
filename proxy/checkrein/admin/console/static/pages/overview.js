// A period at a glance. Its figures and bars lead to the runs behind them.

import { chart, ranking } from "../parts/chart.js";
import { count, day, dollars, duration, minute, plural, sum, ZONE } from "../parts/format.js";
import { periodPicker } from "../parts/forms.js";
import { callout, card, figure, heading, muted } from "../parts/layout.js";
import { howToStart, OUTCOMES, runsTable } from "../parts/runs.js";
import { get } from "../shell/api.js";
import { h } from "../shell/dom.js";
import { link } from "../shell/links.js";
import { waiting } from "../shell/waiting.js";

const VERDICTS = {
  allow: ["Allowed", "allow"],
  ask: ["Asked", "ask"],
  deny: ["Denied", "deny"],
  simulate: ["Simulated", "simulate"],
  reported: ["Only reported", "plain"],
};
const TOKENS = { input: ["Input", "accent"], output: ["Output", "teal"] };
const LATENCY = { p50: ["Median", "accent"], p95: ["95th percentile", "pink"] };
const COST_TITLES = {
  exact: "Cost",
  estimated: "Cost, partly estimated",
  unknown: "Cost, without models that have no price",
};
const HOUR = 3600;

export function overviewPage() {
  return {
    title: "Overview",
    head: ({ period = "24h" }) => heading("Overview", periodPicker(period)),
    async load({ period = "24h" }) {
      const overview = await get("/overview", { period, zone: ZONE });
      const denied = await get("/runs", { verdict: "deny", since: overview.since, limit: 5 });
      return { ...overview, period, denied: denied.items };
    },
    draw: (data) => [
      notices(data),
      data.total.runs ? [figures(data), charts(data)] : howToStart("Nothing in this period"),
    ],
  };
}

function notices({ total, earlier, period, since }) {
  const linked = (tone, text, href, label) => callout(tone, h("p", text, " ", h("a", { href }, label)));
  return [
    waiting.label &&
      linked("ask", h("strong", `Waiting for a person: ${waiting.label}.`), link("/approvals"), "Review"),
    total.unguarded > 0 &&
      linked(
        "deny",
        `${plural(total.unguarded, "run")} acted in a way that checkrein cannot read.`,
        link("/runs", { period, unguarded: true }),
        "See the runs",
      ),
    earlier.runs > 0 &&
      linked(
        "plain",
        `Still open from before this period, and not counted here: ${plural(earlier.runs, "run")}.`,
        link("/runs", { until: since, is_open: true }),
        "See them",
      ),
  ];
}

function figures({ total, cost, outcomes, verdicts, period }) {
  const [ended, judged] = [outcomes, verdicts].map((group) => sum(Object.values(group).flat()));
  const succeeded = sum(outcomes.final_answer ?? []);
  const runs = (query) => link("/runs", { period, ...query });
  return h(
    ".figures",
    figure("Runs", count(total.runs), `${count(total.runs - ended)} under way`, runs()),
    figure(
      "Succeeded",
      ended ? `${Math.floor((100 * succeeded) / ended)}%` : "–",
      `${count(succeeded)} of the ${count(ended)} that ended`,
      runs({ state: "succeeded" }),
    ),
    figure(
      "Cost",
      cost,
      `${count(total.input_tokens + total.output_tokens)} tokens${total.estimated ? ", partly estimated" : ""}`,
      link("/spend", { period }),
    ),
    figure("Calls denied", count(sum(verdicts.deny ?? [])), `of ${count(judged)} judged`, runs({ verdict: "deny" })),
  );
}

function charts(data) {
  const columns = columnsOf(data);
  const plot = (title, series, format, lines) =>
    card(
      title,
      series.length
        ? chart({ description: `${title} over time`, columns, series, format, lines })
        : muted("None in this period."),
    );
  const open = data.runs.map((runs, at) => runs - sum(Object.values(data.outcomes).map((values) => values[at])));
  const outcomes = seriesOf({ ...OUTCOMES, open: ["Under way", "accent"] }, { ...data.outcomes, open });
  const all = h("a.end.small", { href: link("/runs", { verdict: "deny", period: data.period }) }, "See all");
  return [
    h(
      ".grid",
      plot("Runs by outcome", outcomes, count),
      plot(COST_TITLES[data.priced], seriesOf({ usd: ["Cost", "accent"] }, data), dollars),
    ),
    data.denied.length > 0 && card(["Latest denials", all], runsTable(data.denied)),
    h(
      ".grid",
      topList("Top tools", "tool", data.tools, data.period),
      topList("Top rules", "rule", data.rules, data.period),
      plot("Verdicts", seriesOf(VERDICTS, data.verdicts), count),
      plot("Tokens", seriesOf(TOKENS, data.tokens), count),
    ),
    plot("Latency of a turn", seriesOf(LATENCY, data.latency), duration, true),
  ];
}

function seriesOf(names, group) {
  const present = Object.entries(names).filter(([key]) => group[key]?.some(Boolean));
  return present.map(([key, [label, tone]]) => ({ label, tone, values: group[key] }));
}

/** The first bar counts only from the start of the period. */
function columnsOf({ times, since }) {
  const step = times[2] - times[1];
  const starts = times.map((time) => new Date(Math.max(time * 1000, Date.parse(since))).toISOString());
  return times.map((time, at) => ({
    label: step > 2 * HOUR ? day(time * 1000) : minute(time * 1000),
    title: `From ${day(starts[at])}, ${minute(starts[at])}`,
    href: link("/runs", { since: starts[at], until: starts[at + 1] }),
  }));
}

function topList(title, filter, rows, period) {
  const row = ({ name, count: amount }) => ({
    name,
    amount,
    text: count(amount),
    href: link("/runs", { [filter]: name, period }),
  });
  return card(title, rows.length ? ranking(rows.map(row)) : muted("None in this period."));
}
