// Runs the tests in python/regions.py.
import assert from "node:assert/strict";
import { it } from "node:test";
import { stored } from "../support/items.js";
import { runPythonTest } from "../support/python.js";
import { describeWithAccount, item, TWO_REGIONS, untilAllHold } from "../support/regions.js";

describeWithAccount("Debian's Python SDK", TWO_REGIONS, (account) => {
  function runOn({ north }, name) {
    return runPythonTest("regions.py", name, { ...account.north.env, CONTAINER: north.url });
  }

  it("carries a session to another region", async () => {
    await runOn(await account.createContainer(), "test_session");
  });

  it("takes its writes elsewhere when a region has failed", async () => {
    const copies = await account.createContainer();
    await runOn(copies, "test_moving_on");
    assert.deepEqual(await stored(copies.south, "moved"), item("moved"));
  });

  it("lists, reads and deletes conflicts", async () => {
    const copies = await account.createContainer({ conflictResolutionPolicy: { mode: "Custom" } });
    await account.apart(
      () => copies.north.items.create(item("a", { by: "north" })),
      () => copies.south.items.create(item("a", { by: "south" })),
    );
    await untilAllHold(copies, [item("a", { by: "south" })]);
    await runOn(copies, "test_conflict_feed");
  });
});
