// Figures and times as people read them.

const wholes = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const tenths = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const units = [["d", 86_400], ["h", 3600], ["m", 60], ["s", 1]];

/** 64-bit integers arrive as strings. */
export const count = (value) => wholes.format(value);
export const rate = (value) => (value < 10 ? tenths : wholes).format(value);
export const percent = (ratio, digits = 1) => `${(100 * ratio).toFixed(digits)}%`;
export const list = (names) => new Intl.ListFormat("en").format(names);
export const plural = (n, noun) => `${count(n)} ${noun}${Number(n) === 1 ? "" : "s"}`;

export function bytes(value) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, value)) / 10));
  return `${rate(value / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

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

export const elapsed = (milliseconds) => duration(`${milliseconds / 1000}s`);

/** Spells a duration of a rule, which must not be rounded. */
export function exactDuration(text) {
  const seconds = parseFloat(text);
  return Number.isInteger(seconds) && (seconds < 3600 || seconds % 3600 === 0) ? duration(text) : `${seconds}s`;
}

function dates(options) {
  const { format } = new Intl.DateTimeFormat("en", { hourCycle: "h23", ...options });
  return (timestamp) => format(new Date(timestamp));
}

const [minutes, seconds, full] = [{ timeStyle: "short" }, { timeStyle: "medium" }, { dateStyle: "medium", timeStyle: "short" }].map(dates);
const isToday = (timestamp) => new Date(timestamp).toDateString() === new Date().toDateString();

export const day = dates({ month: "short", day: "numeric" });
export const clock = (timestamp, withSeconds) => (withSeconds ? seconds : minutes)(timestamp);

/** Gives the local time of day, with the date unless it is today. */
export const time = (timestamp) => (isToday(timestamp) ? seconds : full)(timestamp);

/** As time, for the last few days: it keeps the seconds, and needs no year. */
export const exactTime = (timestamp) => (isToday(timestamp) ? "" : `${day(timestamp)}, `) + seconds(timestamp);
