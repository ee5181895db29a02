// A line of the story: a call, which unfolds to its arguments and result, or something that the proxy did.

import { argumentsOf } from "../../parts/calls.js";
import { badge, facts } from "../../parts/layout.js";
import { h, prose } from "../../shell/dom.js";
import { approvalLink, link, revisionLink } from "../../shell/links.js";

export const isNotable = (line) =>
  line.verdict ? line.verdict !== "allow" || line.remarks.length > 0 : !line.is_routine;

export function lineRow(line, view) {
  if (line.type === "call.proposed") return callRow(line, view);
  if (line.type === "snapshot.taken") return null; // "Files changed" has what came of them.
  if (line.type === "context.summarized") return summaryRow(line, view);
  return h("p.note", { key: line.seq }, line.text);
}

function callRow(line, { folds, events, remedies }) {
  const outcome = [line.outcome, ...line.remarks].join(", ");
  const isAllowed = line.verdict === "allow";
  const summary = [
    badge(line.verdict.startsWith("would") ? "plain" : line.verdict, line.verdict),
    h("code.clipped", line.text),
    h(
      isAllowed ? "span.outcome" : "span.outcome.below",
      !isAllowed && [h("strong", line.rules.join(", ")), " · "],
      outcome,
      line.took && ` · ${line.took}`,
    ),
  ];
  const rules = line.rules.map((rule) => [h("a", { href: link("/runs", { rule }) }, rule), " "]);
  const content = () =>
    h(
      ".unfolded",
      facts([
        ["Rule", rules],
        ["In", line.policy],
        ["Reason", line.reason],
        ["Policy", line.revision && h("a.mono", { href: revisionLink(line.revision) }, line.revision)],
        ["Approval", line.approval && h("a.mono", { href: approvalLink(line.approval) }, line.approval)],
      ]),
      events.show(line.seq, (event) => argumentsOf(event.args)),
      line.result_seq &&
        events.show(line.result_seq, (event) =>
          h("dl.arguments", h("dt", "Result"), h("dd", h("pre", prose(event.result)))),
        ),
      remedies.fold(`/runs/${events.run}/calls/${line.seq}/remedies`),
    );
  return folds.fold(`line ${line.seq}`, summary, content, { class: "call" });
}

function summaryRow(line, { folds, events }) {
  const text = (event) =>
    event.summary ? h("pre", prose(event.summary)) : h("p.muted", "The summary was not recorded.");
  const content = () => h(".unfolded", events.show(line.seq, text));
  return folds.fold(`line ${line.seq}`, h("span.note", line.text), content);
}
