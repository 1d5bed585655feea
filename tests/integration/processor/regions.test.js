// A sender to two regions, with a processor in each.
import assert from "node:assert/strict";
import { it } from "node:test";
import { isDeepStrictEqual } from "node:util";
import { Puppet } from "../library/puppet.js";
import { uniqueName } from "../support/names.js";
import { outboxStatus } from "../support/outbox.js";
import { describeWithAccount, TWO_REGIONS } from "../support/regions.js";
import { eventually, eventuallyEqual } from "../support/waiting.js";
import { disconnect, itemsOf, messagesIn, MODES, newQueue, setRelay, Stage } from "./stage.js";
import { begin, create, send, WORK_ID } from "./steps.js";

// How long a sender tries when both regions are away.
const SHORT_PATIENCE_MS = 200;

async function queueInEach(account) {
  const name = uniqueName("queue");
  await Promise.all(account.regions.map((region) => newQueue(region, {}, name)));
  return name;
}

/** Resolves to a function that sends a message, and resolves to the name of the result's code. */
async function openSender(t, account, entity, { isPassive, patienceMs } = {}) {
  const puppet = new Puppet(t);
  const first = await puppet.namespace(account.north, { patienceMs });
  const second = await puppet.namespace(account.south, { patienceMs });
  const sendToPair = await first.sender(entity, { second, isPassive });
  return (body, id) =>
    sendToPair({ id, body: JSON.stringify(body) }).then(
      () => "ok",
      ({ code }) => code,
    );
}

async function held(region, entity, field = "body") {
  return (await messagesIn(region, entity)).map((message) => message[field]);
}

const OUTAGES = {
  failed: { begin: (region) => region.drill("fail"), end: (region) => region.drill("heal") },
  dead: { begin: (region) => region.kill(), end: (region) => region.start() },
};

async function during(outage, regions, act) {
  await Promise.all(regions.map((region) => disconnect(region).then(() => outage.begin(region))));
  try {
    await act();
  } finally {
    await Promise.all(regions.map((region) => outage.end(region)));
  }
}

describeWithAccount("a sender to two regions", TWO_REGIONS, (account) => {
  for (const { title, hasRelay } of MODES) {
    it(`ends as one document when they are cut apart, ${title}`, async (t) => {
      const copies = await account.createContainer({ partitionKey: { paths: ["/id"] } });
      const [entity, target] = [await queueInEach(account), await queueInEach(account)];
      if (hasRelay) {
        await setRelay(account.north, copies.north, target);
        await eventually(
          "the relay",
          async () => (await outboxStatus(account.south, copies.south)).enabled,
        );
      }
      const stages = account.regions.map((server) =>
        Object.assign(new Stage(), { server, entity, target, container: copies[server.name] }),
      );
      const workers = await Promise.all(stages.map((stage) => stage.start()));
      const sender = await openSender(t, account, entity);
      const body = [begin(WORK_ID), create("order", WORK_ID), send("order", target)];

      await account.south.drill("isolate");
      assert.equal(await sender(body), "ok");
      await Promise.all(workers.map((worker) => worker.untilCounts({ handled: 1 })));
      await Promise.all(stages.map((stage) => stage.assertOnceEach(["order"])));
      await account.heal();

      const version = async (copy) => (await itemsOf(copy)).map(({ id, _etag }) => [id, _etag]);
      await eventually("the regions to agree", async () =>
        isDeepStrictEqual(await version(copies.north), await version(copies.south)),
      );
      const ids = await Promise.all(account.regions.map((each) => held(each, target, "messageId")));
      assert.deepEqual(ids[0], ids[1]);

      assert.equal(await sender(body, workers[0].events("run")[0].id), "ok");
      await Promise.all(workers.map((worker) => worker.untilCounts({ handled: 1, repeated: 1 })));
      await Promise.all(stages.map((stage) => stage.assertOnceEach(["order"])));
      await Promise.all(workers.map((worker) => worker.stop()));
    });
  }

  for (const [state, outage] of Object.entries(OUTAGES)) {
    it(`goes on while the first is ${state}, and uses it again when it is back`, async (t) => {
      const { north, south } = account;
      const [both, either] = [await queueInEach(account), await queueInEach(account)];
      const senders = [
        await openSender(t, account, both),
        await openSender(t, account, either, { isPassive: true }),
      ];
      const sendWithEach = async (body) => {
        const codes = await Promise.all(senders.map((sender) => sender(body)));
        assert.deepEqual(codes, ["ok", "ok"]);
      };

      await sendWithEach("before");
      await eventuallyEqual(() => held(north, both), ["before"]);
      await eventuallyEqual(() => held(south, both), ["before"]);
      assert.deepEqual(await held(north, both, "messageId"), await held(south, both, "messageId"));
      assert.deepEqual([await held(north, either), await held(south, either)], [["before"], []]);

      await during(outage, [north], async () => {
        await sendWithEach("during");
        assert.deepEqual(await held(south, both), ["before", "during"]);
        assert.deepEqual(await held(south, either), ["during"]);
      });

      await eventually("both senders to use the first region", async () => {
        await sendWithEach("after");
        const bodies = [await held(north, both), await held(north, either)];
        return bodies.every((each) => each.includes("after"));
      });
    });
  }

  it("fails while both are away, and not afterwards", async (t) => {
    const entity = await queueInEach(account);
    const senders = await Promise.all(
      [false, true].map((isPassive) =>
        openSender(t, account, entity, { isPassive, patienceMs: SHORT_PATIENCE_MS }),
      ),
    );
    const codes = () => Promise.all(senders.map((sender) => sender("hello")));
    await during(OUTAGES.failed, account.regions, async () => {
      assert.deepEqual(await codes(), ["unavailable", "unavailable"]);
    });
    assert.deepEqual(await codes(), ["ok", "ok"]);
  });
});
