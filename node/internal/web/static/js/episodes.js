// Keeps the episodes of a range of time. It reads them once, and then asks only for those that may have changed.

import { call, now, skew } from "./api.js";
import { Feed } from "./feed.js";
import { spell } from "./keys.js";

const batch = 1000;
/** An episode's end may reach the answering node a little after the fact. */
const lateness = 30_000;

let wanted = batch;

/** Its data has the episodes as list. If older is set, that is a page token, and the list is whole only from horizon on. */
export const episodes = new Feed(load, { interval: 2000, reset: () => (wanted = batch) });

export const idOf = (episode) => `${episode.start} ${spell(episode)}`;
export const startOf = (episode) => Date.parse(episode.start);
export const endOf = (episode) => (episode.end ? Date.parse(episode.end) : Math.max(now(), startOf(episode)));

/** Gives the times of a range as it stands at present. */
export const boundsOf = ({ span, since, until }) => (span ? { since: now() - span, until: now() } : { since, until });

/** Gives an episode's curve as samples, each in the middle of its step. */
export function samplesOf(episode, measure) {
  const [start, step] = [Date.parse(episode.curve?.start), 1000 * parseFloat(episode.curve?.step)];
  const { curve } = measure.ofEpisode(episode);
  // The last step of a running episode is not over yet, and would look like a fall.
  const unfinished = !episode.end && curve.length > 2 && curve.at(-1) < curve.at(-2);
  return (unfinished ? curve.slice(0, -1) : curve).map((value, i) => ({ at: start + (i + 0.5) * step, value, step }));
}

export function loadOlder() {
  wanted = episodes.data.list.length + batch;
  episodes.refresh();
}

/** Reads pages until it has enough episodes, or the last. */
async function read(request, enough, pageToken = "") {
  const list = [];
  for (;;) {
    const page = await call("ListEpisodes", { ...request, pageSize: batch, pageToken });
    list.push(...page.episodes);
    pageToken = page.nextPageToken;
    if (!pageToken || list.length >= enough) {
      return { request, list, older: pageToken, horizon: list.at(-1)?.start, unreachable: page.unreachable, notStoring: page.notStoring };
    }
  }
}

async function load({ range, ...filter }, known) {
  const [asked, clock] = [now(), skew];
  const { since } = boundsOf(range);
  const from = (time) => ({ ...filter, since: new Date(time), until: range.until && new Date(range.until) });
  // What was read before the clock was put right is of the wrong range.
  let data = known?.clock === clock ? await update(known, from(Math.max(since, known.asked - lateness))) : undefined;
  data ??= await read(from(since), wanted);
  if (data.older && data.list.length < wanted) {
    const more = await read(data.request, wanted - data.list.length, data.older);
    data = { ...more, horizon: more.horizon ?? data.horizon, list: merge(data.list, more.list) };
  }
  return { ...data, asked, clock, list: data.list.filter((episode) => endOf(episode) >= since) };
}

/** Gives nothing if too much has changed, or if the cluster has lost an episode that was running. */
async function update(known, request) {
  const { list, older, unreachable, notStoring } = await read(request, wanted);
  const changed = new Set(list.map(idOf));
  if (older || known.list.some((episode) => !episode.end && !changed.has(idOf(episode)))) return undefined;
  return { ...known, unreachable, notStoring, list: merge(known.list, list) };
}

const merge = (old, fresh) => [...new Map([...old, ...fresh].map((episode) => [idOf(episode), episode])).values()];
