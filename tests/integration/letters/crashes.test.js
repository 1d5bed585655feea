// Resubmitting that is cut short or overtaken. Slow syncs keep the server at it for long enough.
import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { partitionCounts, producerClient, read } from "../support/events.js";
import { dlq, entityNamed, groupWithLetters, queueWithManyLetters } from "../support/letters.js";
import { bodies, bodiesIn, numbered } from "../support/servicebus.js";
import { startServerWithSyncs } from "../support/syncs.js";
import { eventually } from "../support/waiting.js";

const COUNT = 1200;
const ALL = bodies(numbered(COUNT));

/** Kills the server once `isDue` holds of the entity, and starts it again. */
async function crashWhileResubmitting({ server, syncs }, path, isDue) {
  syncs.slowDown();
  const resubmitting = server.command("dlq", "resubmit", path, "--all", "--yes");
  await eventually("some to be resubmitted", async () => isDue(await entityNamed(server, path)));
  await server.kill();
  await resubmitting;
  syncs.restore();
  await server.start();
}

describe("a crash while resubmitting", { concurrency: true }, () => {
  it("leaves each message in its queue or among its dead letters, once", async (t) => {
    const controlled = await startServerWithSyncs(t, "embedded");
    const { server } = controlled;
    const { name, client } = await queueWithManyLetters(server, COUNT);
    await client.close();
    await crashWhileResubmitting(controlled, name, ({ active }) => active > 0);

    const left = (await dlq(server, "list", name)).map(({ body }) => Number(body));
    assert.deepEqual([...(await bodiesIn(server, name)), ...left], ALL);
    assert.equal((await dlq(server, "resubmit", name, "--all", "--yes")).count, left.length);
    assert.deepEqual(await bodiesIn(server, name), ALL);
  });

  it("lets a consumer group's letters reach their hub once, unasked", async (t) => {
    const controlled = await startServerWithSyncs(t, "embedded");
    const { server } = controlled;
    const { hub, path, producer } = await groupWithLetters(server, COUNT);
    await producer.close();
    const areOnTheirWay = ({ active, deadLetters }) => deadLetters === 0 && active < COUNT;
    await crashWhileResubmitting(controlled, path, areOnTheirWay);

    await eventually("them to arrive", async () => (await entityNamed(server, path)).active === 0);
    assert.deepEqual(await partitionCounts(producerClient(server, hub)), [COUNT / 2, COUNT / 2]);
    const even = ALL.filter((body) => body % 2 === 0);
    assert.deepEqual(bodies(await read(server, hub, 0, COUNT / 2)), even);
  });
});

it("letters that two operators send to a hub at the same time reach it once", async (t) => {
  const { server, syncs } = await startServerWithSyncs(t, "embedded");
  const { path, producer } = await groupWithLetters(server, 200, (n) => `${n % 2}`);
  syncs.slowDown();
  const resubmit = (reason) => dlq(server, "resubmit", path, "--all", "--reason", reason, "--yes");
  await Promise.all(["0", "1"].map(resubmit));
  assert.deepEqual(await partitionCounts(producer), [100, 100]);
});
