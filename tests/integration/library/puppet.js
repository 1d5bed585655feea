// Calls libholdfast, through the program in tests/library.
import assert from "node:assert/strict";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { Child } from "../support/process.js";
import { BINARY } from "../support/server.js";
import { PATIENCE_MS } from "../support/waiting.js";

function asItem({ json, etag }) {
  return json === null ? undefined : { item: JSON.parse(json), etag };
}

/** `item` and `changes` become the operation's JSON text. */
function asOperation({ item, changes, ...rest }) {
  return { json: JSON.stringify(item ?? changes), ...rest };
}

class Container {
  constructor(puppet, handle) {
    this.puppet = puppet;
    this.handle = handle;
  }

  call(name, given) {
    return this.puppet.call(name, { container: this.handle, ...given });
  }

  /** Resolves to {item, etag}, or undefined. */
  async run(verb, operation) {
    return asItem(await this.call("item", { verb, ...asOperation(operation) }));
  }

  async read(id, key = "p") {
    return (await this.run("read", { id, key })).item;
  }

  async batch(key, operations) {
    return (await this.call("batch", { key, operations: operations.map(asOperation) })).map(asItem);
  }

  /** Resolves to a function that gives {row, continuation}. */
  async openQuery(options) {
    const query = await this.puppet.open("Query", { container: this.handle, ...options });
    return () => this.call("nextRow", { query });
  }

  async query(options) {
    const next = await this.openQuery(options);
    const rows = [];
    for (let { row } = await next(); row !== null; { row } = await next()) {
      rows.push(JSON.parse(row));
    }
    return rows;
  }
}

/** A receiver, or a reader. */
export class Source {
  constructor(puppet, handles) {
    this.puppet = puppet;
    this.handles = handles;
  }

  async take(max = 1, waitMs = PATIENCE_MS) {
    const messages = await this.puppet.call("take", { ...this.handles, max, waitMs });
    messages.forEach(({ handle }) => this.puppet.closeLater("Message", handle));
    return messages;
  }

  async takeAll(count) {
    const messages = [];
    while (messages.length < count) {
      messages.push(...(await this.take(count - messages.length)));
    }
    return messages;
  }

  settle(how, messages, cause) {
    return this.puppet.call("settle", { ...this.handles, how, messages, ...cause });
  }
}

class Namespace {
  constructor(puppet, space) {
    this.puppet = puppet;
    this.space = space;
  }

  /** Resolves to a function that sends its arguments at once. `second` makes it a pair. */
  async sender(entity, { second, isPassive } = {}) {
    const options = { space: this.space, second: second?.space, entity, isPassive };
    const sender = await this.puppet.open("Sender", options);
    return (...messages) => this.puppet.call("send", { sender, messages });
  }

  async receiver(entity, options) {
    const receiver = await this.puppet.open("Receiver", { space: this.space, entity, ...options });
    return new Source(this.puppet, { receiver });
  }

  async reader(hub, options) {
    const reader = await this.puppet.open("Reader", { space: this.space, hub, ...options });
    return new Source(this.puppet, { reader });
  }
}

export class Puppet {
  #child;
  #lines;
  #closings = [];

  /** When test `t` ends, it closes all that it has opened, and must then end cleanly. */
  constructor(t, env) {
    this.#child = new Child(join(dirname(BINARY), "tests/library/puppet"), [], {
      listens: true,
      env,
    });
    this.#lines = createInterface(this.#child.process.stdout)[Symbol.asyncIterator]();
    t.after(async () => {
      for (const closing of this.#closings) {
        await closing();
      }
      this.#child.process.stdin.end();
      const { status, stderr } = await this.#child.wait();
      assert.equal(status, 0, stderr);
    });
  }

  get warnings() {
    return this.#child.stderr;
  }

  /** Rejects with an error whose `code` is such as "not found". */
  async call(call, given) {
    this.#child.process.stdin.write(`${JSON.stringify({ call, ...given })}\n`);
    const { value } = await this.#lines.next();
    assert.ok(value, `the program has ended:\n${this.#child.stderr}`);
    const { code, message, result } = JSON.parse(value);
    if (code !== "ok") {
      throw Object.assign(new Error(message), { code });
    }
    return result;
  }

  closeLater(kind, handle) {
    this.#closings.unshift(() => this.call(`close${kind}`, { handle }));
  }

  async open(kind, given) {
    const handle = await this.call(`open${kind}`, given);
    this.closeLater(kind, handle);
    return handle;
  }

  account({ env }, options) {
    return this.open("Account", { endpoint: env.COSMOS_ENDPOINT, key: env.COSMOS_KEY, ...options });
  }

  /** Opens the container that an SDK's object stands for, in an account of its own. */
  async container(server, { id: name, database }, options) {
    const account = await this.account(server, options);
    return new Container(
      this,
      await this.open("Container", { account, database: database.id, name }),
    );
  }

  async namespace({ env }, options) {
    const connectionString = env.SERVICEBUS_CONNECTION_STRING;
    return new Namespace(this, await this.open("Namespace", { connectionString, ...options }));
  }
}
