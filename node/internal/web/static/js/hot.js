// The hot and heavy keys, those that are close to it, and the latest changes.

import { now } from "./api.js";
import { LastMinute, bar, minute, sparkline } from "./charts.js";
import { $, h, render } from "./dom.js";
import { episodes, samplesOf } from "./episodes.js";
import { Feed } from "./feed.js";
import { bytes, count, duration, exactDuration, rate, time } from "./format.js";
import { spell } from "./keys.js";
import { chosen, measureChoices, measures, reached } from "./measures.js";
import { Fold, badge, empty, keyButton, showFeed, table } from "./parts.js";

/** The most keys that the page lists. */
export const limit = 200;

/** The rates of keys in the chosen measure, by their spelling. Warm keys are in it, so that a chart shows a key's rise. */
const rates = new LastMinute();

export const hotKeys = new Feed("ListHotKeys", { record, reset: () => rates.clear() });
export const events = new Feed("ListEvents");

const hotFold = new Fold(10, drawHotKeys);
const warmFold = new Fold(4, drawHotKeys);
const eventFold = new Fold(5, drawEvents);

$("filter").addEventListener("input", drawHotKeys);

function record({ keys, warmKeys, unreachable }) {
  const counted = [...keys, ...warmKeys].filter((key) => !unreachable.includes(key.owner));
  rates.record(counted.map((key) => [spell(key), chosen().ofKey(key).rate]));
}

/** Charts what the page has seen of a key, and before that, its running episode. */
function lastMinute(key) {
  const [seen, since] = [rates.of(spell(key)), now() - minute];
  const running = episodes.data?.list.find((episode) => !episode.end && episode.key === key.key && episode.keyBytes === key.keyBytes);
  const earlier = running ? samplesOf(running, chosen()).filter(({ at, step }) => at + step > since && !(at >= seen[0]?.at)) : [];
  return sparkline([...earlier, ...seen], chosen().tone, { since, until: seen.at(-1)?.at ?? now() });
}

export function drawHotKeys() {
  render($("hot-by"), measureChoices());
  showFeed($("hot"), hotKeys, hotTable);
  showFeed($("warm"), hotKeys, warmList);
}

function hotTable({ keys, unreachable, hotCount, heavyCount }) {
  if (keys.length === 0) return empty("Nothing is hot", "A key appears here once its reads, writes or bytes reach its rule's threshold.");
  const filter = $("filter").value.toLowerCase();
  const matches = keys.filter((key) => spell(key).toLowerCase().includes(filter));
  const columns = [
    ["Key", "name"], ["Last minute", "chart"],
    ...Object.values(measures).map((measure) => [`${measure.title}/s`, measure === chosen() ? "number" : "number optional"]),
    ["Of threshold", "number optional"], ["Age", "number optional"],
  ];
  const row = (key) => {
    const counted = !unreachable.includes(key.owner);
    const rateOf = (measure) => {
      const figures = measure.ofKey(key);
      const text = counted && (figures.total > 0 || measure === measures.reads) ? measure.spellRate(figures.rate) : "–";
      return h(measure === chosen() ? "strong" : "span", {}, text);
    };
    return [
      { "data-id": spell(key) },
      h("div", { class: "row" }, keyButton(key), badges(key, counted)),
      counted && lastMinute(key),
      ...Object.values(measures).map(rateOf),
      counted ? multiple(key) : "–",
      key.hotFor ? duration(key.hotFor) : "–",
    ];
  };
  return [
    matches.length === 0
      ? empty("No match", "None of the listed keys contains that text.")
      : hotFold.show(matches, (shown) => table(columns, shown.map(row))),
    hotCount + heavyCount > limit
      && h("p", { class: "footnote" }, `The page lists the ${limit} hottest keys; `, h("code", {}, "hotkey top --json"), " lists all."),
  ];
}

function inWindow(key, measure) {
  const { total, threshold } = measure.ofKey(key);
  return `${measure.title}: ${measure.spellTotal(total)} of ${measure.spellTotal(threshold)} in ${exactDuration(key.window)}`;
}

/** Gives the count that is furthest over its threshold, as a multiple of that. */
function multiple(key) {
  const times = (measure) => measure.ofKey(key).total / measure.ofKey(key).threshold;
  const [furthest] = Object.values(measures).sort((a, b) => times(b) - times(a));
  return h("span", { title: inWindow(key, furthest) }, `${times(furthest).toFixed(1)}×`);
}

function badges(key, counted) {
  const onlyListed = key.hot ? "" : " That alone makes it neither hot nor cached.";
  return [
    key.pinned && badge("pinned", "cool"),
    key.mode === "MODE_OBSERVE" && badge("observed", "plain", "Its rule's mode is observe, so clients neither cache nor limit it."),
    reached(key, measures.writes) && badge("much written", "writes", `Its writes have reached their threshold.${onlyListed}`),
    reached(key, measures.bytes) && badge(`${bytes(key.size)} value`, "bytes", `Its bytes read have reached their threshold.${onlyListed}`),
    key.refusedRate > 0 && badge(`${rate(key.refusedRate)}/s refused`, "warning", `Its limit admits ${rate(key.admittedRate)} calls a second.`),
    counted && key.hot && key.coolsIn && Number(key.count) < key.threshold && badge(`cools in ${duration(key.coolsIn)}`),
  ];
}

function warmList({ warmKeys }) {
  if (warmKeys.length === 0) return empty("None", "Keys appear here from half of their threshold.");
  const nearness = (key) => key.count / key.threshold;
  const item = (key) =>
    h("li", { "data-id": spell(key), class: "stacked", title: inWindow(key, measures.reads) },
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
