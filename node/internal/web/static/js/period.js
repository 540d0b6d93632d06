// Reads a pin's start and length as `hotkey pin` does, and spells them.

import { now } from "./api.js";
import { time } from "./format.js";

const millisecondsIn = { ns: 1e-6, us: 1e-3, µs: 1e-3, μs: 1e-3, ms: 1, s: 1000, m: 60_000, h: 3_600_000 };
const term = /(\d+(?:\.\d*)?|\.\d+)(ns|us|µs|μs|ms|s|m|h)/g;
const longest = 2 ** 63 / 1e6; // Go's, some 292 years
const timestamp = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(Z|[+-]\d\d:\d\d)?$/;

/** Gives a duration in Go's syntax, such as 1h30m, in milliseconds, or else NaN. */
function parseDuration(text) {
  if (text === "0") return 0;
  const terms = [...text.matchAll(term)];
  if (terms.length === 0 || terms.map(([whole]) => whole).join("") !== text.replace(/^[+-]/, "")) return NaN;
  const total = terms.reduce((sum, [, number, unit]) => sum + number * millisecondsIn[unit], 0);
  if (total > longest) return NaN;
  return text.startsWith("-") ? -total : total;
}

/** A time without a zone is the browser's, as are those that the page shows. */
function parseTime(text) {
  const [, day, clock, zone = ""] = timestamp.exec(text) ?? [];
  const exists = day && new Date(day).toJSON()?.startsWith(day); // Date takes 30 February for a day in March
  return exists ? Date.parse(`${day}T${clock}${zone}`) : NaN;
}

function parseStart(text) {
  const offset = parseDuration(text);
  const start = new Date(Number.isNaN(offset) ? parseTime(text) : now() + offset);
  if (start.toJSON()) return start;
  throw new Error(`The start "${text}" is neither a time, such as 2030-11-29 08:55 or 2030-11-29T08:55:00Z, nor an offset such as 10m.`);
}

function parseLength(text) {
  const length = parseDuration(text);
  if (length > 0) return `${(length / 1000).toFixed(9)}s`;
  throw new Error(`The length "${text}" is not a duration above zero, such as 45m, 1h30m or 72h.`);
}

/** Turns a form's fields into those of a Pin request, or throws. */
export function parsePeriod({ start = "", duration }) {
  return { start: ["", "now"].includes(start.trim()) ? undefined : parseStart(start.trim()), duration: duration.trim() ? parseLength(duration.trim()) : undefined };
}

export function spellPeriod({ start, end, immediate }) {
  const from = !immediate && new Date(start) > now() ? `from ${time(start)} ` : "";
  return from + (end ? `until ${time(end)}` : "with no end");
}
