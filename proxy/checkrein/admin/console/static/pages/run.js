import { Action } from "../parts/action.js";
import { chart } from "../parts/chart.js";
import { cost, count, dollars, duration, when, words } from "../parts/format.js";
import { card, facts } from "../parts/layout.js";
import { get, post } from "../shell/api.js";
import { h } from "../shell/dom.js";
import { link } from "../shell/links.js";
import { may } from "../shell/session.js";
import { driftBadge, outcomeBadge } from "./runs.js";
import { noteOn, stepsOf, transcript, waterfall } from "./timeline.js";

export function runPage(id) {
  const path = `/runs/${encodeURIComponent(id)}`;
  const events = [];
  const cancelling = new Action();
  return {
    title: "Run",
    draw: (run) => draw(run, events, path, cancelling),
    async load() {
      const run = await get(path);
      for (let more = true; more; ) {
        const page = await get(`${path}/events`, { cursor: events.at(-1)?.seq });
        events.push(...page.items.filter((event) => event.seq > events.length));
        more = page.next;
      }
      return run;
    },
  };
}

function draw(run, events, path, cancelling) {
  const turns = events.filter((event) => event.type === "turn.completed");
  const said = transcript(events);
  return [
    h(
      ".heading",
      h(
        "h1",
        h("a.muted", { href: link("/runs") }, "Runs"),
        h("span.muted", " / "),
        h("span.mono", run.name ?? run.id),
      ),
      outcomeBadge(run),
      driftBadge(run),
      !run.ended_at && may("cancel") && cancelButton(path, cancelling),
    ),
    why(run, events),
    h(
      ".card",
      facts([
        ["Started", when(run.started_at)],
        ["Model", h("a", { href: link("/runs", { model: run.model }) }, run.model)],
        run.agent && ["Agent", run.agent],
        run.key && ["Key", h("a", { href: link("/runs", { key: run.key }) }, run.key)],
        ["Session", h("a.mono", { href: link("/runs", { session: run.session }) }, run.session)],
        ["Trace", h("span.mono", run.trace_id)],
      ]),
    ),
    h(
      ".grid",
      card("Budget used", budget(run)),
      card("Context per turn", turns.length ? contextChart(turns) : h("p.muted", "No turn has ended yet.")),
    ),
    card("Timeline", waterfall(stepsOf(events, run), run)),
    card(
      "Transcript",
      said.length
        ? said
        : h(
            "p.muted",
            "Set ",
            h("code", "record: full"),
            " in the policy to keep prompts, replies, reasoning and results.",
          ),
    ),
  ];
}

function cancelButton(path, cancelling) {
  const cancel = () => post(`${path}/cancel`, { by: "console" });
  return h(
    "span.end",
    cancelling.problem(),
    cancelling.button("Cancel run", cancel, { class: "danger", confirm: "Stop this run now?" }),
  );
}

/** The answer to "why was that stopped?", and anything else that a person should see first. */
function why(run, events) {
  const last = (type, test = () => true) => events.findLast((event) => event.type === type && test(event));
  const stop = run.ended_at && last("run.stopped");
  const denial =
    run.stop_reason === "denied" &&
    (last("call.decided", (event) => event.verdict !== "allow") ?? last("request.refused"));
  const cause =
    denial &&
    (denial.message ?? [
      h("code", denial.tool),
      denial.verdict === "ask" ? " was not approved in time, under rule " : " was denied by rule ",
      h("code", denial.rules.join(", ")),
      ". ",
      denial.reason,
    ]);
  const failure =
    run.stop_reason === "provider_error" &&
    `The provider's last status was ${last("turn.completed")?.status || "none: it could not be reached"}.`;
  return [
    stop && run.state !== "succeeded" && h("p.callout.deny", h("strong", `${noteOn(stop)}. `), cause || failure),
    run.state === "waiting_for_approval" &&
      h(
        "p.callout.ask",
        h("strong", "A call is waiting for a person. "),
        h("a", { href: link("/approvals") }, "Review it"),
      ),
    events.filter((event) => event.type === "drift.detected").map((event) => h("p.callout.pink", noteOn(event))),
  ];
}

function budget(run) {
  const used = {
    turns: [run.turns, count],
    tool_calls: [run.tool_calls, count],
    tokens: [run.input_tokens + run.output_tokens, count],
    usd: [run.usd, dollars],
    time: [run.seconds, duration],
  };
  return Object.entries(used).map(([key, [amount, format]]) => {
    const limit = run.limits[key];
    const share = limit === undefined ? 0 : Math.min(1, amount / limit || 0);
    const bar = h(`span.${share >= 1 ? "deny" : share >= 0.8 ? "ask" : "accent"}`, {
      style: { width: `${100 * share}%` },
    });
    const label = key === "usd" ? "cost" : words(key);
    return h(
      ".gauge",
      h("span.label", label),
      h(".track", bar),
      h(
        "span",
        key === "usd" ? cost(amount, run.priced) : format(amount),
        h("span.muted", limit === undefined ? ", no limit" : ` of ${format(limit)}`),
      ),
    );
  });
}

function contextChart(completed) {
  const turns = completed.toSorted((one, other) => one.turn - other.turn);
  const series = [
    { label: "Cached", tone: "faint", values: turns.map((turn) => turn.cache_read_tokens) },
    { label: "Input", tone: "accent", values: turns.map((turn) => turn.input_tokens - turn.cache_read_tokens) },
    { label: "Output", tone: "teal", values: turns.map((turn) => turn.output_tokens) },
  ];
  return chart({
    columns: turns.map((turn) => ({ label: turn.turn })),
    series,
    format: count,
    description: "Tokens in each turn",
  });
}
