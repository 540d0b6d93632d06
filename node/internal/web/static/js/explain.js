// The dialog that says why a key is or is not hot, and acts on it.

import { invalidate, pin, pinOf, rulesAndPins, unpin } from "./actions.js";
import { bar } from "./charts.js";
import { $, h, onSubmit, render } from "./dom.js";
import { curve, lengthOf, measureOf } from "./episode.js";
import { idOf } from "./episodes.js";
import { Feed } from "./feed.js";
import { bytes, count, duration, exactDuration, exactTime, percent, rate } from "./format.js";
import { openEpisode } from "./history.js";
import { parseKey, spell } from "./keys.js";
import { badge, button, describe, facts, failure, ruleName, showFeed } from "./parts.js";
import { peakOf } from "./peaks.js";
import { spellPeriod } from "./period.js";

export const explanation = new Feed("Explain");
export const keyEpisodes = new Feed("ListEpisodes", { interval: 2000 });

let shown;

function open(key) {
  shown = key;
  $("key-name").textContent = spell(key);
  $("key-outcome").replaceChildren();
  $("key").showModal();
  $("key").dispatchEvent(new Event("open"));
}

/** The key whose dialog is open, if any. */
export const explainedKey = () => $("key").open && shown;

export const closeExplanation = () => $("key").close();

export function drawExplanation() {
  showFeed($("key-facts"), explanation, present);
  render($("key-episodes"), past(keyEpisodes.data?.episodes ?? []));
  const keyPin = shown && pinOf(shown, rulesAndPins.data?.pins);
  $("key-pinned").textContent = keyPin ? `It has a pin ${spellPeriod(keyPin)}.` : "";
  $("key-unpin").hidden = !keyPin;
}

function present({ hot, reason, key, rule, builtIn, partition }) {
  const running = keyEpisodes.data?.episodes.find((episode) => !episode.end);
  const verdict = hot ? badge("hot", "hot") : badge(key.reached.length > 0 ? "heavy, not hot" : "not hot");
  return [
    explanation.error && failure(explanation.error),
    h("p", { class: "verdict" }, verdict, " ", describe({ message: reason })),
    (running && curve(running, measureOf(running))) || bar(key.count / key.threshold, hot ? "hot" : "warning"),
    facts(
      ["Reads/s", rate(key.rate)],
      ["Served locally", key.localRate > 0 && percent(Math.min(1, key.localRate / key.rate))],
      ["Writes/s", key.writes > 0 && rate(key.writeRate)],
      ["Bytes/s", key.bytes > 0 && bytes(key.byteRate)],
      ["Value", key.size > 0 && bytes(key.size)],
      [hot ? "Hot for" : "Heavy for", key.hotFor && duration(key.hotFor)],
      ["With no more reads", key.coolsIn && `cools in ${duration(key.coolsIn)}`],
      ["Rule", builtIn ? "built-in" : ruleName(rule)],
      ["Threshold", `${count(rule.threshold)} in ${exactDuration(rule.window)}`],
      ["Hold", exactDuration(rule.hold)],
      ["Mode", rule.mode.replace("MODE_", "").toLowerCase()],
      ["Limit", rule.limit && `${count(rule.limit.count)} in ${exactDuration(rule.limit.per)}, burst ${count(rule.limit.burst)}`],
      ["Admitted/s, refused/s", rule.limit && `${rate(key.admittedRate)}, ${rate(key.refusedRate)}`],
      ["Owner", `${key.owner}, partition ${partition}`]),
  ];
}

function past(episodes) {
  const item = (episode) => {
    const show = () => {
      closeExplanation();
      openEpisode(episode, { ofKey: true });
    };
    return h("li", { "data-id": idOf(episode), class: "row" },
      button(exactTime(episode.start), show, "link"),
      h("span", { class: "muted" }, episode.end ? `for ${lengthOf(episode)}` : "running"),
      h("span", { class: "aside" }, `up to ${peakOf(episode)}`));
  };
  return episodes.length > 0 && h("div", { class: "body" }, h("div", {}, h("h3", {}, "Latest episodes"), h("ul", {}, episodes.map(item))));
}

onSubmit($("key-actions"), (fields) => pin($("key-outcome"), shown, fields));
$("key-unpin").onclick = () => unpin($("key-outcome"), shown);
$("key-invalidate").onclick = () => invalidate($("key-outcome"), "keys", shown);

onSubmit($("explain"), ({ key }) => open(parseKey(key)));
document.addEventListener("explain", ({ detail }) => open(detail));
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("input, textarea")) return;
  event.preventDefault();
  $("explain").elements.key.select();
});
