// A tool call's verdict and arguments.

import { h } from "../shell/dom.js";
import { badge } from "./layout.js";

export function verdictBadge({ verdict, enforced = true }) {
  return enforced || verdict === "allow" ? badge(verdict) : badge("plain", `would ${verdict}`);
}

/** Each argument by itself, so that a command or a file reads as it is and not as escaped JSON. */
export function argumentsOf(args) {
  if (args === undefined || args === null) return h("p.muted", "The arguments were not recorded.");
  if (args.constructor !== Object || !Object.keys(args).length) return value(args);
  return h(
    "dl.arguments",
    Object.entries(args).map(([name, each]) => [h("dt", name), h("dd", value(each))]),
  );
}

/** A string that could pass for another type, such as "500", keeps its quotes. */
function value(given) {
  const isPlainText = typeof given === "string" && given.trim() !== "" && !isJson(given);
  return h("pre", isPlainText ? given : JSON.stringify(given, null, 2));
}

function isJson(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}
