// The dialog that says why a key is or is not hot, and acts on it.

import { invalidate, pin, pinOf, rulesAndPins, unpin } from "./actions.js";
import { bar, sparkline } from "./charts.js";
import { $, h, onSubmit } from "./dom.js";
import { Feed } from "./feed.js";
import { count, duration, exactDuration, rate } from "./format.js";
import { rates } from "./hot.js";
import { parseKey, spell } from "./keys.js";
import { badge, describe, failure, showFeed } from "./parts.js";
import { spellPeriod } from "./period.js";
import { currentApp } from "./route.js";

export const explanation = new Feed("Explain");

let shown;

function open(key) {
  shown = key;
  $("key-name").textContent = spell(key);
  $("key-outcome").replaceChildren();
  $("key").showModal();
  $("key").dispatchEvent(new Event("open"));
}

/** The key whose dialog is open, if any. */
export const explainedKey = () => $("key").open && shown;

export const closeExplanation = () => $("key").close();

export function drawExplanation() {
  showFeed($("key-facts"), explanation, facts);
  const keyPin = shown && pinOf(shown, rulesAndPins.data?.pins);
  $("key-pinned").textContent = keyPin ? `It has a pin ${spellPeriod(keyPin)}.` : "";
  $("key-unpin").hidden = !keyPin;
}

function ruleName(rule, builtIn) {
  if (builtIn) return "built-in";
  if (rule.key || rule.keyBytes) return "this exact key";
  return `prefix ${spell({ key: rule.prefix, keyBytes: rule.prefixBytes })}`;
}

function facts({ hot, reason, key, rule, builtIn, partition }) {
  const fact = (name, value) => value && h("div", {}, h("dt", {}, name), h("dd", {}, value));
  const samples = rates.of(spell(key));
  return [
    explanation.error && failure(explanation.error),
    h("p", { class: "verdict" }, hot ? badge("hot", "hot") : badge("not hot"), " ", describe({ message: reason })),
    samples.length > 1 ? sparkline(samples) : bar(key.count / key.threshold, hot ? "hot" : "warning"),
    h("dl", { class: "facts" },
      fact("Reads/s", rate(key.rate)),
      fact("Hot for", key.hotFor && duration(key.hotFor)),
      fact("With no more reads", key.coolsIn && `cools in ${duration(key.coolsIn)}`),
      fact("Rule", ruleName(rule, builtIn)),
      fact("Threshold", `${count(rule.threshold)} in ${exactDuration(rule.window)}`),
      fact("Hold", exactDuration(rule.hold)),
      fact("Mode", rule.mode.replace("MODE_", "").toLowerCase()),
      fact("Limit", rule.limit && `${count(rule.limit.count)} in ${exactDuration(rule.limit.per)}, burst ${count(rule.limit.burst)}`),
      fact("Owner", `${key.owner}, partition ${partition}`)),
  ];
}

onSubmit($("key-actions"), (fields) => pin($("key-outcome"), shown, fields));
$("key-unpin").onclick = () => unpin($("key-outcome"), shown);
$("key-invalidate").onclick = () => invalidate($("key-outcome"), "keys", shown);

onSubmit($("explain"), ({ key }) => open(parseKey(key)));
document.addEventListener("explain", ({ detail }) => open(detail));
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("input, textarea")) return;
  event.preventDefault();
  $("explain").elements.key.select();
});
