// A call's actions, each with the rules that match it.

import { h } from "../shell/dom.js";
import { badge } from "./layout.js";
import { table } from "./table.js";

function match({ rule, effect, enforced, doubt }) {
  if (doubt) return badge("plain", `${rule}: may match`);
  if (!effect) return badge("plain", `${rule}: label`);
  return enforced ? badge(effect, `${rule}: ${effect}`) : badge("plain", `${rule}: would ${effect}`);
}

const COLUMNS = [
  { title: "Action", cell: (row) => row.kind },
  { title: "On", cell: (row) => h("code", row.text) },
  { title: "Rules", cell: (row) => row.matches.map((each) => [match(each), " "]) },
];

/** A call that a script makes has a row of its own, and so has one that a rule matches as a whole. */
export function matchTable(calls) {
  const rows = calls.flatMap((call, at) => [
    ...(at || call.matches.length ? [{ kind: "call", text: call.tool, matches: call.matches }] : []),
    ...call.actions,
  ]);
  return rows.length > 0 && h(".matches", table(COLUMNS, rows));
}
