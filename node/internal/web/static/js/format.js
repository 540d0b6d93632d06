// Figures and times as people read them.

const wholes = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const tenths = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const units = [["d", 86_400], ["h", 3600], ["m", 60], ["s", 1]];

/** 64-bit integers arrive as strings. */
export const count = (value) => wholes.format(value);
export const rate = (value) => (value < 10 ? tenths : wholes).format(value);
export const percent = (ratio) => `${(100 * ratio).toFixed(1)}%`;
export const plural = (n, noun) => `${count(n)} ${noun}${Number(n) === 1 ? "" : "s"}`;
export const sum = (items, valueOf) => items.reduce((total, item) => total + Number(valueOf(item)), 0);

/** Spells a protobuf duration, such as "90.2s", in its two largest units: 1m 30s. */
export function duration(text) {
  let left = parseFloat(text);
  if (left < 1) return "0s";
  const parts = [];
  for (const [name, size] of units.slice(units.findIndex(([, size]) => left >= size)).slice(0, 2)) {
    if (left >= size) parts.push(`${Math.floor(left / size)}${name}`);
    left %= size;
  }
  return parts.join(" ");
}

/** Spells a duration of a rule, which must not be rounded. */
export function exactDuration(text) {
  const seconds = parseFloat(text);
  return Number.isInteger(seconds) && (seconds < 3600 || seconds % 3600 === 0) ? duration(text) : `${seconds}s`;
}

/** Gives the local time of day, with the date unless it is today. */
export function time(timestamp) {
  const date = new Date(timestamp);
  const today = date.toDateString() === new Date().toDateString();
  return date.toLocaleString("en", { hourCycle: "h23", ...(today ? { timeStyle: "medium" } : { dateStyle: "medium", timeStyle: "short" }) });
}
