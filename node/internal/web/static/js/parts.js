// Pieces that several panels use.

import { h, render } from "./dom.js";
import { abridge, ends, spell } from "./keys.js";

export const badge = (text, tone = "plain", title) => h("span", { class: `badge ${tone}`, title }, text);

export const empty = (title, hint) => h("p", { class: "empty" }, h("strong", {}, title), hint);

export const notice = (tone, title, ...text) => h("p", { class: `notice ${tone}` }, h("strong", {}, title), " ", text);

export const button = (label, onclick, style) => h("button", { type: "button", class: style, onclick }, label);

/** Buttons of which one is pressed. An option is [label, pressed, onclick]. */
export const choices = (options) =>
  h("div", { class: "choices" }, options.map(([label, pressed, onclick]) => h("button", { type: "button", "aria-pressed": String(pressed), onclick }, label)));

/** A column is [title, class, attributes]. A row is [attributes, ...cells]. */
export function table(columns, rows) {
  return h("table", {},
    h("thead", {}, h("tr", {}, columns.map(([title, style, attributes]) => h("th", { class: style, scope: "col", ...attributes }, title)))),
    h("tbody", {}, rows.map(([attributes, ...cells]) => h("tr", attributes, cells.map((cell, i) => h("td", { class: columns[i][1] }, cell))))));
}

/** A fact is [name, value]. One with no value is left out. */
export const facts = (...all) =>
  h("dl", { class: "facts" }, all.map(([name, value]) => value && h("div", { "data-id": name }, h("dt", {}, name), h("dd", {}, value))));

export function ruleName({ key, keyBytes, prefix, prefixBytes }) {
  if (key || keyBytes) return "this exact key";
  return prefix || prefixBytes ? `prefix ${spell({ key: prefix, keyBytes: prefixBytes })}` : "for all other keys";
}

const explain = (key) => document.dispatchEvent(new CustomEvent("explain", { detail: key }));

/** A key that can be pressed. By default it then asks to be explained. */
export function keyButton({ key, keyBytes }, onclick = () => explain({ key, keyBytes })) {
  const spelling = spell({ key, keyBytes });
  const [start, end] = ends(spelling);
  return h("button", { type: "button", class: "key", title: spelling.slice(0, 500), onclick }, h("span", {}, start), end && h("span", {}, end));
}

/** A key within a sentence. */
export const keyText = (key) => h("code", { class: "key" }, abridge(spell(key)));

/** Turns the node's message into a sentence. */
export const describe = ({ message }) => message.charAt(0).toUpperCase() + message.slice(1).replace(/\.?\s*$/, ".");

/** Shows what view makes of a feed's answer, or else why there is none. */
export function showFeed(element, { data, error }, view) {
  if (data) render(element, view(data));
  else render(element, error ? empty("Not available", describe(error)) : h("p", { class: "empty" }, "Loading…"));
}

export const outcome = (tone, text, ...buttons) =>
  h("div", { class: `outcome ${tone}` }, h("p", {}, text), buttons.length > 0 && h("div", { class: "fields" }, buttons));

export const failure = (error) => outcome("bad", describe(error));

/**
 * Runs an action, and shows in element what it returns or throws, unless the
 * element has been given something else to show by then.
 */
export async function attempt(element, action) {
  const waiting = outcome("plain", "Working…");
  element.replaceChildren(waiting);
  waiting.replaceWith(await action().catch(failure));
}

/** Shows the start of a long list, with a button for the rest. */
export class Fold {
  #size;
  #redraw;
  #open = false;

  constructor(size, redraw) {
    this.#size = size;
    this.#redraw = redraw;
  }

  show(items, view) {
    const toggle = () => {
      this.#open = !this.#open;
      this.#redraw();
    };
    return [
      view(this.#open ? items : items.slice(0, this.#size)),
      items.length > this.#size && button(this.#open ? "Show fewer" : `Show ${items.length - this.#size} more`, toggle, "more"),
    ];
  }
}
