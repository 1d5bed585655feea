// An index is stored later than its items, so a crash leaves some of it to be made again.
import assert from "node:assert/strict";
import { it } from "node:test";
import { ChangeFeedStartFrom } from "@azure/cosmos";
import { cosmosRequest, createContainer, itemsPath } from "../support/cosmos.js";
import { readFeed } from "../support/feeds.js";
import { BATCH_HEADERS, creation, measure, sortedIds, times } from "../support/items.js";
import { ENGINES, startServer } from "../support/server.js";
import { eventually } from "../support/waiting.js";

const CRASHES = 3;
const WRITERS = 4;
const TRANSACTIONS_BEFORE_A_CRASH = 100;
const MAX_TRANSACTIONS_PER_WRITER = 2000;

/** Each transaction leaves two items, one of which it has moved from one index entry to another. */
function transaction(pk) {
  const finish = { operations: [{ op: "set", path: "/state", value: "done" }] };
  return [
    creation({ id: `${pk}-a`, pk, state: "begun" }),
    creation({ id: `${pk}-b`, pk, state: "done" }),
    { operationType: "Patch", id: `${pk}-a`, resourceBody: finish },
  ];
}

async function writeUntilCrash(server, container, name, acknowledged) {
  for (let n = 0; n < MAX_TRANSACTIONS_PER_WRITER; n++) {
    const partitionKey = `${name}-${n}`;
    const options = { body: transaction(partitionKey), partitionKey, headers: BATCH_HEADERS };
    const reply = await cosmosRequest(server, "POST", itemsPath(container), options).catch(
      () => {},
    );
    if (!reply) {
      return;
    }
    assert.equal(reply.status, 200, reply.text);
    acknowledged.push(partitionKey);
  }
}

for (const engine of ENGINES) {
  it(`every acknowledged item is found by its index after SIGKILL (${engine})`, async (t) => {
    const server = await startServer(t, { engine });
    const container = await createContainer(server);
    const acknowledged = [];
    for (let crash = 0; crash < CRASHES; crash++) {
      const enough = acknowledged.length + TRANSACTIONS_BEFORE_A_CRASH;
      const write = (writer) =>
        writeUntilCrash(server, container, `${crash}-${writer}`, acknowledged);
      const writers = Promise.all(times(WRITERS, write));
      await eventually("writes", () => acknowledged.length >= enough);
      await server.kill();
      await writers;
      await server.start();

      const done = await measure(container, "SELECT c.id, c.pk FROM c WHERE c.state = 'done'");
      assert.deepEqual(done.indexes, ["/state/?"]);
      const keys = new Set([...acknowledged, ...done.rows.map(({ pk }) => pk)]);
      const wholeTransactions = [...keys].flatMap((pk) => [`${pk}-a`, `${pk}-b`]).sort();
      assert.deepEqual(sortedIds(done.rows), wholeTransactions);
      const begun = await measure(
        container,
        "SELECT VALUE COUNT(1) FROM c WHERE c.state = 'begun'",
      );
      assert.deepEqual(begun.rows, [0]);
      const { changes } = await readFeed(container, ChangeFeedStartFrom.Beginning());
      assert.deepEqual(sortedIds(changes), wholeTransactions);
    }
  });
}
