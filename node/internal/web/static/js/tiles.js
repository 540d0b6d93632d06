// The figures at the top of the overview.

import { sparkline } from "./charts.js";
import { clients, fleetTotals } from "./clients.js";
import { $, h, render } from "./dom.js";
import { count, percent, plural, rate } from "./format.js";
import { hotKeys, hotTotals, limit } from "./hot.js";
import { members } from "./nodes.js";

function tile(title, value, note, chart) {
  return h("div", { class: "card tile" },
    h("dt", {}, title),
    h("dd", {}, h("div", {}, h("strong", {}, value || "–"), h("span", { class: "muted" }, note)), chart));
}

const latest = (history, id) => history.of(id).at(-1)?.value;

function hotTiles() {
  const hot = hotKeys.data;
  const size = (keys) => count(keys.length) + (keys.length === limit ? "+" : "");
  const partial = hot?.keys.length === limit || hot?.unreachable.length > 0;
  return [
    tile("Hot keys", hot && size(hot.keys), hot && `${size(hot.warmKeys)} almost hot`, sparkline(hotTotals.of("keys"))),
    tile("Hot reads", hot && rate(latest(hotTotals, "rate")), partial ? "a second, or more" : "a second", sparkline(hotTotals.of("rate"))),
  ];
}

function ratioTile() {
  const reads = latest(fleetTotals, "rate");
  return tile("Local hit ratio", reads && percent(latest(fleetTotals, "ratio")),
    reads ? `of ${rate(reads)} reads/s` : "no recent reads", sparkline(fleetTotals.of("ratio"), "good"));
}

function fleetTile() {
  const linked = clients.data?.clients;
  const { members: live, missing } = members.data ?? {};
  const nodes = live && (missing.length > 0 ? `on ${live.length} of ${live.length + missing.length} nodes` : `on ${plural(live.length, "node")}`);
  return tile("Clients", linked && count(linked.length), nodes);
}

export function drawTiles() {
  render($("tiles"), hotTiles(), ratioTile(), fleetTile());
}
