// What led to an approval, and the calls that go with it.

import { badge, muted } from "../../parts/layout.js";
import { h, prose } from "../../shell/dom.js";
import { approvalLink } from "../../shell/links.js";
import { stageBadge } from "./stages.js";

const MOST_UNFOLDED = 5;

const verdict = (call) => badge(call.verdict.includes(" ") ? "plain" : call.verdict, call.verdict);

export function together({ together: calls }, desk, folds) {
  const line = (call) => {
    const progress = desk.progressOf(call.approval);
    const text = call.approval ? h("a.mono", { href: approvalLink(call.approval) }, call.text) : h("code", call.text);
    return h("li", progress ? stageBadge(progress) : verdict(call), " ", text);
  };
  const others = calls.length === 1 ? "another call" : `${calls.length} other calls`;
  const caption = h("p", `It goes together with ${others} of the same reply. The agent gets all of them or none.`);
  const list = () => h("ul", calls.map(line));
  const content = calls.length > MOST_UNFOLDED ? folds.fold("together", "Show them", list) : list();
  return calls.length > 0 && h(".together", caption, content);
}

export function whatLedToIt({ prompt, earlier, reasoning, reply }, folds, isOpen) {
  const said = (who, text) => text && [h("dt", who), h("dd", h("blockquote", prose(text)))];
  const line = (call) => h("li", verdict(call), " ", h("code", call.text), muted(` → ${call.outcome}`));
  const content = () => [
    h(
      "dl",
      said("The user wrote", prompt),
      earlier.length > 0 && [h("dt", "The calls before it"), h("dd", h("ul", earlier.map(line)))],
      said("The model reasoned", reasoning),
      said("The model wrote", reply),
    ),
    !prompt && h("p.muted", "What the user and the model wrote is kept only with ", h("code", "record: full"), "."),
  ];
  return folds.fold("lead-up", "What led to it", content, { class: "lead-up", open: isOpen || Boolean(prompt) });
}
