// What stands in front of the regions. It sends requests to those whose /health/stamp is 200.
import { createHash } from "node:crypto";
import { once } from "node:events";
import http from "node:http";
import { setTimeout as sleep } from "node:timers/promises";

const LOOPBACK = "127.0.0.1";
const PROBE_INTERVAL_MS = 100;

export class Router {
  url;

  #origins;
  #onChange;
  #turn = 0;
  #agent = new http.Agent({ keepAlive: true });
  #server = http.createServer((request, response) => this.#forward(request, response));

  /** Each origin is {name, url}. `onChange` gets one's name, and whether it is now healthy. */
  constructor(origins, onChange) {
    this.#origins = origins.map((origin) => ({ ...origin, isHealthy: true, served: 0 }));
    this.#onChange = onChange;
  }

  async start() {
    await once(this.#server.listen(0, LOOPBACK), "listening");
    this.url = `http://${LOOPBACK}:${this.#server.address().port}`;
    for (const origin of this.#origins) {
      this.#watch(origin);
    }
    return this;
  }

  /** Gives {isHealthy, served}. */
  origin(name) {
    return this.#origins.find((origin) => origin.name === name);
  }

  close() {
    this.#server.close();
    this.#agent.destroy();
  }

  async #watch(origin) {
    for (;;) {
      const isHealthy = await this.#probe(origin);
      if (!this.#server.listening) {
        return;
      }
      if (isHealthy !== origin.isHealthy) {
        origin.isHealthy = isHealthy;
        this.#onChange(origin.name, isHealthy);
      }
      await sleep(PROBE_INTERVAL_MS);
    }
  }

  #probe({ url }) {
    return new Promise((resolve) => {
      const probe = http.get(`${url}/health/stamp`, { agent: this.#agent });
      probe.on("response", (response) => resolve(response.resume().statusCode === 200));
      probe.on("error", () => resolve(false));
    });
  }

  // A repeat goes where its first attempt went, if it can: that region is sure to recognise it.
  #choose({ headers }) {
    const key = headers["idempotency-key"];
    const turn = key ? createHash("sha256").update(key).digest().readUInt32BE() : this.#turn++;
    const usual = this.#origins[turn % this.#origins.length];
    const healthy = this.#origins.filter(({ isHealthy }) => isHealthy);
    return usual.isHealthy || healthy.length === 0 ? usual : healthy[turn % healthy.length];
  }

  #forward(request, response) {
    const origin = this.#choose(request);
    const { method, url: path, headers } = request;
    const onward = http.request(origin.url, { method, path, headers, agent: this.#agent });
    onward.on("response", (answer) => {
      origin.served += 1;
      answer.pipe(response.writeHead(answer.statusCode, answer.headers));
    });
    onward.on("error", () => response.destroy());
    request.pipe(onward);
  }
}
