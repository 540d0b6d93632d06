// The app and the page are in the URL's fragment, so that a link opens them. Keys never are.

const fragment = () => new URLSearchParams(location.hash.slice(1));

export const currentApp = () => fragment().get("app") ?? "";

export const currentPage = () => (["rules", "choose"].includes(fragment().get("page")) ? fragment().get("page") : "overview");

export const linkTo = (app, page) => `#${new URLSearchParams(page === "overview" ? { app } : { app, page })}`;
