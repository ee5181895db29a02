// The list of sessions.

import { count, sentence, when } from "../parts/format.js";
import { field, filterForm, input } from "../parts/forms.js";
import { empty, heading } from "../parts/layout.js";
import { denials, howToStart, origin, outcomeBadges } from "../parts/runs.js";
import { pager, table } from "../parts/table.js";
import { get } from "../shell/api.js";
import { h, prose } from "../shell/dom.js";
import { link, sessionLink } from "../shell/links.js";

const FILTERS = ["workspace", "team", "user", "key"];

const about = (session) => [
  h("a.clipped.title", { href: sessionLink(session.id) }, session.about ? prose(session.about) : session.id),
  h("span.clipped.muted.small", [session.about && session.id, origin(session)].filter(Boolean).join(" · ")),
];

const COLUMNS = [
  { title: "Session", class: "wide", cell: about },
  { title: "Latest run", class: "unbroken", cell: outcomeBadges },
  { title: "Last active", class: "unbroken", cell: (session) => when(session.updated_at) },
  { title: "Runs", class: "number", cell: ({ totals }) => count(totals.runs) },
  { title: "Denials", class: "number", cell: ({ totals }) => denials(totals.denials) },
  { title: "Cost", class: "number", cell: (session) => session.cost },
];

export function sessionsPage() {
  const text = (query) => (name) => field(sentence(name), input(name, query[name]));
  return {
    title: "Sessions",
    head: (query) => [heading("Sessions"), filterForm(FILTERS.map(text(query)), h("button", "Filter"))],
    load: (query) => get("/sessions", { ...query, limit: 50 }),
    draw,
  };
}

function draw({ items, next }, query) {
  if (items.length)
    return [
      h(
        ".card.flush",
        table(COLUMNS, items, (session) => session.id),
      ),
      pager(query, next),
    ];
  if (!Object.keys(query).length) return howToStart("No sessions yet");
  return empty(
    "No session matches",
    h("p", "Names must match exactly. ", h("a", { href: link("/sessions") }, "Clear the filters")),
  );
}
