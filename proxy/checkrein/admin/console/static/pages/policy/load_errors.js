// Every policy file that does not load as it is now.

import { callout } from "../../parts/layout.js";
import { h } from "../../shell/dom.js";

export function loadErrors(files) {
  const error = (file) =>
    h(
      "div",
      { key: file.source, role: "alert" },
      callout(
        "deny",
        h("strong", h("code", file.source), " does not load. "),
        whose(file),
        file.revision ? `Revision ${file.revision} stays in force.` : "Their requests are refused until it does.",
        h("pre", file.error),
      ),
    );
  return files.filter((file) => file.error).map(error);
}

function whose({ is_baseline: isBaseline, is_default: isDefault, teams, keys }) {
  if (isBaseline || isDefault) return `It is ${isBaseline ? "the baseline" : "the proxy's own policy"}. `;
  return `It is for ${[...teams.map((name) => `team ${name}`), ...keys.map((name) => `key ${name}`)].join(", ")}. `;
}
