// A session: its runs, what they add up to, and what it keeps between them.

import { Action } from "../parts/action.js";
import { factsCard, loadFacts } from "../parts/fact_table.js";
import { count, plural, when } from "../parts/format.js";
import { badge, card, facts, figure, heading, muted } from "../parts/layout.js";
import { outcomeBadges, runsTable } from "../parts/runs.js";
import { pager } from "../parts/table.js";
import { get, post } from "../shell/api.js";
import { h } from "../shell/dom.js";
import { link } from "../shell/links.js";
import { may } from "../shell/session.js";

export function sessionPage(id) {
  const path = `/sessions/${encodeURIComponent(id)}`;
  const cancelling = new Action();
  const title = [h("a.muted", { href: link("/sessions") }, "Sessions"), muted(" / "), h("span.mono", id)];
  return {
    title: "Session",
    head: (_query, data) =>
      heading(title, data && [outcomeBadges(data.session), may("cancel") && cancelButton(path, cancelling)]),
    async load({ cursor }) {
      const [session, runs] = await Promise.all([get(path), get("/runs", { session: id, cursor, limit: 50 })]);
      return { session, runs, facts: await loadFacts(session.latest_run) };
    },
    draw: ({ session, runs, facts: kept }, query) => [
      figures(session),
      h(".card", particulars(session)),
      factsCard(kept),
      card("Runs", runsTable(runs.items)),
      pager(query, runs.next),
    ],
  };
}

function cancelButton(path, cancelling) {
  if (cancelling.result) return h("span.end.muted", { role: "status" }, "Cancelled. Its later requests are refused.");
  const cancel = () => post(`${path}/cancel`, { by: "console" });
  const question = "Stop this session's runs, and refuse all its later requests?";
  return h(
    "span.end",
    cancelling.problem(),
    cancelling.button("Cancel session", cancel, { class: "danger", confirm: question }),
  );
}

function figures({ id, totals, cost }) {
  return h(
    ".figures",
    figure("Runs", count(totals.runs), `${count(totals.failed)} failed`),
    figure("Turns", count(totals.turns), plural(totals.tool_calls, "call")),
    figure(
      "Cost",
      cost,
      `${count(totals.input_tokens + totals.output_tokens)} tokens${totals.estimated ? ", partly estimated" : ""}`,
    ),
    figure("Denials", count(totals.denials), "of calls and requests", link("/runs", { session: id, verdict: "deny" })),
  );
}

function particulars(session) {
  const others = (name) =>
    session[name] && h("a", { href: link("/sessions", { [name]: session[name] }) }, session[name]);
  return facts([
    ["Started", when(session.started_at)],
    ["Last active", when(session.updated_at)],
    ["Agent", session.agent],
    ["Workspace", others("workspace")],
    ["Team", others("team")],
    ["Key", others("key")],
    ["User", others("user")],
    [
      "Labels",
      session.labels.length > 0 &&
        h(
          "span.badges",
          session.labels.map((label) => badge("pink", label)),
        ),
    ],
  ]);
}
