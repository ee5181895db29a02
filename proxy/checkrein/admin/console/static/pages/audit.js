// The audit trail: what operators did, and which policies were loaded.

import { when, ZONE } from "../parts/format.js";
import { field, filterForm, input, select } from "../parts/forms.js";
import { empty, heading, muted } from "../parts/layout.js";
import { pager, table } from "../parts/table.js";
import { get } from "../shell/api.js";
import { h } from "../shell/dom.js";
import { approvalLink, keyLink, link, linkWith, revisionLink, runLink, sessionLink } from "../shell/links.js";
import { may, session } from "../shell/session.js";

const KINDS = {
  "": "Anything",
  approval: "Approvals",
  key: "Keys",
  team: "Teams",
  policy: "Policies",
  run: "Runs",
  session: "Sessions",
  agents: "Pauses",
  console: "Sign-ins",
};

export function auditPage() {
  return {
    title: "Audit",
    head: (query) => [heading("Audit trail"), filters(query)],
    load: (query) => get("/audit", { ...query, zone: ZONE, limit: 50 }),
    draw({ items, next }, query) {
      if (items.length === 0) return nothing(query);
      return [
        h(
          ".card.flush.audit",
          table(COLUMNS, items, ({ id }) => id),
        ),
        pager(query, next),
      ];
    },
  };
}

function filters(query) {
  const text = (label, name, placeholder) => field(label, input(name, query[name], { placeholder }));
  const kinds =
    query.action && !Object.hasOwn(KINDS, query.action) ? { ...KINDS, [query.action]: query.action } : KINDS;
  return filterForm(
    field("About", select("action", query.action, kinds)),
    text("By", "by"),
    text("Target", "target"),
    !session.me?.team && text("Team", "team"),
    text("Since", "since", "7d, or 2026-03-01"),
    text("Until", "until"),
    h("button", "Filter"),
  );
}

function nothing(query) {
  if (Object.keys(query).length === 0)
    return empty("Nothing has been recorded", h("p", "Decisions, changes to keys and loads of a policy show here."));
  return empty("No entry matches", h("p", h("a", { href: link("/audit") }, "Clear the filters")));
}

function linkToTarget({ action, target, details }) {
  const [kind] = action.split(".");
  if (kind === "policy") return details.revision && revisionLink(details.revision);
  if (kind === "key") return may("keys") && keyLink(target);
  return { approval: approvalLink, run: runLink, session: sessionLink }[kind]?.(target);
}

function target(entry) {
  const href = linkToTarget(entry);
  return h(href ? "a.mono" : "span.mono", { href }, entry.target);
}

const who = ({ by, role, claimed_name: claimed }) => [
  h("a", { href: linkWith({ by }) }, by),
  role !== by && muted(` ${role}`),
  claimed && muted(` as “${claimed}”`),
];

const COLUMNS = [
  { title: "When", class: "unbroken", cell: (entry) => when(entry.at) },
  { title: "By", cell: who },
  { title: "What", cell: (entry) => entry.what },
  { title: "Target", cell: target },
  { title: "Team", cell: (entry) => entry.team },
];
