// The figures at the top of the overview, with the last minutes of each.

import { sparkline } from "./charts.js";
import { clients } from "./clients.js";
import { $, h, render } from "./dom.js";
import { Feed } from "./feed.js";
import { count, percent, plural, rate } from "./format.js";
import { hotKeys } from "./hot.js";
import { members } from "./nodes.js";

const [shortestChart, longestChart] = [60_000, 900_000];
const mostPoints = 60;

export const totals = new Feed("ListTotals", { interval: 2000 });

function tile(title, value, note, chart) {
  return h("div", { class: "card tile" },
    h("dt", {}, title),
    h("dd", {}, h("div", {}, h("strong", {}, value || "–"), h("span", { class: "muted" }, note)), chart));
}

/** A step in which valueOf is not a number stays blank. */
function chart(valueOf, tone) {
  const step = 1000 * parseFloat(totals.data?.step);
  const all = (totals.data?.totals ?? []).map((at) => ({ at: Date.parse(at.time), value: valueOf(at) }));
  const until = all.at(-1)?.at;
  const since = until - Math.max(shortestChart, Math.min(longestChart, until - all[0]?.at));
  return sparkline(thin(all.filter(({ value }) => !Number.isNaN(value)), step * Math.ceil(all.length / mostPoints)), tone, { since, until });
}

/** Gives the mean of each step, since a small chart cannot show every sample. */
function thin(samples, step) {
  const groups = [...Map.groupBy(samples, ({ at }) => Math.floor(at / step)).values()];
  return groups.map((group) => ({ at: group.at(-1).at, value: group.reduce((sum, { value }) => sum + value, 0) / group.length, step }));
}

const hitRatio = ({ hitRate, missRate }) => hitRate / (hitRate + missRate);

function hotTile() {
  const { hotCount, heavyCount, warmKeys } = hotKeys.data ?? {};
  const note = heavyCount > 0 ? `and ${count(heavyCount)} heavy` : warmKeys && `${count(warmKeys.length)} almost hot`;
  return tile("Hot keys", hotKeys.data && count(hotCount), note, chart((at) => at.hotKeys, "hot"));
}

function trafficTiles() {
  const last = totals.data?.totals.at(-1);
  const hot = last?.readRate > 0 && `${percent(Math.min(1, last.hotReadRate / last.readRate), 0)} to hot keys`;
  const cached = last?.hitRate + last?.missRate > 0;
  return [
    tile("Reads a second", last && rate(last.readRate), last?.refusedRate > 0 ? `${rate(last.refusedRate)} refused` : hot || "of all keys", chart((at) => at.readRate, "hot")),
    tile("Writes a second", last && rate(last.writeRate), "of all keys", chart((at) => at.writeRate, "writes")),
    tile("Local hit ratio", cached && percent(hitRatio(last)), cached ? "of all caches" : "no recent reads", chart(hitRatio, "good")),
  ];
}

function fleetTile() {
  const linked = clients.data?.clients;
  const { members: live, missing } = members.data ?? {};
  const nodes = live && (missing.length > 0 ? `on ${live.length} of ${live.length + missing.length} nodes` : `on ${plural(live.length, "node")}`);
  return tile("Clients", linked && count(linked.length), nodes);
}

export function drawTiles() {
  render($("tiles"), hotTile(), trafficTiles(), fleetTile());
}
