// A run's events as a waterfall of steps, and as a transcript.

import { argumentsOf, verdictBadge } from "../parts/calls.js";
import { cost, count, duration, plural, secondsOf, words } from "../parts/format.js";
import { badge, facts } from "../parts/layout.js";
import { h } from "../shell/dom.js";

const listed = (event) =>
  ["added", "removed", "changed"].filter((key) => event[key].length).map((key) => `${key} ${event[key].join(", ")}`);
const NOTES = {
  "output.capped": (event) =>
    `Result of ${event.tool} capped from ${count(event.chars)} to ${count(event.max_chars)} characters`,
  "output.redacted": (event) => `${plural(event.secrets, "secret")} masked in the result of ${event.tool}`,
  "output.marked": (event) => `Result of ${event.tool} marked as ${event.marks.join(" and ")}`,
  "context.cleared": (event) => `${plural(event.results, "used result")} cleared, ${count(event.chars)} characters`,
  "repeat.warned": (event) => `Model warned that ${event.tool} has repeated ${event.count} times`,
  "budget.warned": (event) => `Model warned that ${event.limit} is nearly reached`,
  "turn.steered": (event) => `Hidden from the agent (${words(event.cause)}), and the model asked again`,
  "session.labelled": (event) => `Session labelled ${event.label}`,
  "tools.crowded": (event) => `The request offers ${event.count} tools`,
  "tools.edited": (event) =>
    `${plural(event.hidden.length, "tool")} hidden, ${event.described.length} described as capped`,
  "request.refused": (event) => event.message,
  "limit.reported": (event) => `Would have stopped at ${event.limit}`,
  "run.unguarded": (event) => `Unguarded: ${event.reason}`,
  "sandbox.blocked": (event) => event.reason ?? "The sandbox blocked something",
  "snapshot.failed": (event) => `No snapshot was taken: ${event.reason}`,
  "run.resumed": () => "Run resumed",
  "drift.detected": (event) =>
    ({
      tools: () => `The agent's tools have changed: ${listed(event).join("; ")}`,
      model: () => `${event.model} is now served by ${event.after}, and was served by ${event.before}`,
      system_prompt: () => "The agent's system prompt has changed",
    })[event.what](),
  "run.stopped": (event) =>
    [
      `Stopped: ${words(event.stop_reason)}`,
      event.by && ` by ${event.by}`,
      event.limit &&
        ("maximum" in event
          ? `. ${event.limit} is ${count(event.maximum)}, with ${count(event.used)} used`
          : ` (${event.limit})`),
      event.fault && `: ${event.fault}`,
    ]
      .filter(Boolean)
      .join(""),
};

export const noteOn = (event) => NOTES[event.type]?.(event) + (event.enforced === false ? " (reported only)" : "");

/** A turn, a call or a wait gathers the events about it. */
export function stepsOf(events, run) {
  const steps = new Map();
  for (const event of events) {
    const [subject, verb] = event.type.split(".");
    const at = secondsOf(event.at);
    const kind = event.type in NOTES ? "note" : subject;
    const key = {
      note: `note ${event.seq}`,
      turn: `turn ${event.turn}`,
      call: `call ${event.turn} ${event.position}`,
      approval: `wait ${event.approval}`,
    }[kind];
    if (!key) continue;
    const step = steps.get(key) ?? steps.set(key, { key, kind, from: at, to: at, events: {} }).get(key);
    Object.assign(step, { to: at, thread: event.thread ?? step.thread }).events[verb] = event;
    if (verb === "released") step.from = at;
    // A sandbox's connection has no result to wait for.
    step.isOpen = !run.ended_at && event.source !== "sandbox" && ["started", "released", "requested"].includes(verb);
  }
  return [...steps.values()];
}

export function waterfall(steps, run) {
  const start = secondsOf(run.started_at);
  const length = steps.reduce((latest, step) => Math.max(latest, step.to), start) - start || 1;
  const share = (seconds) => `${(100 * seconds) / length}%`;
  return steps.map((step) => {
    const { label, tone, details } = DESCRIBE[step.kind](step.events);
    const isSub = run.sub_threads.includes(step.thread);
    const name = h(
      `.name.${step.kind}${isSub ? ".sub" : ""}`,
      isSub && step.kind === "turn" && badge("plain", `Sub-agent ${run.sub_threads.indexOf(step.thread) + 1}`),
      label,
    );
    if (!details) return h(".step", name);
    const bar = h(`span.${tone}${step.isOpen ? ".open" : ""}`, {
      style: {
        left: share(step.from - start),
        width: share(step.isOpen ? start + length - step.from : step.to - step.from),
      },
    });
    const took = step.isOpen ? "…" : step.to > step.from && duration(step.to - step.from);
    return h(
      "details",
      h("summary.step", { "data-key": step.key }, name, h(".track", bar), h("span.took", took)),
      h(".details", details),
    );
  });
}

