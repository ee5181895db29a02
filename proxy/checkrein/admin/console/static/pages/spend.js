// What was spent, by day and by whom, and how much of each budget is left.

import { chart } from "../parts/chart.js";
import { count, day, dollars, plural, ZONE } from "../parts/format.js";
import { segments } from "../parts/forms.js";
import { card, empty, figure, gauge, heading, muted } from "../parts/layout.js";
import { table } from "../parts/table.js";
import { get } from "../shell/api.js";
import { h } from "../shell/dom.js";
import { link, queryString } from "../shell/links.js";

const PERIODS = { "24h": "24h", "7d": "7d", "30d": "30d", "90d": "90d", month: "This month" };
const GROUPINGS = { model: "Model", workspace: "Workspace", team: "Team", user: "User", key: "Key", day: "Day" };

export function spendPage() {
  return {
    title: "Spend",
    head: ({ period = "30d" }) => heading("Spend", segments("Period", "period", period, PERIODS)),
    async load({ period = "30d", by = "model" }) {
      const query = { by, since: period === "month" ? startOfMonth() : period, zone: ZONE };
      const [groups, days] = await Promise.all([get("/spend", query), get("/spend", { ...query, by: "day" })]);
      return { ...groups, days: days.items, csv: `/api/spend.csv${queryString(query)}` };
    },
    draw: (data) => [
      data.total.runs > 0 ? [figures(data), daysCard(data)] : empty("Nothing was spent in this period"),
      budgetsCard(data.budgets),
      data.total.runs > 0 && groupsCard(data),
    ],
  };
}

function startOfMonth() {
  const now = new Date();
  return new Date(now.getFullYear(), now.getMonth()).toISOString();
}

/** A day's name is YYYY-MM-DD, in the reader's time zone. */
function midnight(name, daysLater = 0) {
  const [year, month, date] = name.split("-").map(Number);
  return new Date(year, month - 1, date + daysLater);
}

function runsOfDay(name, since) {
  const start = new Date(Math.max(midnight(name), Date.parse(since)));
  return link("/runs", { since: start.toISOString(), until: midnight(name, 1).toISOString() });
}

function figures({ total, days, since }) {
  const dearest = days.reduce((most, each) => (each.usd > most.usd ? each : most));
  const tokens = `${count(total.input_tokens)} in, ${count(total.output_tokens)} out${total.estimated ? ", partly estimated" : ""}`;
  return h(
    ".figures",
    figure("Cost", total.cost, `since ${day(since)}`),
    figure("Dearest day", dearest.usd ? dearest.cost : "–", dearest.usd > 0 && day(midnight(dearest.name))),
    figure("Runs", count(total.runs), plural(total.turns, "turn")),
    figure("Tokens", count(total.input_tokens + total.output_tokens), tokens),
  );
}

function daysCard({ days, total, since }) {
  const columns = days.map(({ name, cost }) => ({
    label: day(midnight(name)),
    title: `${day(midnight(name))}: ${cost}`,
    href: runsOfDay(name, since),
  }));
  const series = [{ label: "Known cost", tone: "accent", values: days.map((each) => each.usd) }];
  return card(
    "By day",
    chart({ description: "The cost of each day", columns, series, format: dollars }),
    h(
      "p.caption",
      `A run counts on the day that it started, in ${ZONE}.`,
      total.priced === "unknown" && " The bars leave out models that have no price.",
    ),
  );
}

function budgetsCard(budgets) {
  const row = (each) =>
    gauge(
      [h("strong", each.name), ` ${each.scope}, per ${each.per}`],
      each.limit ? each.used / each.limit : 1,
      each.usage,
    );
  return (
    budgets.length > 0 && card(["Budgets", muted("Each in its own current period")], h(".budgets", budgets.map(row)))
  );
}

function groupsCard({ by, items, rest, total, since, csv }) {
  const name = (each) => {
    if (each === rest) return muted("All others");
    if (!each.name) return muted("None");
    const href = by === "day" ? runsOfDay(each.name, since) : link("/runs", { [by]: each.name, since });
    return h("a.clipped", { href, title: each.name }, each.name);
  };
  const share = (each) =>
    h(".track", each.usd > 0 && h("span.accent", { style: { width: `${(100 * each.usd) / total.usd}%` } }));
  const columns = [
    { title: GROUPINGS[by] ?? by, class: "wide", cell: name },
    { title: "Share", class: "share", cell: share },
    { title: "Runs", class: "number", cell: (each) => count(each.runs) },
    { title: "Turns", class: "number", cell: (each) => count(each.turns) },
    {
      title: "Tokens",
      class: "number",
      cell: (each) => (each.estimated ? "~" : "") + count(each.input_tokens + each.output_tokens),
    },
    { title: "Cost", class: "number", cell: (each) => each.cost },
  ];
  const rows = by === "day" ? items.filter((each) => each.runs || each.turns).toReversed() : items;
  return card(
    [
      "Breakdown",
      segments("Group by", "by", by, GROUPINGS),
      h("a.button", { href: csv, download: true }, "Export CSV"),
    ],
    table(columns, rest ? [...rows, rest] : rows, (each) => (each === rest ? "rest" : `group ${each.name}`)),
  );
}
