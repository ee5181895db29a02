// The policy that a key's or a team's traffic gets, with any baseline, and a box to try a call on it.

import { field, filterForm, periodPicker, select } from "../parts/forms.js";
import { callout, heading } from "../parts/layout.js";
import { get } from "../shell/api.js";
import { h } from "../shell/dom.js";
import { session } from "../shell/session.js";
import { PolicyFile } from "./policy/file.js";
import { loadErrors } from "./policy/load_errors.js";
import { Trial } from "./policy/trial.js";

export function policyPage() {
  const [trial, own, baseline] = [new Trial(), new PolicyFile(), new PolicyFile()];
  let files = [];
  return {
    title: "Policy",
    head: (query) => [heading("Policy"), loadErrors(files), chooser(files, query)],
    async load({ key, team, period = "24h" }) {
      files = (await get("/policy/files")).items;
      if (files.some((file) => !file.revision && isFor(file, { key, team }))) return { policy: null };
      const policy = await get("/policy", { key, team, period });
      await trial.follow({ key, team }, [policy.revision, policy.baseline?.revision]);
      return { policy, fired: { counts: policy.fired, runs: { team, period } } };
    },
    draw: ({ policy, fired }, { period = "24h", team = session.me?.team }) =>
      policy && [
        policy.sidecar && callout("ask", "Verdicts on calls come from a sidecar, in place of this file's rules."),
        trial.draw(),
        own.draw("Policy", policy, fired, { beside: periodPicker(period) }),
        policy.baseline && baseline.draw("Baseline", policy.baseline, fired, { isBaseline: true }),
        h(
          "p.muted",
          `“Fired” counts verdicts by a rule's id, whichever file has it, in all ${team ? `of ${team}'s ` : ""}runs of the period.`,
        ),
      ],
  };
}

const isFor = (file, { key, team }) => (key ? file.keys.includes(key) : file.teams.includes(team || session.me?.team));

function chooser(files, query) {
  const choices = (name, none, names) => {
    const all = new Set([...names, query[name]].filter(Boolean));
    return all.size > 0 && select(name, query[name], Object.fromEntries([["", none], ...[...all].map(twice)]));
  };
  const teams = !session.me?.team && choices("team", "None", files.flatMap((file) => file.teams).sort());
  const keys = choices("key", "None", files.flatMap((file) => file.keys).sort());
  // A key brings its own team, so choosing one of the two clears the other.
  const oninput = ({ target }) => {
    for (const other of target.form.elements) if (other !== target) other.value = "";
  };
  const form = filterForm(teams && field("For the team", teams), keys && field("For the key", keys));
  return (teams || keys) && h(".chooser", { oninput }, form);
}

const twice = (name) => [name, name];
