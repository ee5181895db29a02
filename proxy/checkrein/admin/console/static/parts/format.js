export const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 }).format;
export const count = (number) => (number < 10000 ? number.toLocaleString("en") : compact(number));
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const dollars = (usd) => `$${usd.toFixed(usd && usd < 0.1 ? 4 : 2)}`;
/** A cost, with how well it is known. */
export function cost(usd, priced) {
  if (priced === "unknown") return usd ? `${dollars(usd)} + unknown` : "unknown";
  return priced === "estimated" ? `${dollars(usd)} (estimated)` : dollars(usd);
}
export const words = (name) => name.replaceAll("_", " ");
export const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);
export const secondsOf = (time) => Date.parse(time) / 1000;

export function duration(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 90) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

export function when(time) {
  const date = new Date(time);
  const day = date.toDateString() === new Date().toDateString() ? {} : { month: "short", day: "numeric" };
  return date.toLocaleString([], { ...day, hour: "2-digit", minute: "2-digit", second: "2-digit", hour12: false });
}

// How each way of ending is named and coloured.
export const OUTCOMES = {
  final_answer: ["Succeeded", "allow"],
  denied: ["Denied", "deny"],
  budget_exhausted: ["Out of budget", "ask"],
  unpriced: ["No price", "accent"],
  repeated: ["Looped", "simulate"],
  answer_rejected: ["Answer rejected", "pink"],
  provider_error: ["Provider error", "teal"],
  cancelled: ["Cancelled", "plain"],
  abandoned: ["Abandoned", "faint"],
};
const OPEN = {
  running: ["Running", "accent"],
  waiting_for_approval: ["Needs approval", "ask"],
  retry_scheduled: ["Retrying", "teal"],
};

export const outcomeOf = (run) => OUTCOMES[run.stop_reason] ?? OPEN[run.state];
