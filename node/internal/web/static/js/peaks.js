// The overview's way into the history: what mattered in the last hour, for someone who comes late.

import { $, h } from "./dom.js";
import { measureOf } from "./episode.js";
import { episodes, idOf } from "./episodes.js";
import { exactTime } from "./format.js";
import { openEpisode } from "./history.js";
import { spell } from "./keys.js";
import { chosen, measures, reached } from "./measures.js";
import { empty, keyButton, showFeed } from "./parts.js";

/** Gives the three highest episodes of the chosen measure, and the highest of each other. */
function highest(list) {
  const top = (measure, size) =>
    list.filter((episode) => reached(episode, measure)).sort((a, b) => measure.ofEpisode(b).peak - measure.ofEpisode(a).peak).slice(0, size);
  return [...new Set([...top(chosen(), 3), ...Object.values(measures).flatMap((measure) => top(measure, 1))])];
}

export function peakOf(episode) {
  const measure = measureOf(episode);
  return `${measure.spellRate(measure.ofEpisode(episode).peak)}${measure === measures.bytes ? "" : ` ${measure.name}`}/s`;
}

export function drawPeaks() {
  const item = (episode) =>
    h("li", { "data-id": idOf(episode), class: "row", title: `${spell(episode).slice(0, 200)}, from ${exactTime(episode.start)}` },
      h("span", { class: `dot ${measureOf(episode).tone}` }),
      keyButton(episode, () => openEpisode(episode)),
      h("span", { class: "aside" }, peakOf(episode)));
  showFeed($("peaks"), episodes, ({ list, older, horizon }) => [
    list.length === 0 ? empty("None", "No key has reached a threshold.") : h("ul", { class: "list" }, highest(list).map(item)),
    older && h("p", { class: "footnote" }, `Of the episodes since ${exactTime(horizon)}.`),
  ]);
}
