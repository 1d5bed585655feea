// The library as a user gets it: installed, and found through pkg-config.
import assert from "node:assert/strict";
import { dirname, join } from "node:path";
import { before, it } from "node:test";
import { itemsIn } from "../support/commands.js";
import { cosmosClient } from "../support/cosmos.js";
import { outbox } from "../support/outbox.js";
import { output, PROJECT_ROOT, temporaryDirectory } from "../support/process.js";
import { bodiesIn } from "../support/servicebus.js";
import { describeWithServer } from "../support/server.js";
import { eventuallyEqual } from "../support/waiting.js";

const EXAMPLE = join(PROJECT_ROOT, "examples/library/orders.c");
const SETTINGS = join(PROJECT_ROOT, "examples/outbox/settings.json");

function defineTests(server) {
  const prefix = temporaryDirectory();
  let libraries;
  before(async () => {
    const installed = await output("cmake", [
      "--install",
      join(PROJECT_ROOT, "build"),
      "--prefix",
      prefix,
      "--component",
      "library",
    ]);
    libraries = dirname(installed.match(/\S+\/libholdfast\.a/)[0]);
  });

  async function flags(...options) {
    const env = { PKG_CONFIG_PATH: join(libraries, "pkgconfig") };
    return (await output("pkg-config", [...options, "holdfast"], { env })).trim().split(/ +/);
  }

  async function compile(name, links) {
    const program = join(prefix, name);
    const strict = ["-std=c11", "-Wall", "-Wextra", "-Wpedantic", "-Werror"];
    await output("cc", [...strict, EXAMPLE, "-o", program, ...(await flags("--cflags")), ...links]);
    return program;
  }

  it("runs the manual's example, linked either way", async () => {
    const orders = cosmosClient(server).database("shop").container("orders");
    await outbox(server, "enable", orders, "--to", "shipments");
    const shared = await compile("shared", await flags("--libs"));
    const archive = (flag) => (flag === "-lholdfast" ? "-l:libholdfast.a" : flag);
    const whole = await compile("static", (await flags("--libs", "--static")).map(archive));

    const env = { ...server.env, LD_LIBRARY_PATH: libraries };
    assert.equal(await output(shared, [], { env }), '1 handled, 1 repeated\n"anchor-1"\n');
    assert.equal(
      await output(whole, [], { env: server.env }),
      '0 handled, 2 repeated\n"anchor-1"\n',
    );
    assert.deepEqual(await itemsIn(orders), [{ id: "anchor-1", product: "anchor" }]);
    await eventuallyEqual(
      () => bodiesIn(server, "shipments"),
      [{ id: "anchor-1", product: "anchor" }],
    );
  });

  it("exports the header's functions and nothing else", async () => {
    const header = await output("cc", ["-E", "-P", join(prefix, "include/holdfast.h")]);
    const declared = [...new Set(header.match(/\bhf_\w+(?=\()/g))].sort();
    for (const [file, scope] of [
      ["libholdfast.so", "--dynamic"],
      ["libholdfast.a", "--extern-only"],
    ]) {
      const names = await output("nm", [
        scope,
        "--defined-only",
        "--just-symbols",
        join(libraries, file),
      ]);
      assert.deepEqual(
        names
          .split("\n")
          .filter((name) => /^[^:]+$/.test(name))
          .sort(),
        declared,
      );
    }
  });

  it("has a header that C++ takes", async () => {
    await output("c++", [
      "-Wall",
      "-Wextra",
      "-Werror",
      "-fsyntax-only",
      "-xc++",
      join(prefix, "include/holdfast.h"),
    ]);
  });
}

describeWithServer("the installed library", defineTests, { args: ["--config", SETTINGS] });
