// What a worker needs around it: a source of inputs, a container, and a target for its messages.
import assert from "node:assert/strict";
import { atomRequest, elements, entry } from "../support/atom.js";
import { cosmosClient } from "../support/cosmos.js";
import { createHub } from "../support/hub-administration.js";
import { uniqueName } from "../support/names.js";
import { peekAll, serviceBusClient } from "../support/servicebus.js";
import { eventually } from "../support/waiting.js";
import { startWorker } from "./programs.js";
import { append, begin, inputsOf, send } from "./steps.js";

export const MODES = [
  { title: "with the relay", hasRelay: true },
  { title: "without the relay", hasRelay: false },
];

export const CHECKPOINT_MS = 10;

const sharedByServer = new WeakMap();

// Hundreds of stages cannot afford a connection and a database each.
function sharedClients(server) {
  if (!sharedByServer.has(server)) {
    sharedByServer.set(server, { bus: serviceBusClient(server) });
  }
  return sharedByServer.get(server);
}

/** To be called before the server is killed, since SDK clients are slow to get over that. */
export async function disconnect(server) {
  const shared = sharedClients(server);
  await shared.bus.close();
  shared.bus = serviceBusClient(server);
}

export async function sendTo(server, entity, messages) {
  const sender = sharedClients(server).bus.createSender(entity);
  await sender.sendMessages(messages);
  await sender.close();
}

export async function messagesIn(server, entity) {
  const receiver = sharedClients(server).bus.createReceiver(entity);
  const messages = await peekAll(receiver);
  await receiver.close();
  return messages;
}

/** Resolves to its name. This is many times quicker than the SDK, which insists on TLS. */
export async function newQueue(server, members = {}, name = uniqueName("queue")) {
  const body = entry("Queue", elements(members));
  const { status, text } = await atomRequest(server, "PUT", name, { body });
  assert.equal(status, 201, text);
  return name;
}

/** Without the relay a message may be sent again, under the same id. */
export function newTarget(server, hasRelay, members) {
  return newQueue(server, { RequiresDuplicateDetection: !hasRelay, ...members });
}

export async function newContainer(server, keyPath = "/pk") {
  const shared = sharedClients(server);
  shared.created ??= cosmosClient(server).databases.create({ id: uniqueName("database") });
  const { database } = await shared.created;
  const definition = { id: uniqueName("items"), partitionKey: { paths: [keyPath] } };
  return (await database.containers.create(definition)).container;
}

/** Does what `holdfast outbox enable` does, or `disable` if there are no targets. */
export async function setRelay(server, container, ...targets) {
  const query = new URLSearchParams({ database: container.database.id, container: container.id });
  const action = targets.length > 0 ? `enable?to=${targets.join()}&` : "disable?";
  const { status, text } = await server.api("POST", `outbox/${action}${query}`);
  assert.equal(status, 200, text);
}

export async function itemsOf(container) {
  return (await container.items.readAll().fetchAll()).resources;
}

export class Stage {
  /**
   * hasRelay: whether the container's outbox is enabled
   * isHub:    whether the source is a hub, of one partition by default, or a queue
   * source:   the elements of its description
   * keyPath:  the container's partition key
   * target:   a queue to use instead of a new one
   */
  static async open(server, { hasRelay, isHub, source, keyPath, target } = {}) {
    const stage = Object.assign(new Stage(), { server, isHub });
    [stage.entity, stage.container, stage.target] = await Promise.all([
      isHub ? createHub(server, { PartitionCount: 1, ...source }) : newQueue(server, source),
      newContainer(server, keyPath),
      target ?? newTarget(server, hasRelay),
    ]);
    if (hasRelay) {
      await setRelay(server, stage.container, stage.target);
    }
    return stage;
  }

  get #consumed() {
    return this.isHub ? `${this.entity}/ConsumerGroups/$Default` : this.entity;
  }

  /** A worker's settings for this stage, with any others. */
  settings({ stream, ...others } = {}) {
    return {
      entity: this.entity,
      containers: [this.container],
      stream: this.isHub ? { checkpointMs: CHECKPOINT_MS, ...stream } : undefined,
      ...others,
    };
  }

  start(settings) {
    return startWorker(this.server, this.settings(settings));
  }

  /** A message whose handler adds `input` to the item "tally", and tells the target. */
  tally(input, ...furtherSteps) {
    const steps = [begin("p"), append(input, "tally", "p"), send(input, this.target)];
    return { messageId: input, body: [...steps, ...furtherSteps] };
  }

  send(messages) {
    return sendTo(this.server, this.entity, messages);
  }

  async effects() {
    return inputsOf(await itemsOf(this.container));
  }

  /** The inputs of which the target has been told, in order. */
  async told() {
    return inputsOf((await messagesIn(this.server, this.target)).map(({ body }) => body));
  }

  deadLetters() {
    return messagesIn(this.server, `${this.#consumed}/$DeadLetterQueue`);
  }

  async deadLetterCount() {
    const { text } = await atomRequest(this.server, "GET", this.#consumed);
    return Number(text.match(/\bDeadLetterMessageCount>(\d+)</)[1]);
  }

  /** For a hub: a row for each partition. */
  async lag() {
    return (await this.server.api("GET", `lag?hub=${this.entity}&group=$Default`)).json;
  }

  async isSettled() {
    if (this.isHub) {
      return (await this.lag()).every(({ events }) => events === 0);
    }
    const { text } = await atomRequest(this.server, "GET", this.entity);
    return /ActiveMessageCount>0</.test(text);
  }

  untilSettled() {
    return eventually("the inputs to be settled", () => this.isSettled());
  }

  /** Waits for the relay to send all that has been committed. */
  untilRelayed() {
    const { database, id } = this.container;
    return eventually("the outbox to be empty", async () => {
      const path = `outbox?database=${database.id}&container=${id}`;
      return (await this.server.api("GET", path)).json[0].waiting === 0;
    });
  }

  /** Requires that these inputs, and no others, end with one effect and one message each. */
  async assertOnceEach(inputs, effectsOfEach = 1) {
    await this.untilSettled();
    await this.untilRelayed();
    const effects = inputs.flatMap((input) => Array(effectsOfEach).fill(input));
    assert.deepEqual((await this.effects()).sort(), effects.sort());
    assert.deepEqual((await this.told()).sort(), [...inputs].sort());
  }
}

export function names(count, prefix = "input") {
  return Array.from({ length: count }, (_, i) => `${prefix}-${i}`);
}
