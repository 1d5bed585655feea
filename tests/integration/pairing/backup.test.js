// Backups of each side of a pair, and the regions that are restored from them.
import assert from "node:assert/strict";
import { it } from "node:test";
import { backUp, newPath, restored } from "../backup/support.js";
import { jsonOf } from "../support/commands.js";
import { read } from "../support/events.js";
import { createHub } from "../support/hub-administration.js";
import { append, brokerHealthOf, ERA, pair, untilShipped } from "../support/pairing.js";
import { MIXED_REGIONS, startAccount } from "../support/regions.js";
import { bodies, createQueue } from "../support/servicebus.js";
import { bodiesIn, send, take } from "../support/settings.js";

it("restores either side's backups as a region that is unpaired and serves", async (t) => {
  const { north, south } = await startAccount(t, MIXED_REGIONS);
  const queue = await createQueue(north);
  const hub = await createHub(north, { PartitionCount: 1 });
  const write = (region, body) =>
    Promise.all([send(region, queue, { body }), append(region, hub, body)]);
  const sides = [north, south].map((region) => ({ region, path: newPath() }));
  const backUpBoth = () => Promise.all(sides.map(({ region, path }) => backUp(region, path)));

  await write(north, "before");
  await backUpBoth();
  await pair(north, south);
  await write(north, "paired");
  await untilShipped(north);
  await backUpBoth();

  const check = async ({ region, path }) => {
    const server = await restored(t, path);
    assert.deepEqual(await jsonOf(server, "broker", "status"), []);
    assert.equal((await brokerHealthOf(server)).status, 200);
    const { SERVICEBUS_CONNECTION_STRING: northsOwn } = north.env;
    const northsKey = northsOwn.replace(north.port("amqp"), server.port("amqp"));
    await assert.rejects(bodiesIn(server, queue, northsKey), { code: "UnauthorizedAccess" });

    await write(server, "restored");
    for (const all of [await take(server, queue, 3), await read(server, hub, 0, 3)]) {
      assert.deepEqual(bodies(all), ["before", "paired", "restored"]);
      // The passive side may have lacked some, whose numbers must not come again.
      assert.equal(Number(all[2].sequenceNumber.toString()) > ERA, region === south);
    }
  };
  await Promise.all(sides.map(check));
});
