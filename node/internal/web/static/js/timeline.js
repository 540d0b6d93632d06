// The history's timeline: for each moment, the rate of the busiest key. A press picks an episode, and a drag zooms in.

import { $, h, render } from "./dom.js";
import { idOf, samplesOf } from "./episodes.js";
import { time } from "./format.js";
import { spell } from "./keys.js";
import { ceiling, percentOf, plot } from "./plot.js";
import { showBetween } from "./route.js";

const [columnWidth, charWidth, shortestDrag] = [5, 7.5, 8]; // pixels
const [mostLabels, longestLabel] = [4, 22];
const shortestZoom = 10_000;

const element = $("timeline");
const area = () => element.querySelector("svg")?.getBoundingClientRect();

let shown;
let drag;

/** Finds the busiest episode of each column. Columns keep to the clock, so that they do not flicker as time moves on. */
function columnsOf({ list, bounds, measure }, width) {
  const length = (bounds.until - bounds.since) / Math.ceil(width / columnWidth);
  const columns = new Map();
  for (const episode of list) {
    for (const { at, value, step } of samplesOf(episode, measure)) {
      const end = Math.min(bounds.until, at + step / 2);
      for (let i = Math.floor(Math.max(bounds.since, at - step / 2) / length); i * length < end && at + step / 2 > bounds.since; i++) {
        if (value > (columns.get(i)?.value ?? 0)) columns.set(i, { at: (i + 0.5) * length, value, episode });
      }
    }
  }
  return [...columns.values()];
}

/** Names the keys of the highest columns, as far as the names stay clear of each other and of higher columns. */
function labels(columns, width, top) {
  const pixel = ({ at }) => (width * percentOf(at, shown.bounds)) / 100;
  const placed = new Map();
  for (const column of columns.filter(({ value }) => value > top / 10).sort((a, b) => b.value - a.value)) {
    const chars = [...spell(column.episode)];
    const text = chars.length > longestLabel ? `…${chars.slice(1 - longestLabel).join("")}` : chars.join("");
    const half = (charWidth * text.length) / 2;
    const x = Math.max(half, Math.min(width - half, pixel(column)));
    const clear = [...placed.values()].every((other) => Math.abs(other.x - x) > other.half + half + 12)
      && columns.every((other) => other.value <= column.value || Math.abs(pixel(other) - x) > half + columnWidth);
    if (clear && !placed.has(column.episode)) placed.set(column.episode, { text, x, half, value: column.value });
    if (placed.size === mostLabels) break;
  }
  return [...placed.values()].map(({ text, x, value }) =>
    h("text", { class: "key", x, y: `${100 - (100 * value) / top}%`, dy: -7, "text-anchor": "middle" }, text));
}

/** Before horizon, if there is one, not all episodes are loaded. */
export function drawTimeline({ list, bounds, measure, horizon, selected, select }) {
  shown = { list, bounds, measure, horizon, selected, select };
  const width = Math.max(100, element.clientWidth - 88);
  const columns = columnsOf(shown, width);
  const top = ceiling(Math.max(0, ...columns.map(({ value }) => value)), measure);
  const column = ({ at, value, episode }) => {
    const height = Math.max(1.5, (100 * value) / top);
    return h("g", { class: idOf(episode) === selected ? "column selected" : "column", transform: `translate(${(width * percentOf(at, bounds)) / 100})`, onclick: () => select(episode) },
      h("title", {}, `${spell(episode).slice(0, 200)}\n${measure.spellRate(value)} a second at ${time(at)}`),
      h("rect", { class: "target", x: -columnWidth / 2, width: columnWidth, height: "100%" }),
      h("rect", { x: -2, width: 4, y: `${100 - height}%`, height: `${height}%`, rx: 1 }));
  };
  render(element, plot({ bounds, top, measure, mostTicks: width / 90, label: `${measure.title} a second of the busiest key. The table below lists the episodes.` },
    horizon > bounds.since && h("rect", { class: "unloaded", width: `${percentOf(horizon, bounds)}%`, height: "100%" }, h("title", {}, "Not loaded yet")),
    h("g", {}, columns.map(column)),
    h("g", {}, labels(columns, width, top)),
    drag?.to !== undefined && h("rect", { class: "dragged", x: Math.min(drag.from, drag.to), width: Math.abs(drag.to - drag.from), height: "100%" })));
}

const placeOf = (event) => Math.max(0, Math.min(area().width, event.clientX - area().left));

element.addEventListener("pointerdown", (event) => {
  if (event.button === 0 && area()) drag = { from: placeOf(event) };
});
element.addEventListener("pointermove", (event) => {
  if (!drag || (drag.to === undefined && Math.abs(placeOf(event) - drag.from) < shortestDrag)) return;
  element.setPointerCapture(event.pointerId); // the drag then ends in no column's click
  drag.to = placeOf(event);
  drawTimeline(shown);
});
for (const type of ["pointerup", "pointercancel"]) {
  addEventListener(type, () => {
    const { from, to } = drag ?? {};
    drag = undefined;
    if (to === undefined) return;
    const { since, until } = shown.bounds;
    const [start, end] = [Math.min(from, to), Math.max(from, to)].map((x) => since + ((until - since) * x) / area().width);
    drawTimeline(shown);
    if (type === "pointerup") showBetween(start, Math.max(end, start + shortestZoom));
  });
}
new ResizeObserver(() => shown && drawTimeline(shown)).observe(element);
