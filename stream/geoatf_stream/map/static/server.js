// Asks the server again and again. The next request waits for the last answer.

import { clamp } from "./format.js";

const ASK_MS = 400;
const HUNG_MS = 2500; // an answer that takes longer than this counts as none, until it comes
const GIVE_UP_MS = 15000;
const TOKEN_KEY = "geoatf-token";

class Locked extends Error {}

export class Server {
  answer = null; // the last one
  answered = performance.now(); // when that came
  failed = false; // the last request
  locked = false; // the server wants a token
  askNow = () => {};
  #asked = null; // when the request that is under way was sent

  /** Whether the page is cut off. After the computer has slept, the last answer is too old to stand for the present. */
  get lost() {
    const now = performance.now();
    return this.failed || (this.#asked !== null && now - this.#asked > HUNG_MS) || now - this.answered > 3 * HUNG_MS;
  }

  get hasToken() {
    return sessionStorage.getItem(TOKEN_KEY) !== null;
  }

  useToken(token) {
    sessionStorage.setItem(TOKEN_KEY, token);
    this.askNow();
  }

  async get(url, request) {
    const headers = this.hasToken ? { Authorization: `Bearer ${sessionStorage.getItem(TOKEN_KEY)}` } : {};
    const post = request && { method: "POST", body: JSON.stringify(request) };
    const response = await fetch(url, { ...post, headers, priority: "high", signal: AbortSignal.timeout(GIVE_UP_MS) });
    if (response.status === 401) throw new Locked();
    if (!response.ok) throw new Error(`${url}: ${response.status}`);
    return response.json();
  }

  /** `ask` makes the requests and gives the answer. `show` follows every attempt, with its answer or null. */
  async keepAsking(ask, show) {
    for (;;) {
      const began = (this.#asked = performance.now());
      const woken = new Promise((resolve) => (this.askNow = resolve));
      let answer = null;
      try {
        this.answer = answer = await ask();
        [this.answered, this.locked] = [performance.now(), false];
      } catch (error) {
        this.locked = error instanceof Locked;
      }
      [this.#asked, this.failed] = [null, !answer];
      try {
        show(answer);
      } catch (error) {
        reportError(error); // one answer that cannot be drawn must not stop the next
      }
      // The longer an answer takes, the less often one is asked for.
      const pause = clamp(5 * (performance.now() - began), ASK_MS, 3 * ASK_MS);
      setTimeout(this.askNow, document.hidden || this.locked ? 10 * ASK_MS : pause);
      await woken;
    }
  }
}
