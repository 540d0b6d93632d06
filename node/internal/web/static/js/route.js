// What is shown is in the URL's fragment, so that a link opens it. Keys never are.

export const pages = ["overview", "history", "rules"];

/** The lengths of time that the history offers, in milliseconds. */
export const spans = { "15m": 900_000, "1h": 3_600_000, "6h": 21_600_000, "24h": 86_400_000, "7d": 604_800_000 };

const fragment = () => new URLSearchParams(location.hash.slice(1));
const oneOf = (name, known, otherwise) => (known.includes(fragment().get(name)) ? fragment().get(name) : otherwise);

export const currentApp = () => fragment().get("app") ?? "";

export const currentPage = () => oneOf("page", [...pages, "choose"], "overview");

export const currentMeasure = () => oneOf("by", ["writes", "bytes"], "reads");

/** Either {span}, which ends at the present, or {since, until}. */
export function currentRange() {
  const [since, until] = ["since", "until"].map((name) => Date.parse(fragment().get(name)));
  return since < until ? { since, until } : { span: spans[oneOf("last", Object.keys(spans), "1h")] };
}

export const linkTo = (app, page) => `#${new URLSearchParams(page === "overview" ? { app } : { app, page })}`;

/** Changes some of the fragment's fields, and removes those that are undefined. */
export function amend(fields) {
  const all = Object.entries({ ...Object.fromEntries(fragment()), ...fields });
  location.assign(`#${new URLSearchParams(all.filter(([, value]) => value !== undefined))}`);
}

export const showLast = (last) => amend({ last, since: undefined, until: undefined });

export const showBetween = (since, until) => amend({ last: undefined, since: new Date(since).toJSON(), until: new Date(until).toJSON() });
