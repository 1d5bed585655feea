// The load: clients that browse, rate and comment, and repeat whatever was not answered.
import { randomInt, randomUUID } from "node:crypto";
import http from "node:http";
import { ITEMS, sampleItems } from "../../../tests/integration/support/catalog.js";
import { httpRequest } from "../../../tests/integration/support/http.js";
import { eventually } from "../../../tests/integration/support/waiting.js";

const SHOPPERS = 32;
// Each shopper loses the answer to one of this many writes, and so sends it again.
const LOST_ANSWER_ODDS = 20;

const MIX = [
  ...Array(2).fill("list"),
  ...Array(20).fill("read"),
  ...Array(10).fill("rate"),
  ...Array(2).fill("comment"),
];

function anyOf(choices) {
  return choices[randomInt(choices.length)];
}

export class Shoppers {
  /** The ids of the writes that were answered with 202. */
  accepted = { ratings: [], comments: [] };
  answered = 0;
  failed = 0;
  repeated = 0;

  #url;
  #sendsKeys;
  #items = sampleItems().map(({ id }) => `${ITEMS}/${id}`);
  #agent = new http.Agent({ keepAlive: true });
  #isShopping = true;
  #finished;

  /** They start at once. */
  constructor(url, { sendsKeys }) {
    this.#url = url;
    this.#sendsKeys = sendsKeys;
    this.#finished = Promise.allSettled(Array.from({ length: SHOPPERS }, () => this.#shop()));
  }

  /** Lets each finish its request. */
  async stop() {
    this.#isShopping = false;
    const failure = (await this.#finished).find(({ status }) => status === "rejected");
    this.#agent.destroy();
    if (failure) {
      throw failure.reason;
    }
  }

  async #shop() {
    const actions = {
      list: () => this.#insist(200, ITEMS),
      read: (item) => this.#insist(200, item),
      rate: (item) => this.#write(item, "ratings", { rating: randomInt(1, 6) }),
      comment: (item) => this.#write(item, "comments", { authorName: "demo", text: "It holds." }),
    };
    while (this.#isShopping) {
      await actions[anyOf(MIX)](anyOf(this.#items));
    }
  }

  async #write(item, kind, fields) {
    const headers = this.#sendsKeys ? { "idempotency-key": randomUUID() } : {};
    const options = { method: "POST", headers, body: JSON.stringify(fields) };
    const post = () => this.#insist(202, `${item}/${kind}`, options);
    if (randomInt(LOST_ANSWER_ODDS) === 0) {
      await post();
      this.repeated += 1;
    }
    const { location } = (await post()).headers;
    this.accepted[kind].push(location.split("/").at(-1));
  }

  /** Repeats the request while it gets 503 or no answer. Any other surprise is an error. */
  #insist(expected, path, options) {
    return eventually(`an answer for ${path}`, async () => {
      const sent = httpRequest(this.#url + path, { ...options, agent: this.#agent });
      const response = await sent.catch(() => undefined);
      if (!response || response.status === 503) {
        this.failed += 1;
        return false;
      }
      if (response.status !== expected) {
        throw new Error(`${path} gave ${response.status}: ${response.text}`);
      }
      this.answered += 1;
      return response;
    });
  }
}
