// Charts with axes. Places are percentages, so a chart fills its box and its text keeps its size.

import { h } from "./dom.js";
import { bytes, clock, day } from "./format.js";

const [second, minute, hour, fullDay] = [1000, 60_000, 3_600_000, 86_400_000];
const tickSteps = [
  ...[1, 2, 5, 10, 15, 30].flatMap((n) => [n * second, n * minute]), ...[1, 2, 3, 6, 12].map((n) => n * hour), fullDay, 2 * fullDay,
].sort((a, b) => a - b);

export const percentOf = (at, { since, until }) => (100 * (at - since)) / (until - since);

/** The top of an axis: a round figure, whose half is round too. */
export function ceiling(peak, measure) {
  const unit = measure.spellRate === bytes ? 1024 ** Math.floor(Math.log2(Math.max(1, peak)) / 10) : 1;
  const value = Math.max(2, peak / unit);
  const power = 10 ** Math.floor(Math.log10(value));
  return unit * power * [1, 1.2, 1.6, 2, 2.4, 3, 4, 5, 6, 8, 10].find((factor) => factor * power >= value);
}

/** Gives up to most round local times, each with its label. */
function ticks({ since, until }, most) {
  const step = tickSteps.find((step) => (until - since) / step <= most) ?? fullDay * Math.ceil((until - since) / most / fullDay);
  const zone = new Date(until).getTimezoneOffset() * minute;
  const found = [];
  for (let local = Math.ceil((since - zone) / step) * step; local + zone <= until; local += step) {
    found.push([local + zone, local % fullDay === 0 ? day(local + zone) : clock(local + zone, step < minute)]);
  }
  return found;
}

/** Draws marks between a time axis for bounds, and an axis of rates up to top. */
export function plot({ bounds, top, measure, mostTicks, label }, ...marks) {
  const level = (share) => [
    h("line", { class: "grid", x2: "100%", y1: `${100 - 100 * share}%`, y2: `${100 - 100 * share}%` }),
    h("text", { x: -8, y: `${100 - 100 * share}%`, dy: 4, "text-anchor": "end" }, share ? measure.spellRate(top * share) : "0"),
  ];
  const tick = ([at, text]) => {
    const x = percentOf(at, bounds);
    return x < 97 && h("text", { x: `${x}%`, y: "100%", dy: 17, "text-anchor": "middle" }, text);
  };
  return h("div", { class: `plot ${measure.tone}` },
    h("svg", { role: "img", "aria-label": label }, [0, 0.5, 1].map(level), ticks(bounds, mostTicks).map(tick), marks));
}

/** Makes a layer in which both axes run from 0 to 100. */
export const layer = (...marks) => h("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, marks);
