// The rules editor. Nothing is applied before its difference has been shown, and
// then only to the version that the difference was taken from.

import { call } from "./api.js";
import { $, h, onSubmit, render } from "./dom.js";
import { plural } from "./format.js";
import { attempt, button, describe, failure, outcome } from "./parts.js";

const text = $("rules-text");
const result = $("rules-outcome");

/** Each app's {app, text, version, saved}, so that edits outlive a look at another app. */
const drafts = new Map();
let draft;

const edited = ({ text, saved }) => text !== saved;

/** Shows an app's rules, and loads them again if newest is a later version and nothing is edited. */
export function showRules(app, newest) {
  if (!drafts.has(app)) drafts.set(app, { app, text: "", saved: "" });
  if (draft !== drafts.get(app)) {
    draft = drafts.get(app);
    result.replaceChildren();
    draw();
  }
  if (newest && Number(newest) > Number(draft.version ?? -1) && !edited(draft)) load(draft);
}

async function load(target) {
  const before = target.text;
  try {
    const { text, version } = await call("GetRulesFile", { app: target.app });
    if (target.text === before) Object.assign(target, { text, saved: text, version });
  } catch (error) {
    if (target === draft) render(result, failure(error));
  }
  draw();
}

function draw(faultyLine) {
  if (text.value !== draft.text) text.value = draft.text;
  text.disabled = $("rules-review").disabled = !draft.version;
  text.ariaInvalid = Boolean(faultyLine);
  $("rules-discard").disabled = !edited(draft);
  $("rules-version").textContent = draft.version ? `version ${draft.version}${edited(draft) ? ", edited" : ""}` : "";
  const numbers = draft.text.split("\n").map((_, i) => `${i + 1}\n`);
  const at = faultyLine ? faultyLine - 1 : numbers.length;
  $("rules-lines").replaceChildren(numbers.slice(0, at).join(""), h("mark", {}, numbers[at]), numbers.slice(at + 1).join(""));
  $("rules-lines").scrollTop = text.scrollTop;
}

function pointAt(line) {
  const lines = draft.text.split("\n");
  const start = lines.slice(0, line - 1).reduce((length, earlier) => length + earlier.length + 1, 0);
  text.focus();
  text.setSelectionRange(start, start + (lines[line - 1]?.length ?? 0));
  text.scrollTop = (line - 4) * parseFloat(getComputedStyle(text).lineHeight);
  draw(line);
}

function refusal(error) {
  if (error.code === "Aborted") {
    return outcome("warning", "Someone else has changed these rules since you began, so nothing was applied. Your text is still here.",
      button("Compare with the latest", () => review({ latest: true })));
  }
  const message = error.message.replace(/^rules: /, "");
  const line = /^line (\d+):/.exec(message)?.[1];
  if (line) pointAt(Number(line));
  return outcome("bad", describe({ message }));
}

/** With latest, the text is compared with the rules in force, whichever version it came from. */
function review({ latest }) {
  if (latest) draft.text = draft.text.replace(/^version:.*\n/m, "");
  const target = draft;
  const request = { app: draft.app, text: draft.text, version: latest ? undefined : draft.version };
  draw();
  attempt(result, () => call("ApplyRulesFile", { ...request, dryRun: true }).then(({ version, changes }) => {
    if (changes.length === 0) return outcome("plain", "These are the rules in force: there is nothing to apply.");
    return h("div", { class: "difference" },
      changes.map(change),
      button(`Apply ${plural(changes.length, "change")}`, () => apply(target, { ...request, version }), "primary"));
  }, refusal));
}

function apply(target, request) {
  attempt(result, () => call("ApplyRulesFile", request).then(async ({ version }) => {
    Object.assign(target, { saved: request.text, version });
    if (!edited(target)) await load(target);
    return outcome("good", `Applied as version ${version}.`);
  }, refusal));
}

/** Shows one rule, with each field's old line before its new one. */
function change({ before, after }) {
  const byField = (rule) => new Map(rule.split("\n").filter(Boolean).map((line) => [line.split(":")[0], line]));
  const [old, now] = [byField(before), byField(after)];
  const lines = [...new Set([...old.keys(), ...now.keys()])].map((field) =>
    old.get(field) === now.get(field)
      ? h("span", {}, ` ${now.get(field)}`)
      : [old.has(field) && h("del", {}, `−${old.get(field)}`), now.has(field) && h("ins", {}, `+${now.get(field)}`)]);
  return h("pre", {}, lines);
}

onSubmit($("rules"), () => review({ latest: false }));
$("rules-discard").onclick = () => {
  draft.text = draft.saved;
  result.replaceChildren();
  load(draft);
};
text.addEventListener("input", () => {
  draft.text = text.value;
  result.replaceChildren();
  draw();
});
text.addEventListener("scroll", () => ($("rules-lines").scrollTop = text.scrollTop));
text.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) $("rules").requestSubmit();
});
addEventListener("beforeunload", (event) => {
  if ([...drafts.values()].some(edited)) event.preventDefault();
});
