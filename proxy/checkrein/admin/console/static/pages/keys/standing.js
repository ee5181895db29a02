// Whether a key works, and how much of a budget is used.

import { badge, gauge } from "../../parts/layout.js";
import { h } from "../../shell/dom.js";

export const hasExpired = (key) => key.expires_at !== null && Date.parse(key.expires_at) <= Date.now();

export function standing(key) {
  if (key.revoked_at) return badge("plain", "Revoked");
  if (hasExpired(key)) return badge("plain", "Expired");
  if (Object.values(key.remaining).includes(0)) return badge("deny", "Out of budget");
  return key.approver ? badge("accent", "Approver") : badge("allow", "Active");
}

/** Of a key or a team. */
export function budgetUse({ budget, used, per, use_in_words: words }) {
  const line = ([unit, amount]) => {
    const text = `${amount} ${per === "day" ? "today" : `this ${per}`}`;
    return unit in budget ? gauge("", budget[unit] ? used[unit] / budget[unit] : 1, text) : h("div", text);
  };
  return h(".budget-use", Object.entries(words).map(line));
}
