// The keys and teams, with their budgets, and a form for a new key.

import { Action } from "../parts/action.js";
import { field, input, select } from "../parts/forms.js";
import { callout, card, empty, heading, muted } from "../parts/layout.js";
import { table } from "../parts/table.js";
import { get, post } from "../shell/api.js";
import { h } from "../shell/dom.js";
import { keyLink, link } from "../shell/links.js";
import { redraw } from "../shell/redraw.js";
import { agentFields, expiryField, givenIn, teamField } from "./keys/fields.js";
import { Secret } from "./keys/secret.js";
import { budgetUse, standing } from "./keys/standing.js";

export function keysPage() {
  const [creating, secret] = [new Action(), new Secret()];
  let draft = null; // While the form is open.
  const edit = (changed) => {
    draft = changed;
    redraw();
  };

  async function create({ role, ...fields }) {
    secret.show(await post("/keys", { ...givenIn(fields), approver: role === "approver" }));
    draft = null;
  }

  const form = (keys, teams) =>
    h(
      "form.key-form",
      { onsubmit: creating.onsubmit("Create", create) },
      field("Name", input("name", "", { required: true, maxlength: 64 })),
      field("For", select("role", "agent", ROLES, { onchange: ({ target }) => edit({ role: target.value }) })),
      teamField(teams),
      expiryField(),
      draft.role === "agent" && agentFields(),
      draft.role === "agent" && keys.every((key) => key.approver) && callout("ask", FIRST_KEY),
      h(
        ".buttons",
        creating.submitButton("Create"),
        h("button", { type: "button", onclick: () => edit(null) }, "Cancel"),
        creating.problem(),
      ),
    );

  const opener = h("button.primary.end", { type: "button", onclick: () => edit({ role: "agent" }) }, "New key");
  return {
    title: "Keys",
    head: (_query, data) => [heading("Keys", data && !draft && opener), secret.draw()],
    async load() {
      const [keys, teams] = await Promise.all([get("/keys"), get("/teams")]);
      return { keys: keys.items.toSorted((a, b) => !!a.revoked_at - !!b.revoked_at), teams: teams.items };
    },
    draw: ({ keys, teams }) => [
      draft && card("New key", form(keys, teams)),
      keys.length > 0 ? h(".card.flush.keys", table(KEYS, keys, nameOf)) : noKeys(),
      teams.length > 0 && card(["Teams", muted("From the config file")], h(".keys", table(TEAMS, teams, nameOf))),
    ],
  };
}

const noKeys = () =>
  empty("No keys yet", h("p", "A key gives an agent its own budget and policy, or lets a person decide on approvals."));

const FIRST_KEY = "This is the first key for an agent. Once it is made, every agent needs a key, for good.";
const ROLES = { agent: "An agent", approver: "An approver" };
const nameOf = ({ name }) => name;

function policyOf(query, file) {
  return file ? h("a.mono", { href: link("/policy", query) }, file) : null;
}

const KEYS = [
  { title: "Key", cell: (key) => h("a", { href: keyLink(key.name) }, key.name) },
  { title: "Status", cell: standing },
  { title: "Team", cell: (key) => key.team },
  { title: "Own policy", cell: (key) => policyOf({ key: key.name }, key.policy) },
  { title: "Use and budget", cell: (key) => !key.approver && budgetUse(key) },
];

const TEAMS = [
  { title: "Team", cell: (team) => h("a", { href: link("/runs", { team: team.name }) }, team.name) },
  { title: "Keys", cell: (team) => team.keys.join(", ") },
  { title: "Policy", cell: (team) => policyOf({ team: team.name }, team.policy) },
  { title: "Use and budget", cell: budgetUse },
];
