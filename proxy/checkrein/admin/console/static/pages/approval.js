// One approval, whatever has become of it. A webhook's link leads here.

import { heading } from "../parts/layout.js";
import { get } from "../shell/api.js";
import { h } from "../shell/dom.js";
import { link } from "../shell/links.js";
import { approvalCard } from "./approvals/card.js";
import { Desk } from "./approvals/desk.js";

export function approvalPage(id) {
  const desk = new Desk();
  return {
    title: "Approval",
    head: () => heading("Approval", h("a.end", { href: link("/approvals") }, "All approvals")),
    async load() {
      if (desk.cards.length === 0) await desk.add(id);
      await desk.update((await get("/approvals/queue", { pending: 0, follow: desk.followed })).followed);
    },
    draw: () => desk.cards.map((each) => approvalCard(each, desk, { isAlone: true })),
  };
}
