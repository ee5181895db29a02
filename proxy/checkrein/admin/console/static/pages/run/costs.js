// What a run cost: by turn, by model, and against its budget.

import { chart } from "../../parts/chart.js";
import { count, dollars } from "../../parts/format.js";
import { segments } from "../../parts/forms.js";
import { card, gauge, muted } from "../../parts/layout.js";
import { table } from "../../parts/table.js";
import { h } from "../../shell/dom.js";
import { link } from "../../shell/links.js";
import { turnHref, turnLink } from "./timeline.js";

const FEW_TURNS = 10;
const MODEL_TONES = ["accent", "teal", "simulate", "pink", "ask", "allow", "plain"];

export function costCard({ timeline: { turns } }, query) {
  const dearest = turns.reduce((most, turn) => (turn.charge.usd > most.charge.usd ? turn : most));
  const shown = query.chart ?? (dearest.charge.usd ? "cost" : "tokens");
  const columns = turns.map((turn) => ({
    label: turn.number,
    title: `Turn ${turn.number}${turn.took && `: ${turn.charge.cost}`}`,
    href: turnHref(turn.number),
  }));
  const measure =
    shown === "cost" ? { series: costSeries(turns), format: dollars } : { series: tokenSeries(turns), format: count };
  const lacksPrices = turns.some((turn) => turn.charge.priced === "unknown");
  return card(
    ["Per turn", segments("Measure", "chart", shown, { cost: "Cost", tokens: "Tokens" })],
    chart({ description: `The ${shown} of each turn`, columns, ...measure }),
    h(
      "p.caption",
      dearest.charge.usd > 0 && ["The dearest is ", turnLink(dearest.number), `, at ${dearest.charge.cost}. `],
      turns.length > FEW_TURNS && ["The last is ", turnLink(turns.at(-1).number), ". "],
      lacksPrices && "A turn whose model has no price shows only under Tokens.",
    ),
  );
}

function costSeries(turns) {
  return [...new Set(turns.map((turn) => turn.model))].map((model, at) => ({
    label: model,
    tone: MODEL_TONES[at % MODEL_TONES.length],
    values: turns.map((turn) => (turn.model === model ? turn.charge.usd : 0)),
  }));
}

function tokenSeries(turns) {
  const each = (amount) => turns.map((turn) => amount(turn.charge));
  return [
    { label: "Cached input", tone: "faint", values: each((charge) => charge.cached_tokens) },
    { label: "Other input", tone: "accent", values: each((charge) => charge.input_tokens - charge.cached_tokens) },
    { label: "Output", tone: "teal", values: each((charge) => charge.output_tokens) },
  ];
}

export function budgetCard({ budget, has_known_limits: isKnown }) {
  const row = ({ name, used, limit, share }) => gauge(name, share, [used, limit !== null && muted(` of ${limit}`)]);
  const hasLimits = budget.some(({ limit }) => limit !== null);
  const caption = isKnown ? !hasLimits && "This run has no budget of its own." : "Its limits are not on record.";
  return card("Budget", budget.map(row), caption && h("p.caption", caption));
}

const MODEL_COLUMNS = [
  {
    title: "Model",
    cell: ({ model, purpose }) =>
      purpose === "turns" ? h("a", { href: link("/runs", { model }) }, model) : [model, muted(`, for ${purpose}`)],
  },
  { title: "Requests", class: "number", cell: (each) => count(each.requests) },
  { title: "Used", class: "number", cell: (each) => each.charge.tokens },
  { title: "Cost", class: "number", cell: (each) => each.charge.cost },
];

export function modelsCard({ models }) {
  return (
    models.length > 0 &&
    h(
      ".card.flush.models",
      table(MODEL_COLUMNS, models, (each) => `${each.model} ${each.purpose}`),
    )
  );
}
