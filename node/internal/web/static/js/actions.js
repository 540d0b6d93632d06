// Pins and invalidations. Each shows its outcome in the element that it is given.

import { call } from "./api.js";
import { Feed } from "./feed.js";
import { plural } from "./format.js";
import { asList, spell } from "./keys.js";
import { attempt, button, keyText, outcome } from "./parts.js";
import { parsePeriod, spellPeriod } from "./period.js";
import { currentApp } from "./route.js";

const scanTimeout = 35_000; // a prefix may scan Redis for the 30 s that a node gives a call

export const rulesAndPins = new Feed("GetRules");

export const pinOf = (key, pins = []) => pins.find((keyPin) => spell(keyPin) === spell(key));

const change = (method, request) => call(method, request).finally(() => rulesAndPins.refresh());

/** A key has one pin, so this asks before it replaces another. */
export function pin(element, key, fields) {
  const app = currentApp();
  const send = async () => {
    const { pins } = await change("Pin", { app, ...asList(key), ...parsePeriod(fields) });
    return outcome("good", ["Pinned ", keyText(key), ` ${spellPeriod(pins[0])}.`]);
  };
  return attempt(element, async () => {
    parsePeriod(fields); // a mistake comes before any question
    const old = pinOf(key, (await call("GetRules", { app })).pins);
    if (!old) return send();
    return outcome("warning", [keyText(key), ` already has a pin ${spellPeriod(old)}, and can have only one.`],
      button("Replace that pin", () => attempt(element, send)));
  });
}

export function unpin(element, key) {
  return attempt(element, async () => {
    const { removed } = await change("Unpin", { app: currentApp(), ...asList(key) });
    return removed > 0 ? outcome("good", ["Unpinned ", keyText(key), "."]) : outcome("plain", [keyText(key), " had no pin."]);
  });
}

/** kind is "keys" or "prefixes". */
export function invalidate(element, kind, target) {
  if (kind === "keys" || target.key !== "") return sendInvalidation(element, kind, target);
  element.replaceChildren(outcome("warning", "The empty prefix drops everything that this app's clients have cached.",
    button("Invalidate everything", () => sendInvalidation(element, kind, target))));
}

function sendInvalidation(element, kind, target) {
  return attempt(element, async () => {
    const { holders } = await call("Invalidate", { app: currentApp(), ...asList(target, kind) }, scanTimeout);
    const done = [kind === "keys" ? "Invalidated the one key " : "Invalidated the keys that begin with ", keyText(target), ". ",
      holders > 0 ? `${plural(holders, "client")} held ${kind === "keys" ? "it" : "some"}. ` : `No client held ${kind === "keys" ? "it" : "any"}. `];
    const meant = likelyPrefix(kind, target);
    if (!meant) return outcome("good", done);
    return outcome("warning", [done, target.key.includes("*") ? "The * was taken literally, not as a pattern." : "It was taken literally, not as a prefix."],
      button(["Invalidate the prefix ", keyText(meant)], () => invalidate(element, "prefixes", meant)));
  });
}

/** Guesses what was meant by a pattern, or by a key that ends as prefixes do. */
function likelyPrefix(kind, { key = "" }) {
  if (key.includes("*")) return { key: key.slice(0, key.indexOf("*")) };
  return kind === "keys" && /[:/]$/.test(key) && { key };
}
