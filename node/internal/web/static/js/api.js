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

export async function call(method, request = {}, timeout = 15_000) {
  let response, body;
  try {
    response = await fetch(`api/${method}`, {
      method: "POST",
      headers: { "Content-Type": "application/json", ...(token.get() && { Authorization: `Bearer ${token.get()}` }) },
      body: JSON.stringify(request),
      signal: AbortSignal.timeout(timeout),
    });
    body = await response.text();
  } catch {
    throw new ApiError({ code: "Offline", message: "This node did not answer." });
  }
  if (response.headers.get("Content-Type") !== "application/json") {
    throw new ApiError({ code: "Offline", message: `HTTP ${response.status}: ${body.slice(0, 200)}` });
  }
  if (!response.ok) throw new ApiError(JSON.parse(body));
  return JSON.parse(body);
}
