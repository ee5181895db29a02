// One approval: what is asked, why, how far it has come, and the buttons that decide it.

import { when } from "../../parts/format.js";
import { field, input } from "../../parts/forms.js";
import { facts, muted } from "../../parts/layout.js";
import { matchTable } from "../../parts/matches.js";
import { post } from "../../shell/api.js";
import { h } from "../../shell/dom.js";
import { approvalLink, revisionLink, runLink } from "../../shell/links.js";
import { reload } from "../../shell/redraw.js";
import { shownArguments } from "./arguments.js";
import { together, whatLedToIt } from "./context.js";
import { isUndecided, stageBadge, toneOf } from "./stages.js";

export function approvalCard(card, desk, { isAlone = false } = {}) {
  const { story, folds, remedies } = card;
  const progress = desk.progressOf(story.id);
  const hasActions = story.calls.some((call, at) => at > 0 || call.actions.length > 0);
  return h(
    `section.card.approval.${toneOf(progress)}`,
    { key: story.id, "aria-label": story.summary },
    h(
      ".heading",
      h("h2", h("code", story.tool)),
      stageBadge(progress),
      h("a.end", { href: approvalLink(story.id) }, `Asked ${when(story.requested_at)}`),
    ),
    why(story),
    shownArguments(story.arguments),
    hasActions && matchTable(story.calls),
    together(story.context, desk, folds),
    origin(story),
    whatLedToIt(story.context, folds, isAlone),
    remedies.fold(`/approvals/${story.id}/remedies`),
    h("p.progress", { role: "status" }, progress.text, isUndecided(progress) && deadlines(story, progress)),
    isUndecided(progress) && buttons(card),
    card.deciding.problem(),
  );
}

function why({ rules, reason, policy, revision, is_by_baseline: isByBaseline }) {
  const file = policy === "sidecar" ? "the sidecar" : h("a", { href: revisionLink(revision) }, policy);
  const source = policy && [" in ", isByBaseline && "the baseline ", file];
  return h("p.why", reason && [reason, " "], muted("Asked by ", h("code", rules.join(", ")), source, "."));
}

const origin = (story) =>
  facts([
    ["Run", h("a", { href: runLink(story.run, { turn: story.turn || "" }) }, story.run_name ?? story.run)],
    ["Workspace", story.workspace],
    ["Team", story.team],
    ["Key", story.key],
    ["User", story.user],
  ]);

function deadlines({ expires_at: expiry }, { waits_until: wait }) {
  return muted(wait && ` It waits until ${when(wait)}.`, ` The approval lasts until ${when(expiry)}.`);
}

function buttons(card) {
  const { story, deciding } = card;
  const decide = (how, more) => async () => {
    try {
      await post(`/approvals/${story.id}/${how}`, { note: card.note, version: story.version, ...more });
    } finally {
      await reload(); // After a refusal too, which most often means that someone else was quicker.
    }
  };
  const button = (label, work, properties) =>
    deciding.button(label, work, { ...properties, ...(card.isSettling && { "aria-disabled": true, onclick: null }) });
  const oninput = (event) => Object.assign(card, { note: event.target.value });
  const placeholder = "The agent sees it if you reject";
  return h(
    ".decide",
    field("Note", input("note", card.note, { oninput, maxlength: 2000, placeholder })),
    button("Approve", decide("approve"), { class: "primary" }),
    button("Allow similar too", decide("approve", { scope: "similar" }), {
      title: "Also allow the same call later in this run, with no larger numbers",
    }),
    button("Reject", decide("reject"), { class: "danger" }),
  );
}
