import assert from "node:assert/strict";
import { it } from "node:test";
import { output, PROJECT_ROOT } from "./support/process.js";
import { describeOnEachEngine } from "./support/server.js";
import { administrationClient } from "./support/servicebus.js";

describeOnEachEngine("examples/quickstart", (server) => {
  for (const occasion of ["on an empty server", "when run again"]) {
    it(`moves ratings from the queue to the container ${occasion}`, async () => {
      const options = { env: server.env, cwd: PROJECT_ROOT };
      const printed = await output(process.execPath, ["examples/quickstart"], options);

      const [first, ...listed] = printed.trim().split("\n");
      assert.equal(first, "Sent 3 ratings.");
      assert.deepEqual(listed.sort(), ["anchor: *****", "compass: ***", "rope: ****"]);
      const queue = await administrationClient(server).getQueueRuntimeProperties("ratings");
      assert.equal(queue.totalMessageCount, 0);
    });
  }
});
