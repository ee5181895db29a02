// A run. All its wording comes from the proxy, which tells the story again only when something has happened.

import { Action } from "../../parts/action.js";
import { factsCard, loadFacts } from "../../parts/fact_table.js";
import { Folds } from "../../parts/folds.js";
import { sentence, when } from "../../parts/format.js";
import { callout, card, facts, heading, muted } from "../../parts/layout.js";
import { Remedies } from "../../parts/remedies.js";
import { outcomeBadges, outcomeOf } from "../../parts/runs.js";
import { get, post } from "../../shell/api.js";
import { h, memo, prose } from "../../shell/dom.js";
import { link, sessionLink } from "../../shell/links.js";
import { may } from "../../shell/session.js";
import { changesCard } from "./changes.js";
import { budgetCard, costCard, modelsCard } from "./costs.js";
import { EventCache } from "./event_cache.js";
import { timelineCard, turnAnchor, turnLink } from "./timeline.js";

export function runPage(reference) {
  const reading = { folds: new Folds(), events: new EventCache(), remedies: new Remedies() };
  const cancelling = new Action();
  const [costs, timeline] = [memo(), memo()];
  let last;
  return {
    title: "Run",
    target: ({ turn }) => turn && turnAnchor(turn),
    async load() {
      last = await loadRun(reference, last);
      reading.events.run = last.run.id;
      return last;
    },
    head: (_query, data) =>
      heading(title(data?.run.name ?? data?.run.id ?? reference), data && controls(data.run, cancelling)),
    draw: (data, query) => [
      data.story.about && h("p.about.clipped.muted", { title: data.story.about }, prose(data.story.about)),
      summary(data),
      h(".card", particulars(data.run)),
      data.story.timeline.turns.length > 0 && [
        h(
          ".grid.uneven",
          costs([data.story, query], () => costCard(data.story, query)),
          budgetCard(data),
        ),
        modelsCard(data.story),
      ],
      changesCard(data, reading.folds),
      blocksCard(data.story),
      checksCard(data.story),
      factsCard(data.facts),
      timeline([data.story, query], () => timelineCard(data.story, query, reading)),
    ],
  };
}

/** A name may pass to a later run, so after the first load the run is asked for by its id. */
async function loadRun(reference, last) {
  const path = `/runs/${encodeURIComponent(last?.run.id ?? reference)}`;
  const now = await get(`${path}/story`, { seen: last?.seq });
  if (!now.story) return { ...last, ...now, story: last.story };
  const hasNewSnapshot = now.story.snapshots > (last?.story.snapshots ?? 0);
  const [kept, changes] = await Promise.all([
    loadFacts(now.run.id),
    hasNewSnapshot && may("changes") ? get(`${path}/changes`) : last?.changes,
  ]);
  return { ...now, facts: kept, changes };
}

const title = (name) => [h("a.muted", { href: link("/runs") }, "Runs"), muted(" / "), h("span.mono", name)];

function controls(run, cancelling) {
  const cancel = () => post(`/runs/${run.id}/cancel`, { by: "console" });
  const canCancel = !run.ended_at && may("cancel");
  return [
    outcomeBadges(run),
    canCancel &&
      h(
        "span.end",
        cancelling.problem(),
        cancelling.button("Cancel run", cancel, { class: "danger", confirm: "Stop this run now?" }),
      ),
  ];
}

function summary({ run, story }) {
  const review = run.state === "waiting_for_approval" && [" ", h("a", { href: link("/approvals") }, "Review it")];
  const warning = (line) => callout(line.type === "run.unguarded" ? "deny" : "pink", sentence(line.text));
  return [
    h(`.callout.summary.${outcomeOf(run)[1]}`, h("p", h("strong", story.headline), review), h("p", story.totals)),
    story.warnings.map(warning),
  ];
}

function particulars(run) {
  const others = (name) => run[name] && h("a", { href: link("/runs", { [name]: run[name] }) }, run[name]);
  return facts([
    ["Started", when(run.started_at)],
    ["Agent", run.agent],
    ["Workspace", run.workspace && [others("workspace"), run.sandboxed && muted(", sandboxed")]],
    ["Team", others("team")],
    ["Key", others("key")],
    ["User", others("user")],
    ["Session", h("a.mono", { href: sessionLink(run.session) }, run.session)],
    ["Trace", h("span.mono", run.trace_id)],
  ]);
}

function blocksCard({ blocks }) {
  const item = (line) =>
    h(
      "li",
      { key: line.seq },
      line.verdict ? [h("code", line.text), muted(` ${line.outcome}`)] : sentence(line.text),
      line.turn && [" ", turnLink(line.turn)],
    );
  return blocks.length > 0 && card("Blocked by the sandbox", h("ul.lines", blocks.map(item)));
}

function checksCard({ checks }) {
  return checks.length > 0 && card("Checks", facts(checks.map((each) => [each.check, each.outcomes])));
}
