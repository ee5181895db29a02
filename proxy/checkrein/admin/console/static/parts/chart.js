// Charts, as SVG. Positions across are percentages, so a chart fits its card with no measuring.

import { h } from "../shell/dom.js";
import { sum } from "./format.js";

const [TOP, BOTTOM, HEIGHT] = [8, 148, 170];
const MOST_LABELS = 5;
const FEWEST_COLUMNS = 8; // So that three bars are not each a third of the card wide.

/**
 * `columns` are { label, title, href }, of which only `label` is needed. `series` are { label, tone, values }.
 * Bars are stacked, and lines are not. `format` words a value.
 */
export function chart({ description, columns, series, format, lines = false }) {
  const heightAt = (at) =>
    (lines ? Math.max : (...each) => sum(each))(0, ...series.map(({ values }) => values[at] ?? 0));
  const ticks = ticksUpTo(
    Math.max(...columns.map((_, at) => heightAt(at))),
    series.every(({ values }) => values.every(Number.isInteger)),
  );
  const slots = Math.max(columns.length, FEWEST_COLUMNS);
  const scale = { x: (at) => `${(100 * at) / slots}%`, y: (value) => BOTTOM - ((BOTTOM - TOP) * value) / ticks.at(-1) };
  const labelEvery = Math.ceil(slots / MOST_LABELS);
  const picture = h(
    "svg",
    { height: HEIGHT, role: "group", "aria-label": description },
    ticks.map((tick) => [
      h("line.rule", { x1: 0, x2: "100%", y1: scale.y(tick), y2: scale.y(tick) }),
      h("text.tick", { x: -8, y: scale.y(tick) + 4 }, format(tick)),
    ]),
    columns.map(
      ({ label }, at) => at % labelEvery === 0 && h("text.label", { x: scale.x(at + 0.5), y: HEIGHT - 4 }, label),
    ),
    lines && series.map((each) => line(each, scale)),
    columns.map((column, at) => {
      const told = series
        .filter(({ values }) => values[at])
        .map(({ label, values }) => `${label}: ${format(values[at])}`);
      return h(
        column.href ? "a.column" : "g.column",
        { href: column.href },
        h("title", [column.title ?? column.label, ...told].join("\n")),
        h("rect.reach", { x: scale.x(at), width: scale.x(1), y: 0, height: BOTTOM }),
        !lines && bar(series, at, scale),
      );
    }),
  );
  const legend =
    series.length > 1 &&
    h(
      "ul.legend",
      series.map(({ label, tone }) => h(`li.${tone}`, label)),
    );
  return h(".chart", picture, legend);
}

/** Round values from 0, the last of which is at least `most`. */
function ticksUpTo(most, isWhole) {
  if (!(most > 0)) return [0, 1];
  const power = 10 ** Math.floor(Math.log10(most / 4));
  const round = [1, 2, 5, 10].map((each) => each * power).find((each) => each * 4 >= most);
  const step = isWhole ? Math.max(1, round) : round;
  return Array.from({ length: Math.ceil(most / step) + 1 }, (_, at) => Number((at * step).toPrecision(6)));
}

function bar(series, at, { x, y }) {
  let below = 0;
  return series.map(({ tone, values }) => {
    if (!values[at]) return null;
    const height = Math.max(1, y(0) - y(values[at]));
    const top = y(below) - height;
    below += values[at];
    return h(`rect.bar.${tone}`, { x: x(at + 0.12), width: x(0.76), y: top, height });
  });
}

function line({ tone, values }, { x, y }) {
  const points = values.flatMap((value, at) => (value === null ? [] : [{ x: x(at + 0.5), y: y(value) }]));
  const joined = (to, at) => at > 0 && h("line", { x1: points[at - 1].x, y1: points[at - 1].y, x2: to.x, y2: to.y });
  return h(
    `g.line.${tone}`,
    points.map(joined),
    points.map((point) => h("circle", { cx: point.x, cy: point.y, r: 2.5 })),
  );
}

/** Rows of { name, amount, text, href }, as bars of text. */
export function ranking(rows) {
  const most = Math.max(...rows.map((row) => row.amount)) || 1;
  const share = (row) => h("span.share", { style: { width: `${(100 * row.amount) / most}%` } });
  const item = (row) =>
    h(
      "li",
      { key: row.name },
      h("a", { href: row.href }, share(row), h("code.clipped", row.name), h("span", row.text)),
    );
  return h("ol.ranking", rows.map(item));
}
