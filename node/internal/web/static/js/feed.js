// Keeps the answers of calls up to date. Each feed has its own loop, so that a
// call which waits for a silent node holds up no other.

import { call } from "./api.js";

const interval = 1000;

/** Sends "change" whenever a feed has an answer or a failure. Set paused to hold them all. */
export const updates = Object.assign(new EventTarget(), { paused: false });

export class Feed {
  /** The latest answer, which stays when a later call fails. */
  data;
  /** The failure of the latest call. */
  error;
  #method;
  #record;
  #reset;
  #request;
  #timer;
  #turn = 0;

  /** record hears each answer, and reset hears when the feed starts over. */
  constructor(method, { record, reset } = {}) {
    this.#method = method;
    this.#record = record;
    this.#reset = reset;
  }

  /** Follows a request, or none if it is falsy. A new request forgets the old answer. */
  follow(request) {
    if (JSON.stringify(request || null) === JSON.stringify(this.#request || null)) return;
    this.#request = request;
    this.data = this.error = undefined;
    this.#reset?.();
    this.refresh();
  }

  async refresh() {
    const turn = ++this.#turn;
    clearTimeout(this.#timer);
    if (!this.#request) return;
    const { data, error } = await call(this.#method, this.#request).then((data) => ({ data }), (error) => ({ error }));
    if (turn !== this.#turn) return;
    this.error = error;
    if (data) {
      this.data = data;
      this.#record?.(data);
    }
    // Asking again with the same token would only fill the node's log.
    if (!["Unauthenticated", "PermissionDenied"].includes(error?.code)) this.#wait();
    updates.dispatchEvent(new CustomEvent("change", { detail: this }));
  }

  #wait() {
    this.#timer = setTimeout(() => (updates.paused || document.hidden ? this.#wait() : this.refresh()), interval);
  }
}
