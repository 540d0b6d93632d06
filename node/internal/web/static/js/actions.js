// Pins and invalidations. Each shows its outcome in the element that it is given.

import { call } from "./api.js";
import { h } from "./dom.js";
import { time } from "./format.js";
import { asList } from "./keys.js";
import { attempt, button, outcome } from "./parts.js";
import { currentApp } from "./route.js";

const scanTimeout = 35_000; // a prefix may scan Redis for the 30 s that a node gives a call

const pinDurations = { "600s": "10 minutes", "3600s": "1 hour", "86400s": "1 day", "": "until unpinned" };

export const durationOptions = () =>
  Object.entries(pinDurations).map(([value, label]) => h("option", { value, selected: value === "3600s" }, label));

export function pinPeriod({ start, end }) {
  const from = new Date(start) > Date.now() + 5000 ? `from ${time(start)} ` : ""; // a node's clock may be a little ahead
  return `${from}until ${end ? time(end) : "unpinned"}`;
}

export function pin(element, key, { start, duration }) {
  return attempt(element, async () => {
    const { pins } = await call("Pin", { app: currentApp(), ...asList(key), start: start ? new Date(start) : undefined, duration: duration || undefined });
    return outcome("good", `Pinned ${pinPeriod(pins[0])}.`);
  });
}

export function unpin(element, key) {
  return attempt(element, async () => {
    const { removed } = await call("Unpin", { app: currentApp(), ...asList(key) });
    return outcome("good", removed > 0 ? "Unpinned." : "It had no pin.");
  });
}

/** targets has the keys or prefixes of an Invalidate request. */
export function invalidate(element, targets) {
  return attempt(element, async () => {
    await call("Invalidate", { app: currentApp(), ...targets }, scanTimeout);
    return outcome("good", "Invalidated on every client.");
  });
}
