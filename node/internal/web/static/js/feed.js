// Keeps the answers of calls up to date. Each feed has its own loop, so that a
// call which waits for a silent node holds up no other.

import { call } from "./api.js";

/** Sends "change" whenever a feed has an answer or a failure. Set paused to hold them all. */
export const updates = Object.assign(new EventTarget(), { paused: false });

export class Feed {
  /** The latest answer, which stays when a later call fails. */
  data;
  /** The failure of the latest call. */
  error;
  #load;
  #interval;
  #record;
  #reset;
  #request;
  #timer;
  #turn = 0;

  /**
   * source is a method's name, or a function of the request and of the answer before, if that call did not fail.
   * record hears each answer, and reset hears when the feed starts over.
   */
  constructor(source, { interval = 1000, record, reset } = {}) {
    this.#load = typeof source === "string" ? (request) => call(source, request) : source;
    this.#interval = interval;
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
    const { data, error } = await this.#load(this.#request, this.error ? undefined : this.data).then((data) => ({ data }), (error) => ({ error }));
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
    this.#timer = setTimeout(() => (updates.paused || document.hidden ? this.#wait() : this.refresh()), this.#interval);
  }
}
