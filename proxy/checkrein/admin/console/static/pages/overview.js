import { chart, ranking } from "../parts/chart.js";
import { cost, count, dollars, duration, OUTCOMES, sum, when } from "../parts/format.js";
import { periodPicker } from "../parts/forms.js";
import { card, empty, figure, heading } from "../parts/layout.js";
import { get } from "../shell/api.js";
import { h } from "../shell/dom.js";
import { link } from "../shell/links.js";

const VERDICTS = {
  allow: ["Allowed", "allow"],
  ask: ["Asked", "ask"],
  deny: ["Denied", "deny"],
  simulate: ["Simulated", "simulate"],
  reported: ["Reported only", "plain"],
};
const TOKENS = { input: ["Input", "accent"], output: ["Output", "teal"] };
const LATENCY = { p50: ["Median", "accent"], p95: ["95th percentile", "simulate"] };

export function overviewPage() {
  return {
    title: "Overview",
    head: ({ period = "24h" }) => heading("Overview", periodPicker(period)),
    load: ({ period }) => get("/overview", { period }),
    draw,
  };
}

export function howToStart(title) {
  const base = h("pre", "checkrein exec -- python my_agent.py");
  return empty(
    title,
    h("p", "Point an agent's base URL at the proxy, or let checkrein do it:"),
    base,
    h("p", "Its runs will show here as they happen."),
  );
}

function draw(data) {
  const total = (group) => sum(Object.values(group).flat());
  if (!total(data.tokens) && !total(data.outcomes) && !data.open_runs) return howToStart("Nothing in this period");
  const named = (names, group) =>
    Object.entries(names)
      .filter(([key]) => group[key])
      .map(([key, [label, tone]]) => ({ label, tone, values: group[key] }));
  const plot = (title, series, format, lines) =>
    card(
      title,
      series.length
        ? chart({
            columns: data.times.map((time) => ({ label: when(time * 1000) })),
            series,
            format,
            lines,
            description: `${title} over time`,
          })
        : h("p.muted", "None in this period."),
    );
  const top = (title, key, rows) =>
    card(
      title,
      rows.length
        ? ranking(
            rows.map((row) => ({
              name: row.name,
              amount: row.count,
              text: count(row.count),
              href: link("/runs", { [key]: row.name }),
            })),
          )
        : h("p.muted", "No tool was called in this period."),
    );
  const ended = total(data.outcomes);
  return [
    h(
      ".figures",
      figure("Runs ended", count(ended), `${count(data.open_runs)} under way`),
      figure(
        "Succeeded",
        ended ? `${Math.round((100 * sum(data.outcomes.final_answer ?? [])) / ended)}%` : "–",
        "of those that ended",
      ),
      figure("Cost", cost(sum(data.usd), data.priced), `${count(total(data.tokens))} tokens`),
      figure("Calls denied", count(sum(data.verdicts.deny ?? [])), `of ${count(total(data.verdicts))} judged`),
    ),
    h(
      ".grid",
      plot("Runs by outcome", named(OUTCOMES, data.outcomes), count),
      plot("Verdicts", named(VERDICTS, data.verdicts), count),
      plot("Tokens", named(TOKENS, data.tokens), count),
      plot(
        { exact: "Cost", estimated: "Cost, partly estimated", unknown: "Cost, without models that have no price" }[
          data.priced
        ],
        [{ label: "Dollars", tone: "accent", values: data.usd }],
        dollars,
      ),
      top("Top tools", "tool", data.tools),
      top("Top rules", "rule", data.rules),
    ),
    plot("Latency of a turn", named(LATENCY, data.latency), duration, true),
  ];
}
