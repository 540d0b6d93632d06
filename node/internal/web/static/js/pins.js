// The list of pins, and the forms that pin and invalidate.

import { invalidate, pin, rulesAndPins, unpin } from "./actions.js";
import { $, h, onSubmit } from "./dom.js";
import { parseKey, spell } from "./keys.js";
import { Fold, empty, keyButton, showFeed } from "./parts.js";
import { spellPeriod } from "./period.js";

const fold = new Fold(8, drawPins);
let listed = [];

export function resetPins() {
  listed = [];
  $("pin-outcome").replaceChildren();
  $("invalidate-outcome").replaceChildren();
}

/** While the list is in use, a pin that is gone keeps its row, or the next row's Unpin would slide under the pointer. */
function steady(pins) {
  if (pins.length === 0 || !$("pins").matches(":hover, :has(:focus-visible)")) return pins;
  const rows = new Map(listed.map((old) => [spell(old), { ...old, gone: true }]));
  for (const keyPin of pins) rows.set(spell(keyPin), keyPin);
  return [...rows.values()];
}

function item(keyPin) {
  const { gone = false } = keyPin;
  return h("li", { "data-id": spell(keyPin), class: gone ? "row gone" : "row" },
    h("div", { class: "pin" }, keyButton(keyPin), h("span", { class: "muted" }, gone ? "no longer pinned" : spellPeriod(keyPin))),
    h("button", {
      type: "button", class: "quiet", "aria-label": `Unpin ${spell(keyPin)}`, "aria-disabled": gone,
      onclick: () => gone || unpin($("pin-outcome"), keyPin),
    }, "Unpin"));
}

export function drawPins() {
  showFeed($("pins"), rulesAndPins, ({ pins }) => {
    listed = steady(pins);
    return listed.length === 0
      ? empty("No pins", "A pin keeps a key hot whatever its count, so that it is cached before a sale begins.")
      : fold.show(listed, (shown) => h("ul", { class: "list" }, shown.map(item)));
  });
}

onSubmit($("pin"), ({ key, ...period }) => pin($("pin-outcome"), parseKey(key), period));
onSubmit($("invalidate"), ({ kind, target }) => invalidate($("invalidate-outcome"), kind, parseKey(target)));
// A question that is still open was about the old text.
for (const form of ["pin", "invalidate"]) $(form).addEventListener("input", () => $(`${form}-outcome`).replaceChildren());
