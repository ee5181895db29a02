// One policy with its includes: its settings, and its rules on calls, its rules on requests and its checks.

import { verdictBadge } from "../../parts/calls.js";
import { Folds } from "../../parts/folds.js";
import { count, when, words } from "../../parts/format.js";
import { badge, callout, card, facts, muted } from "../../parts/layout.js";
import { table } from "../../parts/table.js";
import { h } from "../../shell/dom.js";
import { link, revisionLink } from "../../shell/links.js";

const MOST_PATTERNS = 6;

export class PolicyFile {
  #folds = new Folds();

  draw(title, policy, fired, { beside, isBaseline }) {
    const section = (name, rules) =>
      rules.length > 0 && [h("h3", name), h(".rules", this.#table(`${name} `, rules, fired))];
    const fallbacks = [
      { id: "on_doubt", covers: {}, reason: "What cannot be read, where a rule might have applied" },
      { id: "default", effect: policy.default, enforced: policy.enforced, covers: {}, reason: "What no rule covers" },
    ];
    return card(
      [title, h("code", policy.source), beside],
      settings(policy, isBaseline),
      policy.warnings.length > 0 && callout("ask", h("strong", "Warnings"), h("pre", policy.warnings.join("\n"))),
      section("Rules on calls", [...policy.rules, ...fallbacks]),
      section("Rules on requests", policy.requests),
      section("Checks", policy.checks),
    );
  }

  #table(section, rules, fired) {
    const covers = (rule, at) => [
      Object.entries(rule.covers).map(([key, values]) => this.#patterns(`${section}${at} ${key}`, key, values)),
      rule.overrides?.map((override, number) => this.#override(`${section}${at} ${number}`, override)),
      rule.reason && h("div", muted(rule.reason)),
    ];
    const columns = [
      { title: "Rule", cell: ([rule]) => [h("code", rule.id), rule.at && h("div.place", rule.at)] },
      { title: "Effect", class: "unbroken", cell: ([rule]) => effect(rule) },
      { title: "Covers", cell: ([rule, at]) => covers(rule, at) },
      { title: "Fired", class: "number", cell: ([rule]) => timesFired(rule, fired) },
    ];
    return table(
      columns,
      rules.map((rule, at) => [rule, at]),
    );
  }

  #override(id, { at, except }) {
    const exceptions = Object.entries(except).map(([key, values]) => this.#patterns(id + key, `except ${key}`, values));
    return [exceptions, h("div.place", `Overridden at ${at}`)];
  }

  #patterns(id, key, values) {
    const all = [values].flat().map((each) => (typeof each === "string" ? each : JSON.stringify(each)));
    const [first, rest] = [all.slice(0, MOST_PATTERNS), all.slice(MOST_PATTERNS)];
    return h(
      "div",
      muted(`${words(key)} `),
      h("span.mono", first.join(", ")),
      rest.length > 0 && this.#folds.fold(id, `and ${rest.length} more`, () => h("span.mono", rest.join(", "))),
    );
  }
}

/** Two settings come of both files together, and the other file's card has them as they hold. */
const settings = (policy, isBaseline) =>
  facts([
    ["Revision", h("a.mono", { href: revisionLink(policy.revision) }, policy.revision)],
    ["Loaded", when(policy.loaded_at)],
    ["Mode", policy.enforced ? "enforce" : badge("ask", "report only")],
    !isBaseline && ["After a denial", policy.on_deny],
    !isBaseline && ["Records", policy.record],
    ["Workspace", h("span.mono", policy.workspace)],
  ]);

function effect({ effect: verdict, enforced, covers }) {
  if (verdict) return verdictBadge({ verdict, enforced });
  return covers.label ? badge("plain", "label") : covers.temperature && badge("plain", "bound");
}

const timesFired = ({ id }, { counts, runs }) =>
  Object.hasOwn(counts, id) ? h("a", { href: link("/runs", { rule: id, ...runs }) }, count(counts[id])) : muted("0");
