// The queue: what waits, the oldest first, and what has lately been decided.

import { when } from "../parts/format.js";
import { card, empty, heading, muted } from "../parts/layout.js";
import { table } from "../parts/table.js";
import { get } from "../shell/api.js";
import { h } from "../shell/dom.js";
import { approvalLink } from "../shell/links.js";
import { askToNotify, canAskToNotify } from "../shell/notifications.js";
import { approvalCard } from "./approvals/card.js";
import { Desk } from "./approvals/desk.js";
import { stageBadge } from "./approvals/stages.js";

const MOST_LISTED = 1000;
const MOST_ENDED = 20;

export function approvalsPage() {
  const desk = new Desk();
  return {
    title: "Approvals",
    head: (_query, queue) =>
      heading(
        "Approvals",
        queue?.waiting > 0 && muted(`${queue.waiting} undecided`),
        canAskToNotify() && h("button.end", { type: "button", onclick: askToNotify }, "Notify me"),
      ),
    async load() {
      const queue = await get("/approvals/queue", { pending: MOST_LISTED, ended: MOST_ENDED, follow: desk.followed });
      await desk.update(queue.followed);
      await desk.takeFrom(queue.pending.toReversed());
      return queue;
    },
    draw(queue) {
      const behind = queue.pending.filter(({ id }) => !desk.has(id)).toReversed();
      return [
        desk.cards.length === 0 && nothingWaiting(),
        desk.cards.map((each) => approvalCard(each, desk)),
        behind.length > 0 && card(`${behind.length} more in the queue`, table(QUEUED, behind, idOf)),
        queue.ended.length > 0 && card("Recent decisions", h(".decisions", table(ENDED, queue.ended, idOf))),
      ];
    },
  };
}

const nothingWaiting = () =>
  empty("Nothing is waiting", h("p", "A call shows here when a rule with ", h("code", "effect: ask"), " matches it."));

const idOf = ({ id }) => id;
const CALL = { title: "Call", cell: (each) => h("a.mono", { href: approvalLink(each.id) }, each.summary) };
const QUEUED = [CALL, { title: "Asked", class: "number", cell: (each) => when(each.requested_at) }];
const ENDED = [
  CALL,
  { title: "Outcome", class: "unbroken", cell: (each) => stageBadge(each.progress) },
  { title: "What happened", cell: (each) => each.progress.text },
  { title: "When", class: "number", cell: (each) => when(each.ended_at) },
];
