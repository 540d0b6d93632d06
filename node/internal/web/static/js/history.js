// The history page: a range of time, its episodes, and one of them in full.

import { now } from "./api.js";
import { sparkline } from "./charts.js";
import { $, h, render } from "./dom.js";
import { busiestClient, episodeBadges, episodeDetails, lengthOf, measureOf } from "./episode.js";
import { boundsOf, endOf, episodes, idOf, loadOlder, samplesOf, startOf } from "./episodes.js";
import { count, exactTime, list as listOf, plural } from "./format.js";
import { parseKey, quoted } from "./keys.js";
import { chosen, measureChoices } from "./measures.js";
import { button, choices, empty, keyButton, notice, showFeed, table } from "./parts.js";
import { amend, currentApp, currentRange, showBetween, showLast, spans } from "./route.js";
import { drawTimeline } from "./timeline.js";

const pageSize = 15;
const typingPause = 200;

const orders = {
  start: startOf,
  length: (episode) => endOf(episode) - startOf(episode),
  peak: (episode) => chosen().ofEpisode(episode).peak,
  total: (episode) => chosen().ofEpisode(episode).total,
};

const search = $("history-search");
let order = "peak";
let page = 0;
/** The id of the episode that was picked. Until one is, the first row is shown. */
let picked;
let typing;

/** The request for the episodes of the page's range and search. Text in quotes is one exact key. */
export function historyQuery() {
  const text = search.value.trim();
  const key = parseKey(text);
  return { app: currentApp(), range: currentRange(), ...(key.key === text ? { contains: text } : key) };
}

/** Opens the history at an episode, in a range that has it. With ofKey, only its key's episodes are listed. */
export function openEpisode(episode, { ofKey = false } = {}) {
  picked = idOf(episode);
  const last = Object.keys(spans).find((name) => name !== "15m" && spans[name] > now() - startOf(episode)) ?? "7d";
  setSearch(ofKey ? quoted(episode) : "");
  amend({ page: "history", by: measureOf(episode).name, last, since: undefined, until: undefined });
}

function setSearch(text) {
  search.value = text;
  search.dispatchEvent(new Event("query"));
}

const ranked = (list) => list.toSorted((a, b) => orders[order](b) - orders[order](a) || startOf(b) - startOf(a));

function pick(episode) {
  picked = idOf(episode);
  page = Math.floor(ranked(episodes.data.list).map(idOf).indexOf(picked) / pageSize);
  drawHistory();
}

export function drawHistory() {
  const list = ranked(episodes.data?.list ?? []);
  const selected = list.find((episode) => idOf(episode) === picked) ?? list[0];
  const { older, horizon, notStoring = [], unreachable = [] } = episodes.data ?? {};
  render($("history-by"), measureChoices());
  drawRange();
  drawTimeline({
    list, bounds: boundsOf(currentRange()), measure: chosen(), horizon: older && Date.parse(horizon), selected: selected && idOf(selected), select: pick,
  });
  showFeed($("episodes"), episodes, () => (list.length > 0 ? episodeTable(list, selected) : nothing()));
  $("episode").hidden = !selected;
  if (selected) drawEpisode(selected);
  render($("history-notices"),
    notStoring.length > 0 && notice("warning", "Not every node stores history.", `${notStoring.join("; ")}. Where none does, only running episodes are listed.`),
    unreachable.length > 1 && notice("warning", `No answer from ${listOf(unreachable)}.`, "Some episodes may be missing."));
}

function drawRange() {
  const range = currentRange();
  const { since, until } = boundsOf(range);
  const move = (label, text, by, disabled) =>
    h("button", { type: "button", class: "quiet", "aria-label": label, title: label, "aria-disabled": disabled, onclick: () => disabled || showBetween(since + by, until + by) }, text);
  render($("history-range"),
    move("Earlier", "‹", since - until, false),
    choices(Object.entries(spans).map(([last, span]) => [last, span === range.span, () => showLast(last)])),
    move("Later", "›", until - since, until >= now() - 1000));
  $("history-period").textContent = `The busiest key's ${chosen().name} a second, from ${exactTime(since)} to ${range.span ? "now" : exactTime(until)}`;
}