function gist(args) {
  const values = args.constructor === Object ? Object.values(args) : [];
  return (values.length === 1 && typeof values[0] === "string" ? values[0] : JSON.stringify(args)).slice(0, 200);
}

const DESCRIBE = {
  note: (events) => ({ label: noteOn(Object.values(events)[0]) }),
  turn: ({ started, completed }) => ({
    label: [
      h("strong", `Turn ${started.turn}`),
      started.attempt > 1 && badge("plain", `Attempt ${started.attempt}`),
      completed && completed.outcome !== "replied" && badge("deny", words(completed.outcome)),
      h(
        "span.muted",
        completed
          ? `${count(completed.input_tokens)} in, ${count(completed.output_tokens)} out`
          : "waiting for the model",
      ),
    ],
    tone: completed?.failed ? "deny" : "accent",
    details: facts([
      ["Model", completed?.response_model || started.model],
      ["Upstream", `${started.upstream}, ${started.dialect}`],
      completed && ["Status", [completed.status, completed.finish_reason].filter(Boolean).join(", ") || "none"],
      completed && ["Cost", completed.usd === null ? "no price" : cost(completed.usd, completed.priced)],
    ]),
  }),
  call: ({ proposed, decided, withheld, result_seen: result, timed_out: timedOut }) => ({
    label: [
      h("code", proposed.tool),
      decided && verdictBadge(decided),
      withheld && decided.verdict !== "deny" && badge("plain", "not run"),
      (timedOut || ["error", "timeout"].includes(result?.status)) && badge("pink", result?.status ?? "timeout"),
      h("span.muted.clipped", proposed.args && gist(proposed.args)),
      decided &&
        decided.verdict !== "allow" &&
        h("span.because", h("strong", decided.rules.join(", ")), decided.reason && `: ${decided.reason}`),
    ],
    tone: decided?.verdict ?? "plain",
    details: [
      facts([
        decided && ["Rule", decided.rules.join(", ")],
        decided && ["Revision", h("span.mono", decided.revision)],
        result && ["Result", `${result.status}, ${plural(result.chars, "character")}`],
      ]),
      argumentsOf(proposed.args),
    ],
  }),
  approval: ({ requested, decided, closed }) => ({
    label: [
      "Wait for a person",
      h("span.muted", decided ? `${decided.state} by ${decided.by}` : (closed?.state ?? "pending")),
    ],
    tone: "ask",
    details: facts([
      ["Approval", h("span.mono", (requested ?? decided ?? closed).approval)],
      decided?.note && ["Note", decided.note],
    ]),
  }),
};

export function transcript(events) {
  if (!events.some((event) => "reply" in event || "prompt" in event)) return [];
  const said = (who, text, tone = "plain") => text && h(`.said.${tone}`, h("span.who", who), h("pre", text));
  const folded = (event, who, text) =>
    text &&
    h(
      "details.said.plain",
      h("summary.who", { "data-key": `said ${event.seq}` }, who, ` · ${plural(text.length, "character")}`),
      h("pre", text),
    );
  const parts = {
    "turn.started": (event) => [
      folded(event, "System prompt", event.instructions?.join("\n\n")),
      !(event.attempt > 1) && said("User", event.prompt?.join("\n\n"), "accent"),
    ],
    "turn.completed": (event) => [said("Reasoning", event.reasoning, "faint"), said("Model", event.reply, "allow")],
    "call.proposed": (event) => said(`Calls ${event.tool}`, JSON.stringify(event.args), "teal"),
    "call.simulated": (event) => said("Simulated result", event.result, "simulate"),
    "call.withheld": (event) => said(`${event.tool} did not run`, event.reason || event.cause, "deny"),
    "call.result_seen": (event) =>
      event.result?.length > 400
        ? folded(event, `Result of ${event.tool}`, event.result)
        : said(`Result of ${event.tool}`, event.result),
  };
  return events.flatMap((event) => parts[event.type]?.(event)).filter(Boolean);
}
