// Decides which view is shown, and which feeds run for it.

import { rulesAndPins } from "./actions.js";
import { silence, token } from "./api.js";
import { clients, drawClients } from "./clients.js";
import { $, h, onSubmit, render } from "./dom.js";
import { episodes } from "./episodes.js";
import { closeExplanation, drawExplanation, explainedKey, explanation, keyEpisodes } from "./explain.js";
import { Feed, updates } from "./feed.js";
import { drawHistory, historyQuery } from "./history.js";
import { drawEvents, drawHotKeys, events, hotKeys, limit } from "./hot.js";
import { chosen } from "./measures.js";
import { blockedNotice, drawNodes, members, missingNotice } from "./nodes.js";
import { describe, notice } from "./parts.js";
import { drawPeaks } from "./peaks.js";
import { drawPins, resetPins } from "./pins.js";
import { currentApp, currentPage, linkTo, pages, spans } from "./route.js";
import { showRules } from "./rules.js";
import { drawTiles, totals } from "./tiles.js";

/** A node answers some call every second, so one that is silent for this long is frozen or cut off. */
const longestSilence = 2500;

const apps = new Feed("ListApps");

const panels = new Map([
  [hotKeys, [drawHotKeys, drawTiles]],
  [totals, [drawTiles]],
  [episodes, [drawEpisodes]],
  [events, [drawEvents]],
  [clients, [drawClients, drawTiles]],
  [members, [drawNodes, drawTiles]],
  [rulesAndPins, [drawPins, drawRules, drawExplanation]],
  [explanation, [drawExplanation]],
  [keyEpisodes, [drawExplanation]],
]);

let needsToken = false;

function currentView() {
  if (needsToken) return "sign-in";
  if (currentApp()) return currentPage();
  return apps.data || apps.error ? "choose" : "loading";
}

function drawEpisodes() {
  if (currentView() === "history") return drawHistory();
  drawPeaks();
  drawHotKeys();
}

function drawRules() {
  if (currentView() === "rules") showRules(currentApp(), rulesAndPins.data);
}

/** Points the feeds at what is shown, and draws everything. */
function follow() {
  const app = !needsToken && currentApp();
  const [key, overview] = [explainedKey(), app && currentPage() === "overview"];
  apps.follow(!needsToken && {});
  members.follow(!needsToken && {});
  hotKeys.follow(overview && { app, limit, by: chosen().id });
  for (const feed of [totals, events]) feed.follow(overview && { app });
  clients.follow(app && { app }); // on every page: it waits for no other node, so it shows whether this one answers
  episodes.follow(overview ? { app, range: { span: spans["1h"] }, contains: "" } : app && currentPage() === "history" && historyQuery());
  rulesAndPins.follow(app && (key || currentPage() === "rules") && { app });
  explanation.follow(app && key && { app, ...key });
  keyEpisodes.follow(app && key && { app, ...key, pageSize: 3 });
  drawFrame();
  for (const draw of new Set([...panels.values()].flat())) draw();
}

function navigate() {
  closeExplanation();
  resetPins();
  follow();
  if (["sign-in", "choose"].includes(currentView())) $(currentView()).elements[0].focus();
}

function drawFrame() {
  const [app, view] = [currentApp(), currentView()];
  for (const element of document.querySelectorAll("[data-views]")) element.hidden = !element.dataset.views.split(" ").includes(view);
  for (const page of pages) Object.assign($(`to-${page}`), { href: linkTo(app, page), ariaCurrent: page === view ? "page" : null });
  document.title = app ? `${app} · hotkey` : "hotkey";
  $("sign-out").hidden = !token.get();
  drawApps(app);
  drawStatus();
}

function drawApps(app) {
  const known = apps.data?.apps ?? [];
  const names = [...new Set([...known, app])].filter(Boolean).sort();
  render($("app"), names.map((name) => h("option", { "data-id": name, value: name }, name)), h("option", { value: "" }, "Another app…"));
  if ($("app").value !== app) $("app").value = app;
  $("choose-hint").textContent = apps.data && known.length === 0
    ? "No app has reported yet. The first one opens by itself; or name one to write its rules ahead of time."
    : "Name the app as its clients do. It need not have any yet.";
}

function drawStatus() {
  const failed = [clients, apps].map((feed) => feed.error).find((error) => ["Offline", "Unavailable"].includes(error?.code));
  const trouble = failed ?? (silence() > longestSilence && { message: "This node has stopped answering." });
  const silent = hotKeys.data?.unreachable.join(", ");
  const state = updates.paused ? "Paused" : trouble ? "Offline" : "Live";
  render($("live"), h("span", { class: `dot ${{ Live: "good", Paused: "plain", Offline: "bad" }[state]}` }), state);
  for (const page of ["overview", "history"]) $(page).classList.toggle("stale", Boolean(trouble));
  render($("notices"), trouble
    ? notice("bad", describe(trouble), "What you see may be out of date. The page keeps trying; any other node shows the same cluster.")
    : [missingNotice(), blockedNotice(), silent && notice("warning", `No answer from ${silent}.`, "Some hot keys are listed without counts.")]);
}

function askForToken(error) {
  $("sign-in-problem").textContent = token.get() || error.message.includes("certificate") ? describe(error) : "";
  token.clear();
  needsToken = true;
  navigate();
}

updates.addEventListener("change", ({ detail: feed }) => {
  if (feed.error?.code === "Unauthenticated") return askForToken(feed.error);
  if (!currentApp() && apps.data?.apps.length > 0) return location.replace(linkTo(apps.data.apps[0], "overview"));
  for (const draw of panels.get(feed) ?? []) draw();
  drawFrame();
});

onSubmit($("sign-in"), (fields) => {
  token.set(fields.token.trim());
  $("sign-in").reset();
  needsToken = false;
  navigate();
});
onSubmit($("choose"), ({ app }) => location.assign(linkTo(app.trim(), "overview")));
$("app").onchange = () => location.assign($("app").value ? linkTo($("app").value, currentPage()) : linkTo(currentApp(), "choose"));
$("sign-out").onclick = () => {
  token.clear();
  location.reload();
};
$("live").onclick = () => {
  updates.paused = !updates.paused;
  drawStatus();
};
for (const event of ["open", "close"]) $("key").addEventListener(event, follow);
$("history-search").addEventListener("query", follow);
// A double click acts once. Its first click may have put another action under the second.
addEventListener("click", (event) => {
  if (event.detail < 2 || !event.target.closest("form button, #pins .quiet")) return;
  event.preventDefault();
  event.stopPropagation();
}, { capture: true });
setInterval(drawStatus, 250);
addEventListener("hashchange", navigate);
navigate();
