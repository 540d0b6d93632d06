// The app's SDK clients. They report totals, so recent figures are differences between answers.

import { LastMinute, bar } from "./charts.js";
import { $, h } from "./dom.js";
import { Feed } from "./feed.js";
import { count, duration, percent, rate } from "./format.js";
import { spell } from "./keys.js";
import { Fold, badge, empty, showFeed, table } from "./parts.js";

const recentSpan = 10_000;

export const clients = new Feed("ListClients", { record });

const columns = [
  ["Client", "name"], ["Last 10 s", "chart"], ["Hit ratio", "number"],
  ["Reads/s", "number optional"], ["Holds here", "number optional"], ["Linked for", "number optional"], ["Address", "place optional"],
];

const totals = new LastMinute();
const fold = new Fold(6, drawClients);

const idOf = (client) => `${client.address} ${client.name}`;
const totalsOf = ({ hits, misses }) => ({ hits: Number(hits), reads: Number(hits) + Number(misses) });

function record(data) {
  // A link shows zeros until its first ping, and the step from there to the client's totals is no traffic.
  const reporting = data.clients.filter((client) => totalsOf(client).reads > 0);
  totals.record(reporting.map((client) => [idOf(client), totalsOf(client)]));
}

/** Gives a client's hits and reads a second, over the last few seconds. */
function recent(client) {
  const samples = totals.of(idOf(client));
  const last = samples.at(-1);
  const first = samples.find(({ at }) => last.at - at <= recentSpan);
  if (first === last) return { hits: 0, reads: 0 };
  const perSecond = (name) => (1000 * (last.value[name] - first.value[name])) / (last.at - first.at);
  return { hits: perSecond("hits"), reads: perSecond("reads") };
}

function slowBadge(client) {
  const lease = `${count(1000 * parseFloat(client.shortLease))} ms`;
  return badge("slow", "warning", `It keeps answering late, so writers wait no longer than ${lease} for it.`);
}

function row(client) {
  const { hits, reads } = recent(client);
  return [
    { "data-id": idOf(client) },
    h("div", { class: "row" },
      h("span", { class: "cut", title: client.address }, spell({ key: client.name })),
      !client.leased && badge("no lease", "warning", "It cannot reach some keys' owner, or two nodes, and keeps those values for at most 4 s."),
      client.shortLease && slowBadge(client)),
    bar(reads > 0 ? hits / reads : 0, "good"),
    h("strong", { title: `${count(client.hits)} hits and ${count(client.misses)} misses since it started` }, reads > 0 ? percent(hits / reads) : "–"),
    rate(reads),
    h("span", { title: "How many of this node's keys it holds" }, count(client.holds)),
    duration(client.linkedFor),
    client.address,
  ];
}

// The list is folded, and those that need a look should not be behind the fold.
const troubled = (client) => Boolean(client.shortLease) || !client.leased;
const troubledFirst = (a, b) => troubled(b) - troubled(a);

export function drawClients() {
  showFeed($("clients"), clients, (data) =>
    data.clients.length === 0
      ? empty("No clients", "Services that use the Go SDK appear here as soon as they start.")
      : fold.show(data.clients.toSorted(troubledFirst), (shown) => table(columns, shown.map(row))));
}
