// The rules editor. Nothing is applied before its difference has been shown, and
// then only to the version that the difference was taken from.

import { call } from "./api.js";
import { $, h, onSubmit, render } from "./dom.js";
import { plural } from "./format.js";
import { attempt, button, describe, failure, outcome } from "./parts.js";

const text = $("rules-text");
const result = $("rules-outcome");

/**
 * Each app's draft, so that edits outlive a look at another app. Besides its text it has the
 * version and the saved text that it began from, what was in force when it was last loaded,
 * and the text of an Apply whose outcome is in doubt.
 */
const drafts = new Map();
let draft;

const edited = ({ text, saved }) => text !== saved;
const withoutVersion = (text) => text.replace(/^version:.*\n/m, "");

/** Shows an app's rules. With no edits they follow those in force, also to a cluster that has started afresh. */
export function showRules(app, inForce) {
  if (!drafts.has(app)) drafts.set(app, { app, text: "", saved: "" });
  if (draft !== drafts.get(app)) {
    draft = drafts.get(app);
    result.replaceChildren();
    draw();
  }
  const current = inForce && JSON.stringify([inForce.version, inForce.rules]);
  if (current && current !== draft.loaded && !edited(draft)) load(draft, current);
}

async function load(target, loaded) {
  const before = target.text;
  try {
    const { text, version } = await call("GetRulesFile", { app: target.app });
    if (target.text === before) Object.assign(target, { text, saved: text, version, loaded });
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
    return outcome("warning", "The rules in force have changed since you began, so nothing was applied. Your text is still here.",
      button("Compare with the latest", () => review({ latest: true })));
  }
  const message = error.message.replace(/^rules: /, "");
  const line = /^line (\d+):/.exec(message)?.[1];
  if (line) pointAt(Number(line));
  return outcome("bad", describe({ message }));
}

/** With latest, the text is compared with the rules in force, whichever version it came from. */
function review({ latest }) {
  if (latest) draft.text = withoutVersion(draft.text);
  const target = draft;
  draw();
  attempt(result, async () => {
    await settle(target);
    const request = { app: target.app, text: target.text, version: latest ? undefined : target.version };
    return call("ApplyRulesFile", { ...request, dryRun: true }).then(({ version, changes }) => {
      if (changes.length === 0) return outcome("plain", "These are the rules in force: there is nothing to apply.");
      return h("div", { class: "difference" },
        changes.map(change),
        button(`Apply ${plural(changes.length, "change")}`, () => apply(target, { ...request, version }), "primary"));
    }, refusal);
  });
}

function apply(target, request) {
  const applied = () => outcome("good", `Applied as version ${target.version}.`);
  attempt(result, async () => {
    try {
      await adopt(target, request.text, (await call("ApplyRulesFile", request)).version);
      return applied();
    } catch (error) {
      // Aborted is among these because a browser that loses a reply may send the request again.
      if (!["Offline", "Unavailable", "DeadlineExceeded", "Aborted"].includes(error.code)) return refusal(error);
      target.inDoubt = request.text;
      if (await settle(target).catch(() => false)) return applied();
      if (error.code === "Aborted") return refusal(error);
      return outcome("warning", `${describe(error)} Your rules may or may not have been applied. Review them again to find out.`);
    }
  });
}

/** Reports whether an Apply that was in doubt is in force. If so, the draft goes on from it. */
async function settle(target) {
  const { app, inDoubt } = target;
  if (!inDoubt) return false;
  const { version, changes } = await call("ApplyRulesFile", { app, text: withoutVersion(inDoubt), dryRun: true });
  if (changes.length === 0) await adopt(target, inDoubt, version);
  return changes.length === 0;
}

async function adopt(target, saved, version) {
  Object.assign(target, { saved, version, inDoubt: undefined });
  if (edited(target)) draw();
  else await load(target);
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
