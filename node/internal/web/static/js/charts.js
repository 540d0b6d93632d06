// Small SVG charts. Each repeats a figure that stands beside it, so screen readers skip them.

import { now } from "./api.js";
import { h } from "./dom.js";

export const minute = 60_000;
const longestGap = 5000;

/** LastMinute holds the samples of some series that the page has seen for itself. */
export class LastMinute {
  #series = new Map();
  #now = 0;

  /** Adds a sample for each [id, value]. */
  record(entries) {
    const at = (this.#now = now());
    for (const [id, value] of entries) this.#series.set(id, [...(this.#series.get(id) ?? []), { at, value }]);
    for (const [id, samples] of this.#series) {
      while (at - samples[0]?.at > minute) samples.shift();
      if (samples.length === 0) this.#series.delete(id);
    }
  }

  /** Returns a series that reaches the present, or none. One that was absent for a while gets its past back. */
  of(id) {
    const samples = this.#series.get(id);
    return samples?.at(-1).at === this.#now ? samples : [];
  }

  clear() {
    this.#series.clear();
  }
}

/**
 * Draws samples from zero up to their peak, or to 1 if that is more. Time with no samples stays blank.
 * A sample is {at, value}, and has a step if it stands for a longer time.
 */
export function sparkline(samples, tone, { since, until } = { since: samples[0]?.at, until: samples.at(-1)?.at }) {
  const peak = Math.max(1, ...samples.map(({ value }) => value));
  const x = ({ at }) => Math.max(0, (100 * (at - since)) / (until - since || 1)).toFixed(2);
  const y = ({ value }) => (100 - (94 * value) / peak).toFixed(1);
  const runs = [];
  samples.forEach((sample, i) => {
    if (i === 0 || sample.at - samples[i - 1].at > longestGap + (samples[i - 1].step ?? 0)) runs.push([]);
    runs.at(-1).push(sample);
  });
  const line = (run) => `M${run.map((sample) => `${x(sample)},${y(sample)}`).join("L")}h0`;
  return h("svg", { class: `sparkline ${tone}`, viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": true },
    h("path", { class: "axis", d: "M0,100H100" }),
    h("path", { class: "area", d: runs.map((run) => `${line(run)}V100H${x(run[0])}Z`).join("") }),
    h("path", { class: "line", d: runs.map(line).join("") }));
}

export function bar(ratio, tone) {
  return h("svg", { class: `bar ${tone}`, "aria-hidden": true },
    h("rect", { class: "track", width: "100%", height: "100%", rx: 3 }),
    h("rect", { width: `${100 * Math.min(1, ratio)}%`, height: "100%", rx: 3 }));
}

export const seriesTone = (i) => `series-${i % 5}`;

/** Draws shares, which sum to 1, as the arcs of a ring. */
export function ring(shares) {
  const gap = shares.length > 1 ? 1.2 : 0;
  let end = 0;
  return h("svg", { class: "ring", viewBox: "-50 -50 100 100", "aria-hidden": true },
    shares.map((share, i) => {
      const start = end;
      end += 100 * share;
      const arc = Math.max(0, end - start - gap);
      return h("circle", { class: seriesTone(i), r: 42, pathLength: 100, "stroke-dasharray": `${arc} 100`, "stroke-dashoffset": -start });
    }));
}
