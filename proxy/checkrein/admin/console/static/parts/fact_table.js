// The facts that a session keeps.

import { get } from "../shell/api.js";
import { h } from "../shell/dom.js";
import { card, muted } from "./layout.js";
import { table } from "./table.js";

const COLUMNS = [
  { title: "Fact", cell: (each) => h("code", each.fact) },
  { title: "Key", cell: (each) => h("code", each.key) },
  { title: "Value", cell: (each) => [h("code", JSON.stringify(each.value)), each.is_sum && muted(" (sum)")] },
];

/** They are kept from a team's approver if the session has belonged to another team too. */
export async function loadFacts(run) {
  try {
    return (await get(`/runs/${run}/facts`)).items;
  } catch (error) {
    if (error.status === 403) return [];
    throw error;
  }
}

export function factsCard(facts) {
  return (
    facts.length > 0 &&
    card(
      ["Facts", muted("The session's, as they are now")],
      table(COLUMNS, facts, (each) => `${each.fact} ${each.key}`),
    )
  );
}