function nothing() {
  return [
    search.value.trim()
      ? empty("No match", "No key with that text had an episode in this time. Capitals matter, and there are no patterns.")
      : empty("No episodes", "No key reached a threshold in this time."),
    currentRange().span !== spans["7d"] && button("Look through the last 7 days", () => showLast("7d"), "more"),
  ];
}

function sortable(title, name, style) {
  const sort = () => {
    [order, page] = [name, 0];
    drawHistory();
  };
  return [button(title, sort, "sort"), style, { "aria-sort": order === name && "descending" }];
}

function episodeTable(list, selected) {
  const measure = chosen();
  const columns = [
    ["Key", "name"], ["Curve", "chart spare"], sortable("Started", "start", "when"), sortable("Lasted", "length", "number optional"),
    sortable("Peak/s", "peak", "number"), sortable(measure.title, "total", "number optional"), ["Busiest client", "client optional"],
  ];
  const row = (episode) => {
    const { peak, total } = measure.ofEpisode(episode);
    const show = () => {
      pick(episode);
      $("episode").scrollIntoView({ block: "nearest" });
    };
    return [
      { "data-id": idOf(episode), "aria-current": episode === selected, onclick: show },
      h("div", { class: "row" }, keyButton(episode, null), episodeBadges(episode)),
      sparkline(samplesOf(episode, measure), measure.tone),
      h("time", { datetime: episode.start }, exactTime(episode.start)),
      lengthOf(episode),
      h("strong", {}, measure.spellRate(peak)),
      measure.spellTotal(total),
      busiestClient(episode),
    ];
  };
  page = Math.max(0, Math.min(page, Math.ceil(list.length / pageSize) - 1));
  return [table(columns, list.slice(page * pageSize, (page + 1) * pageSize).map(row)), pager(list.length)];
}

function pager(total) {
  const { older, horizon } = episodes.data;
  const turn = (label, to) => {
    const disabled = to < 0 || to * pageSize >= total;
    const onclick = () => {
      if (!disabled) page = to;
      drawHistory();
    };
    return h("button", { type: "button", class: "quiet", "aria-disabled": disabled, onclick }, label);
  };
  const paged = total > pageSize;
  return [
    h("div", { class: "footnote pager" },
      h("span", {}, paged && `${count(page * pageSize + 1)} to ${count(Math.min(total, (page + 1) * pageSize))} of `, plural(total, "episode")),
      paged && [turn("Previous", page - 1), turn("Next", page + 1)]),
    older && button(`These reach back to ${exactTime(horizon)}. Load older episodes`, loadOlder, "more"),
  ];
}

function drawEpisode(episode) {
  const zoom = () => {
    const margin = Math.max(30_000, endOf(episode) - startOf(episode));
    picked = idOf(episode);
    setSearch("");
    showBetween(startOf(episode) - margin, endOf(episode) + margin);
  };
  const narrow = () => {
    picked = idOf(episode);
    setSearch(quoted(episode));
  };
  render($("episode"),
    h("header", {}, h("h2", {}, keyButton(episode))),
    h("div", { class: "body" },
      episodeDetails(episode),
      h("div", { class: "fields" }, button("What else was hot", zoom), button("Only this key", narrow))));
}

search.addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(() => search.dispatchEvent(new Event("query")), typingPause);
});
for (const [target, type] of [[search, "query"], [window, "hashchange"]]) target.addEventListener(type, () => (page = 0));

$("episodes").addEventListener("keydown", (event) => {
  const [step, row] = [{ ArrowDown: 1, ArrowUp: -1 }[event.key], event.target.closest("tbody tr")];
  if (!step || !row) return;
  event.preventDefault();
  const list = ranked(episodes.data.list);
  const next = list[list.map(idOf).indexOf(row.dataset.id) + step];
  if (!next) return;
  pick(next);
  $("episodes").querySelector("[aria-current] button").focus();
});
