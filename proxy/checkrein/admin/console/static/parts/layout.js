// The boxes that pages are made of. A tone is a colour: accent, allow, ask, deny, simulate, teal, pink, olive or plain.

import { h } from "../shell/dom.js";

export const heading = (title, ...beside) => h(".heading", h("h1", title), beside);
export const badge = (tone, text = tone) => h(`span.badge.${tone}`, text);
export const callout = (tone, ...content) => h(`.callout.${tone}`, content);
export const empty = (title, ...advice) => h(".empty", h("h2", title), advice);
export const muted = (...content) => h("span.muted", content);

/** `title` may be [title, what stands beside it]. */
export function card(title, ...content) {
  const [name, ...beside] = Array.isArray(title) ? title : [title];
  return h("section.card", h(".heading", h("h2", name), beside), content);
}

/** Words after the amount, as in "$6.31 + unknown", are smaller, so that they fit on its line. */
export function figure(label, value, note, href) {
  const [amount, rest] = value.split(/ (.*)/);
  const shown = h("strong", amount, rest && [" ", h("small", rest)]);
  return h(href ? "a.card.figure" : ".card.figure", { href }, muted(label), shown, muted(note));
}

/** [name, value] pairs in a row. One with no value is left out. */
export function facts(pairs) {
  const given = pairs.filter((pair) => pair && (pair[1] || pair[1] === 0));
  return h(
    "dl.facts",
    given.map(([name, value]) => h("div", { key: name }, h("dt", name), h("dd", value))),
  );
}

/** How much of a limit is used. `share` is null where there is no limit. */
export function gauge(label, share, text) {
  const tone = share >= 1 ? "deny" : share >= 0.8 ? "ask" : "accent";
  const bar = share !== null && h(`span.${tone}`, { style: { width: `${100 * Math.min(1, share)}%` } });
  return h(".gauge", muted(label), h(bar ? ".track" : "div", bar), h("span", text));
}
