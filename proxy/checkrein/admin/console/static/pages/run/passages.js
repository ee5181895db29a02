// What was said in a turn. A long text shows its start, and the rest on request.

import { plural } from "../../parts/format.js";
import { h, prose } from "../../shell/dom.js";
import { redraw } from "../../shell/redraw.js";

const SPEAKERS = { instructions: "System", prompt: "User", reasoning: "Thinks", reply: "Model" };

export function passageRow(passage, { folds, events }) {
  const { seq, field, part } = passage;
  const key = `${field} ${seq} ${part}`;
  const isOpen = folds.isOpen(key);
  const onclick = () => {
    folds.set(key, !isOpen);
    redraw();
  };
  const said = (text) => h(".text", { dir: "auto" }, prose(text));
  const whole = (event) => said(part === null ? [event[field]].flat().join("\n\n") : event[field][part]);
  const isHidden = field === "instructions";
  const label = isOpen ? "Show less" : `Show ${isHidden ? "its" : "all"} ${plural(passage.chars, "character")}`;
  const toggle = h("button.more", { type: "button", "aria-expanded": isOpen, onclick }, label);
  return h(
    `.passage.${field}`,
    { key },
    h("span.speaker", SPEAKERS[field]),
    h(
      "div",
      isOpen ? events.show(seq, whole) : !isHidden && said(passage.is_whole ? passage.start : `${passage.start}…`),
      (isHidden || !passage.is_whole) && toggle,
    ),
  );
}
