// Calls the node. The token lives in sessionStorage: a cookie would ride along
// with other sites' requests, and a URL would end up in history and logs.

export const token = {
  get: () => sessionStorage.getItem("token"),
  set: (value) => sessionStorage.setItem("token", value),
  clear: () => sessionStorage.removeItem("token"),
};

/** Its code is the name of a gRPC code, or "Offline" if no node answered. */
class ApiError extends Error {
  constructor({ code, message }) {
    super(message);
    this.code = code;
  }
}

const unanswered = new Set();
let lastAnswer = 0;

/** How far the node's clock is ahead of the browser's, as far as is known. */
export let skew = 0;

/** The time by the node's clock, which a laptop's may be minutes away from. */
export const now = () => Date.now() + skew;

/** The Date header has whole seconds and takes a while to arrive, so only a difference beyond both counts. */
function noteClock(response, roundTrip) {
  const ahead = Date.parse(response.headers.get("Date")) - now();
  if (ahead > 1000 || ahead < -2000 - roundTrip) skew += ahead + 500;
}

/** How many milliseconds the node has kept a call waiting without answering any other. */
export function silence() {
  const [oldest] = unanswered;
  return oldest ? performance.now() - Math.max(oldest.sent, lastAnswer) : 0;
}

export async function call(method, request = {}, timeout = 15_000) {
  const waiting = { sent: performance.now() };
  let response, body;
  unanswered.add(waiting);
  try {
    response = await fetch(`api/${method}`, {
      method: "POST",
      headers: { "Content-Type": "application/json", ...(token.get() && { Authorization: `Bearer ${token.get()}` }) },
      body: JSON.stringify(request),
      signal: AbortSignal.timeout(timeout),
    });
    noteClock(response, performance.now() - waiting.sent);
    body = await response.text();
    lastAnswer = performance.now();
  } catch {
    throw new ApiError({ code: "Offline", message: "This node did not answer." });
  } finally {
    unanswered.delete(waiting);
  }
  if (response.headers.get("Content-Type") !== "application/json") {
    // A proxy, or the check of the host name, has answered in the node's place.
    const said = response.headers.get("Content-Type")?.startsWith("text/plain") ? `: ${body.trim().slice(0, 200)}` : "";
    throw new ApiError({ code: "Offline", message: `This node did not answer (HTTP ${response.status}${said}).` });
  }
  if (!response.ok) throw new ApiError(JSON.parse(body));
  return JSON.parse(body);
}
