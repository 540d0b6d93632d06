// The hot keys, those that are close to it, and the latest changes.

import { History, bar, sparkline } from "./charts.js";
import { $, h } from "./dom.js";
import { Feed } from "./feed.js";
import { count, duration, exactDuration, rate, sum, time } from "./format.js";
import { spell } from "./keys.js";
import { Fold, badge, empty, keyButton, showFeed, table } from "./parts.js";

/** The most keys that the page lists. */
export const limit = 200;

export const hotKeys = new Feed("ListHotKeys", { record, reset });
export const events = new Feed("ListEvents");

/** The rates of keys, by their spelling. Warm keys are in it, so that a chart shows a key's rise. */
export const rates = new History();
export const hotTotals = new History();

const columns = [
  ["Key", "name"], ["Last minute", "chart"], ["Reads/s", "number"],
  ["Of threshold", "number optional"], ["Hot for", "number optional"], ["Owner", "place optional"],
];

const hotFold = new Fold(10, drawHotKeys);
const warmFold = new Fold(4, drawHotKeys);
const eventFold = new Fold(5, drawEvents);

$("filter").addEventListener("input", drawHotKeys);

function reset() {
  rates.clear();
  hotTotals.clear();
}

function record({ keys, warmKeys, unreachable }) {
  const counted = [...keys, ...warmKeys].filter((key) => !unreachable.includes(key.owner));
  rates.record(counted.map((key) => [spell(key), key.rate]));
  hotTotals.record([["keys", keys.length], ["rate", sum(keys, (key) => key.rate)]]);
}

export function drawHotKeys() {
  showFeed($("hot"), hotKeys, hotTable);
  showFeed($("warm"), hotKeys, warmList);
}

function hotTable({ keys, unreachable }) {
  if (keys.length === 0) return empty("Nothing is hot", "A key appears here once the fleet reads it as often as its rule's threshold.");
  const filter = $("filter").value.toLowerCase();
  // The mean over each key's window orders the rows more calmly than the latest rate would.
  const meanRate = (key) => key.count / parseFloat(key.window);
  const matches = keys.filter((key) => spell(key).toLowerCase().includes(filter)).sort((a, b) => meanRate(b) - meanRate(a));
  const row = (key) => {
    const counted = !unreachable.includes(key.owner);
    return [
      spell(key),
      h("div", { class: "row" }, keyButton(key), badges(key, counted)),
      counted && sparkline(rates.of(spell(key))),
      h("strong", {}, counted ? rate(key.rate) : "–"),
      counted ? h("span", { title: reads(key) }, `${(key.count / key.threshold).toFixed(1)}×`) : "–",
      key.hotFor ? duration(key.hotFor) : "–",
      key.owner,
    ];
  };
  return [
    matches.length === 0
      ? empty("No match", "None of the listed keys contains that text.")
      : hotFold.show(matches, (shown) => table(columns, shown.map(row))),
    keys.length === limit && h("p", { class: "footnote" }, `The page lists the ${limit} hottest keys; `, h("code", {}, "hotkey top --json"), " lists all."),
  ];
}

const reads = (key) => `${count(key.count)} of ${count(key.threshold)} reads in ${exactDuration(key.window)}`;

function badges(key, counted) {
  return [
    key.pinned && badge("pinned", "cool"),
    key.mode === "MODE_OBSERVE" && badge("observed", "plain", "Its rule's mode is observe, so clients neither cache nor limit it."),
    counted && key.coolsIn && Number(key.count) < key.threshold && badge(`cools in ${duration(key.coolsIn)}`),
  ];
}

function warmList({ warmKeys }) {
  if (warmKeys.length === 0) return empty("None", "Keys appear here from half of their threshold.");
  const nearness = (key) => key.count / key.threshold;
  const item = (key) =>
    h("li", { "data-id": spell(key), class: "stacked", title: reads(key) },
      h("div", { class: "row" }, keyButton(key), h("span", { class: "aside" }, `${count(key.count)} of ${count(key.threshold)}`)),
      bar(nearness(key), "warning"));
  return warmFold.show(warmKeys.toSorted((a, b) => nearness(b) - nearness(a)), (shown) => h("ul", { class: "list" }, shown.map(item)));
}

export function drawEvents() {
  const item = (event) =>
    h("li", { "data-id": `${event.time} ${spell(event)}`, class: "row event" },
      event.type === "EVENT_TYPE_HOT" ? badge("hot", "hot") : badge("cooled", "cool"),
      keyButton(event),
      h("time", { class: "aside", datetime: event.time }, time(event.time)));
  showFeed($("events"), events, (data) =>
    data.events.length === 0
      ? empty("None yet", "Keys that turn hot or cool are listed here.")
      : eventFold.show(data.events, (shown) => h("ul", { class: "list" }, shown.map(item))));
}
