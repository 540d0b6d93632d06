// Small SVG charts. Each repeats a figure that stands beside it, so screen readers skip them.

import { h } from "./dom.js";

const span = 60_000;
const longestGap = 5000;

/** History holds the last minute of each series that is still being recorded. */
export class History {
  #series = new Map();

  /** Adds a sample for each [id, value], and forgets the other ids. */
  record(entries) {
    const at = performance.now();
    const recent = (id) => this.of(id).filter((sample) => at - sample.at <= span);
    this.#series = new Map(entries.map(([id, value]) => [id, [...recent(id), { at, value }]]));
  }

  of(id) {
    return this.#series.get(id) ?? [];
  }
}

/** Draws samples from zero up to their peak or to least, whichever is more. Time with no samples stays blank. */
export function sparkline(samples, { least = 1, tone = "hot" } = {}) {
  const peak = Math.max(least, ...samples.map(({ value }) => value));
  const x = ({ at }) => (100 - (100 * (samples.at(-1).at - at)) / span).toFixed(2);
  const y = ({ value }) => (100 - (94 * value) / peak).toFixed(1);
  const runs = [];
  samples.forEach((sample, i) => {
    if (i === 0 || sample.at - samples[i - 1].at > longestGap) runs.push([]);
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
