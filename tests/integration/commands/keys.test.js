// `holdfast keys`.
import assert from "node:assert/strict";
import { it } from "node:test";
import { cosmosRequest } from "../support/cosmos.js";
import { EXIT } from "../support/commands.js";
import { describeWithServer } from "../support/server.js";

const NAMES = ["primary", "secondary", "primary-readonly", "secondary-readonly"];

describeWithServer("holdfast keys", (server) => {
  async function keysAfter(...operands) {
    return JSON.parse((await server.command("keys", ...operands, "--json")).stdout);
  }

  async function statusWith(key) {
    return (await cosmosRequest(server, "GET", "/dbs", { signing: { key } })).status;
  }

  it("lists the four keys", async () => {
    const keys = await keysAfter();
    assert.deepEqual(Object.keys(keys), NAMES);
    assert.equal(keys.primary, server.env.COSMOS_KEY);
    const lines = (await server.command("keys")).stdout.trim().split("\n");
    assert.deepEqual(Object.fromEntries(lines.map((line) => line.split(/ +/))), keys);
  });

  for (const name of NAMES) {
    it(`rotates the ${name} key and no other`, async () => {
      const before = await keysAfter();
      const after = await keysAfter("rotate", name, "--yes");
      assert.deepEqual({ ...after, [name]: before[name] }, before);
      assert.deepEqual([await statusWith(before[name]), await statusWith(after[name])], [401, 200]);
    });
  }

  it("changes nothing when it is not understood or not confirmed", async () => {
    const before = await keysAfter();
    for (const [operands, status] of [
      [["rotate"], EXIT.usage],
      [["turn", "primary"], EXIT.usage],
      [["rotate", "third", "--yes"], EXIT.notFound],
      [["rotate", "primary"], EXIT.refused],
    ]) {
      assert.equal((await server.command("keys", ...operands)).status, status);
    }
    assert.deepEqual(await keysAfter(), before);
  });
});
