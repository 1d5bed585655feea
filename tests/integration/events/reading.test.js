// Reading events: where a reader starts, who may read, and what ends a reader.
import assert from "node:assert/strict";
import { it } from "node:test";
import { latestEventPosition } from "@azure/event-hubs";
import rhea from "rhea";
import { amqpConnection, nextEvent } from "../support/amqp.js";
import { atomRequest } from "../support/atom.js";
import {
  createGroup,
  errorOf,
  eventsOf,
  openHub,
  putHub,
  read,
  subscribe,
} from "../support/events.js";
import { describeOnEachEngine } from "../support/server.js";
import { bodies, numbered } from "../support/servicebus.js";
import { eventually, sleep } from "../support/waiting.js";

const SELECTOR = 0x468c00000004;

function counting(from, until) {
  return Array.from({ length: until - from }, (_, i) => from + i);
}

describeOnEachEngine("reading events", (server) => {
  async function hubWith(count) {
    const opened = await openHub(server, { PartitionCount: 1 });
    await opened.producer.sendBatch(numbered(count));
    return opened;
  }

  /** A reader that is known to be attached, since it has had the hub's first event. */
  async function attached(hub, options) {
    const reader = subscribe(server, hub, 0, options);
    await eventsOf(reader, 1);
    return reader;
  }

  async function openReceiver(hub, selector, options = {}) {
    const filter = selector && {
      "apache.org:selector-filter:string": rhea.types.wrap_described(selector, SELECTOR),
    };
    const source = { address: `${hub}/ConsumerGroups/$Default/Partitions/0`, filter };
    const connection = await amqpConnection(server);
    const receiver = connection.open_receiver({ source, ...options });
    const received = [];
    receiver.on("message", ({ message }) => received.push(message));
    await nextEvent(receiver, "receiver_open");
    return { receiver, received };
  }

  it("starts from an offset or a sequence number, with or without that event", async () => {
    const { hub } = await hubWith(10);
    const cases = [
      [{ offset: "6" }, 7],
      [{ offset: "6", isInclusive: true }, 6],
      [{ sequenceNumber: 0 }, 1],
      [{ sequenceNumber: 9, isInclusive: true }, 9],
      [{ sequenceNumber: -1 }, 0],
    ];
    for (const [startPosition, first] of cases) {
      const events = await read(server, hub, 0, 10 - first, { startPosition });
      assert.deepEqual(bodies(events), counting(first, 10));
    }
  });

  it("starts from a time, even one that has yet to come", async () => {
    const { hub, producer } = await hubWith(1);
    for (let body = 1; body < 6; body++) {
      await sleep(3);
      await producer.sendBatch([{ body }]);
    }
    for (const { body, enqueuedTimeUtc } of (await read(server, hub, 0, 6)).slice(0, -1)) {
      const startPosition = { enqueuedOn: enqueuedTimeUtc };
      const events = await read(server, hub, 0, 5 - body, { startPosition });
      assert.deepEqual(bodies(events), counting(body + 1, 6));
    }

    const enqueuedOn = Date.now() + 500;
    const reader = subscribe(server, hub, 0, { startPosition: { enqueuedOn } });
    await eventually("a later event", async () => {
      await producer.sendBatch([{ body: "more" }]);
      return reader.events.length > 0;
    });
    const [first] = reader.events;
    const startPosition = { sequenceNumber: first.sequenceNumber - 1, isInclusive: true };
    const [previous] = await read(server, hub, 0, 1, { startPosition });
    assert.ok(first.enqueuedTimeUtc > enqueuedOn && previous.enqueuedTimeUtc <= enqueuedOn);
  });

  it("starts from the end, and gets what comes afterwards", async () => {
    const { hub, producer } = await hubWith(3);
    const { received } = await openReceiver(hub, "amqp.annotation.x-opt-offset > '@latest'");
    const reader = subscribe(server, hub, 0, { startPosition: latestEventPosition });
    await eventually("a new event", async () => {
      await producer.sendBatch([{ body: "new" }]);
      return reader.events.length > 0 && received.length > 0;
    });
    assert.equal(reader.events[0].body, "new");
    assert.equal(received[0].message_annotations["x-opt-sequence-number"], 3);
  });

  it("refuses a start beyond the end, and one that makes no sense", async () => {
    const { hub } = await hubWith(3);
    const beyond = subscribe(server, hub, 0, { startPosition: { sequenceNumber: 3 } });
    assert.match((await errorOf(beyond)).message, /beyond the partition's last event, which is 2/);
    const senseless = subscribe(server, hub, 0, { startPosition: { offset: "soon" } });
    assert.match((await errorOf(senseless)).message, /'soon'" is none of them/);
    assert.equal((await errorOf(subscribe(server, hub, 1))).code, "ArgumentOutOfRangeError");
    const stranger = subscribe(server, hub, 0, { group: "missing" });
    assert.equal((await errorOf(stranger)).code, "MessagingEntityNotFoundError");
  });

  it("gives a long partition in order, while it is being written", async () => {
    const { hub, producer } = await openHub(server, { PartitionCount: 1 });
    const reader = subscribe(server, hub, 0);
    const properties = { padding: "p".repeat(500) };
    for (let first = 0; first < 6000; first += 1000) {
      await producer.sendBatch(counting(first, first + 1000).map((body) => ({ body, properties })));
    }
    assert.deepEqual(bodies(await eventsOf(reader, 6000)), counting(0, 6000));
  });

  it("obeys credit, and drains", async () => {
    const { hub, producer } = await hubWith(5);
    const { receiver, received } = await openReceiver(hub, undefined, { credit_window: 0 });
    async function drain(credit) {
      receiver.drain = true;
      receiver.add_credit(credit);
      await nextEvent(receiver, "receiver_drained");
      return received.length;
    }
    receiver.add_credit(2);
    await eventually("two events", () => received.length === 2);
    await producer.sendBatch(numbered(4));
    assert.equal(received.length, 2);
    assert.equal(await drain(100), 9);
    assert.equal(await drain(100), 9);
    await producer.sendBatch(numbered(1));
    assert.equal(await drain(100), 10);
  });

  it("tells of the last event with each delivery, if asked", async () => {
    const { hub, producer } = await hubWith(3);
    const reader = subscribe(server, hub, 0, { trackLastEnqueuedEventProperties: true });
    await eventsOf(reader, 3);
    assert.equal(reader.last.sequenceNumber, 2);
    await producer.sendBatch(numbered(4));
    const { enqueuedTimeUtc } = (await eventsOf(reader, 7)).at(-1);
    const { sequenceNumber, offset, enqueuedOn, retrievedOn } = reader.last;
    assert.deepEqual([sequenceNumber, offset, enqueuedOn], [6, "6", enqueuedTimeUtc]);
    assert.ok(retrievedOn >= enqueuedOn);
  });

  it("gives the partition to the highest owner level, within each group", async () => {
    const { hub, producer } = await hubWith(1);
    await createGroup(server, hub, "other");
    const bystander = await attached(hub, { group: "other" });
    const stolen = async (reader) =>
      assert.equal((await errorOf(reader)).code, "ReceiverDisconnectedError");

    const plain = await attached(hub);
    const low = await attached(hub, { ownerLevel: 1 });
    await stolen(plain);
    const high = await attached(hub, { ownerLevel: 5 });
    await stolen(low);
    await stolen(subscribe(server, hub, 0, { ownerLevel: 4 }));
    await stolen(subscribe(server, hub, 0));
    const equal = await attached(hub, { ownerLevel: 5 });
    await stolen(high);

    await producer.sendBatch(numbered(1));
    await eventsOf(equal, 2);
    await eventsOf(bystander, 2);
    assert.deepEqual(
      [plain, low, high].map(({ events }) => events.length),
      [1, 1, 1],
    );
    await equal.close();
    await attached(hub);
  });

  it("takes five readers of a group on a partition", async () => {
    const { hub } = await hubWith(1);
    const readers = await Promise.all(counting(0, 5).map(() => attached(hub)));
    assert.equal((await errorOf(subscribe(server, hub, 0))).code, "QuotaExceededError");
    await readers[0].close();
    await attached(hub);
  });

  it("ends a reader whose group or hub is deleted or disabled", async () => {
    const { hub } = await hubWith(1);
    await createGroup(server, hub, "brief");
    const [inGroup, inHub] = [await attached(hub, { group: "brief" }), await attached(hub)];
    await atomRequest(server, "DELETE", `${hub}/ConsumerGroups/brief`);
    assert.equal((await errorOf(inGroup)).code, "MessagingEntityNotFoundError");
    assert.deepEqual(inHub.errors, []);

    const setStatus = (Status) =>
      putHub(server, hub, { PartitionCount: 1, Status }, { replaces: true });
    await setStatus("ReceiveDisabled");
    assert.equal((await errorOf(inHub)).code, "MessagingEntityDisabledError");
    assert.equal((await errorOf(subscribe(server, hub, 0))).code, "MessagingEntityDisabledError");
    await setStatus("Active");
    const last = await attached(hub);
    await atomRequest(server, "DELETE", hub);
    assert.equal((await errorOf(last)).code, "MessagingEntityNotFoundError");
  });
});
