// Times in the reader's zone, and the short numbers of axes and tables. Costs, stops and events come worded by the proxy.

export const ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 }).format;

export const count = (number) => (number < 100_000 ? number.toLocaleString("en") : compact(number));
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const words = (name) => name.replaceAll("_", " ");
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);

/** For a chart, whose amounts are known. */
export function dollars(usd) {
  const places = usd > 0 && usd < 1 && Number(usd.toFixed(2)) !== usd ? 4 : 2;
  return `$${usd.toLocaleString("en", { minimumFractionDigits: Number.isInteger(usd) ? 0 : 2, maximumFractionDigits: usd < 0.001 ? 6 : places })}`;
}

export function duration(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 90) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

function timeFormat(options) {
  const { format } = new Intl.DateTimeFormat([], { hourCycle: "h23", ...options });
  return (time) =>
    format(new Date(time))
      .replace(/\s/g, " ")
      .replace(/\p{Cf}/gu, ""); // Or these would be marked as hidden.
}

const [DAY, MINUTE] = [
  { month: "short", day: "numeric" },
  { hour: "2-digit", minute: "2-digit" },
];
export const day = timeFormat(DAY);
export const minute = timeFormat(MINUTE);
export const clock = timeFormat({ ...MINUTE, second: "2-digit" });
const thisYear = timeFormat({ ...DAY, ...MINUTE });
const anyYear = timeFormat({ ...DAY, ...MINUTE, year: "numeric" });

export function when(time) {
  const [date, now] = [new Date(time), new Date()];
  if (date.toDateString() === now.toDateString()) return clock(time);
  return (date.getFullYear() === now.getFullYear() ? thisYear : anyYear)(time);
}
