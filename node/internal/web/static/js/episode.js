// One episode in full: its curves, its figures and who caused it.

import { now } from "./api.js";
import { bar } from "./charts.js";
import { h } from "./dom.js";
import { endOf, samplesOf, startOf } from "./episodes.js";
import { bytes, count, elapsed, exactDuration, exactTime, percent, plural, rate } from "./format.js";
import { spell } from "./keys.js";
import { chosen, measures, reached } from "./measures.js";
import { badge, facts, ruleName } from "./parts.js";
import { ceiling, layer, percentOf, plot } from "./plot.js";

export const lengthOf = (episode) => elapsed(endOf(episode) - startOf(episode));

/** The chosen measure, unless the episode was about another. */
export const measureOf = (episode) => [chosen(), ...Object.values(measures)].find((measure) => reached(episode, measure)) ?? chosen();

export const episodeBadges = (episode) => [
  !episode.end && badge("running", "hot"),
  reached(episode, measures.writes) && badge(`${rate(episode.peakWriteRate)} writes/s`, "writes", "Its writes reached their threshold. This is their peak."),
  reached(episode, measures.bytes) && badge(`${bytes(episode.size)} value`, "bytes", "Its bytes read reached their threshold."),
  episode.refused > 0 && badge("limited", "warning", `Its limit refused ${plural(episode.refused, "call")}.`),
];

/** Gives a client's part in an episode: of its writes if that is the measure, and else of its reads. */
function partsOf(episode) {
  const field = measureOf(episode) === measures.writes ? "writes" : "reads";
  const parts = episode.clients.map((client) => ({ name: spell({ key: client.name }), total: Number(client[field]), share: client[field] / episode[field] }));
  return { field, parts: parts.filter(({ total }) => total > 0).sort((a, b) => b.total - a.total) };
}

export function busiestClient(episode) {
  const [busiest] = partsOf(episode).parts;
  return busiest && h("div", { class: "line" }, h("span", { class: "cut", title: busiest.name }, busiest.name), h("span", { class: "muted" }, percent(busiest.share, 0)));
}

export function curve(episode, measure) {
  const samples = samplesOf(episode, measure);
  if (samples.length === 0) return null;
  const half = samples[0].step / 2;
  const bounds = { since: samples[0].at - half, until: samples.at(-1).at + half };
  const top = ceiling(Math.max(...samples.map(({ value }) => value)), measure);
  const point = ({ at, value }) => `${percentOf(at, bounds).toFixed(2)},${(100 - (100 * value) / top).toFixed(1)}`;
  const line = `M${[{ ...samples[0], at: bounds.since }, ...samples, { ...samples.at(-1), at: bounds.until }].map(point).join("L")}`;
  const step = ({ at, value }) =>
    h("rect", { class: "step", x: percentOf(at - half, bounds), width: 100 / samples.length, height: 100 },
      h("title", {}, `${measure.spellRate(value)} a second at ${exactTime(at - half)}`));
  const title = `${measure.title} a second`;
  return h("figure", { class: "curve" },
    h("figcaption", {}, title),
    plot({ bounds, top, measure, mostTicks: 4, label: `${title}, with a peak of ${measure.spellRate(measure.ofEpisode(episode).peak)}` },
      layer(h("path", { class: "area", d: `${line}V100H0Z` }), h("path", { class: "stroke", d: line }), samples.map(step))));
}

function figures(episode) {
  const { start, end, rule, reads, localReads, size, admitted, refused } = episode;
  const main = measureOf(episode);
  const totals = Object.values(measures).flatMap((measure) => {
    const { total, peak } = measure.ofEpisode(episode);
    const matters = measure !== measures.bytes || measure === chosen() || reached(episode, measure);
    return total > 0 && matters ? [[measure.title, measure.spellTotal(total)], [`Peak ${measure.name}/s`, measure.spellRate(peak)]] : [];
  });
  return facts(
    ["Started", h("time", { datetime: start }, exactTime(start))],
    ["Ended", end ? h("time", { datetime: end }, exactTime(end)) : "not yet"],
    ...totals,
    ["Served locally", reads > 0 && percent(Math.min(1, localReads / reads))],
    ["Value", size > 0 && bytes(size)],
    ["Refused", refused > 0 && `${count(refused)} of ${count(Number(admitted) + Number(refused))}`],
    ["Rule", rule && ruleName(rule)],
    ["Threshold", rule && `${main.spellTotal(main.thresholdOf(rule))} in ${exactDuration(rule.window)}`]);
}

function clients(episode) {
  const { field, parts } = partsOf(episode);
  const item = ({ name, total, share }) =>
    h("li", {}, h("span", { class: "cut", title: name }, name), bar(share, measureOf(episode).tone), h("span", {}, count(total)), h("span", { class: "muted" }, percent(share, 0)));
  return parts.length > 0 && h("div", {}, h("h3", {}, `Busiest clients, by ${field}`), h("ul", { class: "shares" }, parts.map(item)));
}

export function episodeDetails(episode) {
  const main = measureOf(episode);
  const others = Object.values(measures).filter((measure) => measure !== main && reached(episode, measure));
  return [
    h("p", { class: "row wraps muted" }, `Began ${elapsed(now() - startOf(episode))} ago${episode.end ? `, and lasted ${lengthOf(episode)}` : ""}.`, episodeBadges(episode)),
    [main, ...others].map((measure) => curve(episode, measure)),
    figures(episode),
    clients(episode),
  ];
}
