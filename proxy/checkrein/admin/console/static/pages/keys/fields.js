// A key's fields. Values go to the proxy as they were typed, and it says what is wrong with one.

import { field, input, select } from "../../parts/forms.js";

const PERIODS = { day: "day", month: "month" };
const NEW = { budget: {}, per: "month" };

/** The key's settings as the fields hold them. */
function textsOf({ team, policy, budget, per, expires_at: expires }) {
  const settings = { team, policy, per, expires, usd: budget.usd, tokens: budget.tokens, turns: budget.turns };
  return Object.fromEntries(Object.entries(settings).map(([name, value]) => [name, String(value ?? "")]));
}

export function teamField(teams, key = NEW) {
  const names = new Set([...teams.map(({ name }) => name), key.team].filter(Boolean));
  const choices = Object.fromEntries([["", "None"], ...[...names].map((name) => [name, name])]);
  return names.size > 0 && field("Team", select("team", key.team, choices));
}

export const expiryField = (key = NEW) =>
  field("Expires", input("expires", textsOf(key).expires, { placeholder: "Never. Or 90d, or a date in UTC" }));

export function agentFields(key = NEW) {
  const texts = textsOf(key);
  const most = (label, name) => field(label, input(name, texts[name], { placeholder: "No limit" }));
  return [
    field("Own policy", input("policy", texts.policy, { placeholder: "A file on the proxy, or pack:NAME" })),
    most("Most dollars", "usd"),
    most("Most tokens", "tokens"),
    most("Most turns", "turns"),
    field("In each", select("per", texts.per, PERIODS)),
  ];
}

const trimmed = (fields) => Object.entries(fields).map(([name, text]) => [name, text.trim()]);

export const givenIn = (fields) => Object.fromEntries(trimmed(fields).filter(([, text]) => text));

/** Only what differs, so that someone else's change to another field stands. An emptied field is removed. */
export function changesTo(key, fields) {
  const before = textsOf(key);
  const changed = trimmed(fields).filter(([name, text]) => text !== before[name]);
  return Object.fromEntries(changed.map(([name, text]) => [name, text || null]));
}
