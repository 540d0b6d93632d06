// The cluster's nodes and their shares of the ring.

import { ring, seriesTone } from "./charts.js";
import { $, h } from "./dom.js";
import { Feed } from "./feed.js";
import { list, percent, plural } from "./format.js";
import { badge, describe, notice, showFeed } from "./parts.js";

export const members = new Feed("ListMembers");

const troubles = {
  MEMBER_STATE_JOINING: ["joining", "warning"],
  MEMBER_STATE_UNREACHABLE: ["unreachable", "warning"],
  MEMBER_STATE_MISSING: ["missing", "bad"],
};

function item(node, i) {
  const missing = node.state === "MEMBER_STATE_MISSING";
  return h("li", { "data-id": node.id, class: "row", title: `${node.address}, ${plural(node.clients, "client")}` },
    h("span", { class: `dot ${missing ? "hollow" : seriesTone(i)}` }),
    h("span", { class: "cut" }, node.name),
    troubles[node.state] && badge(...troubles[node.state]),
    !missing && h("span", { class: "aside" }, percent(node.share)));
}

export function drawNodes() {
  $("cluster").textContent = members.data ? `cluster ${members.data.cluster}` : "";
  showFeed($("nodes"), members, (data) =>
    h("div", { class: "body nodes" },
      ring(data.members.map((node) => node.share)),
      h("ul", {}, [...data.members, ...data.missing].map(item))));
}

/** Says what the missing nodes cost, and what to do about it. */
export function missingNotice() {
  const names = members.data?.missing.map((node) => node.name) ?? [];
  if (names.length === 0) return null;
  const [verb, it] = names.length === 1 ? ["is", "it"] : ["are", "each"];
  return notice("warning", `${list(names)} ${verb} missing.`,
    `${members.data.missingEffect} `,
    `Restart ${it}, or run `, h("code", {}, `hotkey forget ${names[0]}`), " if it is gone for good.");
}

export function blockedNotice() {
  const message = members.data?.rulesBlocked;
  return message && notice("bad", "Rules and pins cannot be changed.", describe({ message }));
}
