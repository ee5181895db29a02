// One key: its use, its settings, and the buttons that rotate and revoke it.

import { Action } from "../parts/action.js";
import { when } from "../parts/format.js";
import { field, input } from "../parts/forms.js";
import { card, facts, heading, muted } from "../parts/layout.js";
import { ApiError, get, post, send } from "../shell/api.js";
import { h } from "../shell/dom.js";
import { link } from "../shell/links.js";
import { agentFields, changesTo, expiryField, givenIn, teamField } from "./keys/fields.js";
import { Secret } from "./keys/secret.js";
import { budgetUse, hasExpired, standing } from "./keys/standing.js";

export function keyPage(name) {
  const [saving, rotating, revoking, secret] = [new Action(), new Action(), new Action(), new Secret()];
  const path = `/keys/${encodeURIComponent(name)}`;

  const settings = (key, teams) =>
    h(
      "form.key-form",
      { onsubmit: saving.onsubmit("Save", (fields) => send("PATCH", path, changesTo(key, fields))) },
      teamField(teams, key),
      expiryField(key),
      !key.approver && agentFields(key),
      h(".buttons", saving.submitButton("Save"), saving.problem(), saving.result && !saving.pending && muted("Saved.")),
    );

  const rotate = async (fields) => secret.show(await post(`${path}/rotate`, givenIn(fields)));
  const rotation = (key) =>
    h(
      "form.key-form",
      { onsubmit: rotating.onsubmit("Rotate", rotate) },
      hasExpired(key)
        ? field("The new secret expires", input("expires", "", { required: true, placeholder: "90d" }))
        : field("The old secret goes on working for", input("overlap", "1h", { required: true })),
      h(".buttons", rotating.submitButton("Rotate", { class: "" }), rotating.problem()),
    );

  const question = `Revoke the key ${name}? It stops working at once, and this cannot be undone.`;
  const revocation = () => [
    h("p", "It stops working at once, for good. Its runs stay, and its name cannot be used again."),
    revoking.button("Revoke", () => post(`${path}/revoke`), { class: "danger", confirm: question }),
    revoking.problem(),
  ];

  return {
    title: name,
    head: (_query, data) => [heading(name, data && [standing(data.key), related(data.key)]), secret.draw()],
    async load() {
      const [keys, teams] = await Promise.all([get("/keys"), get("/teams")]);
      const key = keys.items.find((each) => each.name === name);
      if (!key) throw new ApiError(404, `No key is known as "${name}".`);
      return { key, teams: teams.items };
    },
    draw: ({ key, teams }) => [
      h(".card", summary(key)),
      !key.revoked_at && [
        card("Settings", settings(key, teams)),
        h(".grid", card("Give it a new secret", rotation(key)), card("Revoke it", revocation())),
      ],
    ],
  };
}

function related({ name, approver }) {
  const to = (label, path, query) => h("a", { href: link(path, query) }, label);
  const own = approver
    ? to("Decisions", "/audit", { by: name })
    : [to("Runs", "/runs", { key: name }), to("Policy", "/policy", { key: name })];
  return h(".related.end", own, to("History", "/audit", { action: "key", target: name }));
}

function summary(key) {
  const time = (label, at) => [label, at && when(at)];
  return facts([
    ["Team", key.team],
    !key.approver && ["Use and budget", budgetUse(key)],
    !key.approver && time("Counted anew from", key.resets_at),
    time("Created", key.created_at),
    time("Rotated", key.rotated_at),
    time("Old secret ends", key.previous_expires_at),
    time("Expires", key.expires_at),
    time("Revoked", key.revoked_at),
  ]);
}
