// The list of pins, and the forms that pin and invalidate.

import { durationOptions, invalidate, pin, pinPeriod, unpin } from "./actions.js";
import { $, h, onSubmit } from "./dom.js";
import { Feed } from "./feed.js";
import { spell } from "./keys.js";
import { Fold, button, empty, keyButton, outcome, showFeed } from "./parts.js";

export const rulesAndPins = new Feed("GetRules", { reset: clearOutcomes });

const fold = new Fold(8, drawPins);
const refresh = () => rulesAndPins.refresh();

function clearOutcomes() {
  $("pin-outcome").replaceChildren();
  $("invalidate-outcome").replaceChildren();
}

function item(keyPin) {
  return h("li", { "data-id": spell(keyPin), class: "row" },
    h("div", { class: "pin" }, keyButton(keyPin), h("span", { class: "muted" }, pinPeriod(keyPin))),
    button("Unpin", () => unpin($("pin-outcome"), keyPin).then(refresh), "quiet"));
}

export function drawPins() {
  showFeed($("pins"), rulesAndPins, ({ pins }) =>
    pins.length === 0
      ? empty("No pins", "A pin keeps a key hot whatever its count, so that it is cached before a sale begins.")
      : fold.show(pins, (shown) => h("ul", { class: "list" }, shown.map(item))));
}

$("pin").elements.duration.append(...durationOptions());
onSubmit($("pin"), ({ key, ...period }) => pin($("pin-outcome"), { key }, period).then(refresh));

// A question that is still open was about the old text.
$("invalidate").addEventListener("input", () => $("invalidate-outcome").replaceChildren());
onSubmit($("invalidate"), ({ kind, target }) => {
  const element = $("invalidate-outcome");
  const send = () => invalidate(element, { [kind]: [target] });
  if (kind === "keys" || target !== "") return send();
  element.replaceChildren(outcome("warning", "The empty prefix drops everything that this app's clients have cached.", button("Invalidate everything", send)));
});
