// Reads, writes and bytes: where a key's and an episode's figures are for each, and how they are spelled.

import { bytes, count, rate } from "./format.js";
import { choices } from "./parts.js";
import { amend, currentMeasure } from "./route.js";

export const measures = {
  reads: {
    name: "reads", id: "MEASURE_READS", title: "Reads", tone: "hot", spellRate: rate, spellTotal: count,
    thresholdOf: (rule) => rule.threshold,
    ofKey: (key) => ({ rate: key.rate, total: Number(key.count), threshold: key.threshold }),
    ofEpisode: (episode) => ({ peak: episode.peakRate, total: Number(episode.reads), curve: episode.curve?.reads ?? [] }),
  },
  writes: {
    name: "writes", id: "MEASURE_WRITES", title: "Writes", tone: "writes", spellRate: rate, spellTotal: count,
    thresholdOf: (rule) => rule.writeThreshold ?? rule.threshold,
    ofKey: (key) => ({ rate: key.writeRate, total: Number(key.writes), threshold: key.writeThreshold }),
    ofEpisode: (episode) => ({ peak: episode.peakWriteRate, total: Number(episode.writes), curve: episode.curve?.writes ?? [] }),
  },
  bytes: {
    name: "bytes", id: "MEASURE_BYTES", title: "Bytes", tone: "bytes", spellRate: bytes, spellTotal: bytes,
    thresholdOf: (rule) => rule.bytesThreshold ?? 64 * 2 ** 20,
    ofKey: (key) => ({ rate: key.byteRate, total: Number(key.bytes), threshold: Number(key.bytesThreshold) }),
    ofEpisode: (episode) => ({ peak: episode.peakByteRate, total: Number(episode.bytes), curve: episode.curve?.bytes ?? [] }),
  },
};

/** The measure that lists are ranked by. */
export const chosen = () => measures[currentMeasure()];

/** Whether a key or an episode has reached a measure's threshold. */
export const reached = (subject, measure) => subject.reached.includes(measure.id);

export const measureChoices = () =>
  choices(Object.values(measures).map((measure) => [measure.title, measure === chosen(), () => amend({ by: measure.name })]));
