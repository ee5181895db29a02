// Fields, and the controls that put a choice in the address.

import { h } from "../shell/dom.js";
import { linkWith } from "../shell/links.js";

const PERIODS = ["1h", "6h", "24h", "7d", "30d"];

export const field = (label, control) => h("label.field", h("span", label), control);

/** What is typed stays until `value` changes. */
export const input = (name, value, properties) =>
  h("input", { name, value, autocomplete: "off", spellcheck: "false", ...properties });

/** It shows the moment in the reader's time zone. */
export function momentInput(name, moment) {
  const date = new Date(moment);
  const local = new Date(date - date.getTimezoneOffset() * 60_000).toJSON()?.slice(0, 16);
  return input(name, local, { type: "datetime-local" });
}

/** `choices` maps each value to its label. */
export function select(name, value, choices, properties) {
  const options = Object.entries(choices).map(([each, label]) => h("option", { key: each, value: each }, label));
  return h("select", { name, value: value ?? "", ...properties }, options);
}

const entered = ({ type, value }) => (type === "datetime-local" ? new Date(value).toJSON() : value.trim());

/** Its fields go into the address on Enter, or as soon as a choice is made. */
export function filterForm(...fields) {
  const onsubmit = (event) => {
    event.preventDefault();
    const given = [...event.target.elements].filter(({ name }) => name).map((each) => [each.name, entered(each)]);
    location.hash = linkWith(Object.fromEntries(given));
  };
  const onchange = ({ target }) => target.matches("select") && target.form.requestSubmit();
  return h("form.filters", { role: "search", onsubmit, onchange }, fields);
}

/** Links that each set `name` in the address, and `also` whatever goes with it. `choices` maps each value to its label. */
export function segments(label, name, chosen, choices, also = {}) {
  const choice = ([value, text]) =>
    h("a", { href: linkWith({ ...also, [name]: value }), "aria-current": value === chosen }, text);
  return h("nav.segments", { "aria-label": label }, Object.entries(choices).map(choice));
}

export const periodPicker = (chosen) =>
  segments("Period", "period", chosen, Object.fromEntries(PERIODS.map((each) => [each, each])));
