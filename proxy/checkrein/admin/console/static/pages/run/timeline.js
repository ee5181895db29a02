// A run turn by turn: what was said, the calls, and what the proxy did. A sub-agent's turns fold into one row.

import { clock, plural } from "../../parts/format.js";
import { segments } from "../../parts/forms.js";
import { badge, card, muted } from "../../parts/layout.js";
import { h, prose } from "../../shell/dom.js";
import { linkWith } from "../../shell/links.js";
import { isNotable, lineRow } from "./lines.js";
import { passageRow } from "./passages.js";

export const turnAnchor = (number) => `turn-${number}`;
export const turnHref = (number) => linkWith({ turn: number, show: "" });
export const turnLink = (number) => h("a", { href: turnHref(number) }, `turn ${number}`);

export function timelineCard({ timeline, lacks_text: lacksText }, query, reading) {
  const show = query.show ?? "all";
  const view = { ...reading, chosen: Number(query.turn) };
  const turns = timeline.turns.filter((turn) => show === "all" || turn.lines.some(isNotable));
  const byAgent = Map.groupBy(turns, (turn) => turn.sub_agent);
  const row = (turn) => {
    if (!turn.sub_agent) return turnRow(turn, view);
    const own = byAgent.get(turn.sub_agent);
    return own[0] === turn && subAgentRow(timeline.sub_agents[turn.sub_agent - 1], own, view);
  };
  return card(
    [
      "Timeline",
      timeline.turns.length > 0 &&
        segments("Turns", "show", show, { all: "All", notable: "Where checkrein stepped in" }),
    ],
    timeline.opening.map((line) => lineRow(line, view)),
    turns.map(row),
    turns.length === 0 && timeline.turns.length > 0 && muted("Every call was allowed, and nothing was changed."),
    lacksText &&
      h(
        "p.caption",
        "Set ",
        h("code", "record: full"),
        " in the policy to keep prompts, replies, reasoning and results.",
      ),
  );
}

function turnRow(turn, view) {
  const { charge } = turn;
  const isServedByAnother = turn.served_model && turn.served_model !== turn.model;
  const measures = turn.took ? [turn.took, charge.tokens] : ["waiting for the model…"];
  return h(
    "section.turn",
    { key: turn.number, id: turnAnchor(turn.number), "aria-current": turn.number === view.chosen },
    h(
      ".turn-head",
      h("a", { href: turnHref(turn.number) }, h("h3", `Turn ${turn.number}`)),
      turn.attempt > 1 && badge("plain", `Attempt ${turn.attempt}`),
      h(
        "span.muted.small",
        { title: isServedByAnother && `Served by ${turn.served_model}` },
        [clock(turn.at), turn.model, ...measures].join(" · "),
      ),
      h("span.end.small", charge.cost),
    ),
    turn.passages.map((passage) => passageRow(passage, view)),
    turn.lines.map((line) => lineRow(line, view)),
  );
}

function subAgentRow({ number, charge }, turns, view) {
  const key = `sub-agent ${number}`;
  const refused = turns.flatMap((turn) => turn.lines).filter((line) => line.refusal).length;
  const task = turns[0].passages.findLast((passage) => passage.field === "prompt")?.start;
  const summary = [
    h("strong.unbroken", `Sub-agent ${number}`),
    refused > 0 && badge("deny", `${refused} refused`),
    h(
      "span.clipped.muted.small",
      `${plural(turns.length, "turn")} · from turn ${turns[0].number}`,
      task && [" · ", h("bdi", prose(task.replace(/\s+/g, " ")))],
    ),
    h("span.end.small.unbroken", charge.cost),
  ];
  const reopenOn = turns.find((turn) => turn.number === view.chosen)?.number;
  const content = () => turns.map((turn) => turnRow(turn, view));
  return view.folds.fold(key, summary, content, { reopenOn, class: "sub-agent" });
}
