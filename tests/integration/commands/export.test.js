// `holdfast export`: its formats, and what an export that ends early leaves behind.
import assert from "node:assert/strict";
import { lstatSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, it } from "node:test";
import {
  EXIT,
  fileWith,
  holdfastOnTerminal,
  itemsIn,
  jsonLines,
  nameOf,
  plainItems,
} from "../support/commands.js";
import { createContainer } from "../support/cosmos.js";
import { Child, temporaryDirectory } from "../support/process.js";
import { page, startScriptedServer } from "../support/scripted.js";
import { BINARY, describeOnEachEngine, holdfast } from "../support/server.js";
import { eventually } from "../support/waiting.js";

function parseLines(text) {
  const lines = text.split("\n");
  assert.equal(lines.pop(), "");
  return lines.map((line) => JSON.parse(line));
}

describeOnEachEngine("holdfast export", (server) => {
  async function containerWith(text) {
    const container = await createContainer(server);
    const { stderr } = await server.command("import", nameOf(container), fileWith(text));
    assert.equal(stderr, "");
    return nameOf(container);
  }

  for (const [file, parse] of [
    ["items.json", JSON.parse],
    ["items.jsonl", parseLines],
  ]) {
    it(`writes many pages to ${file}, which imports again`, async () => {
      const items = plainItems(Array.from({ length: 2100 }, (_, n) => ({ id: `é${n}`, pk: n })));
      const name = await containerWith(jsonLines(items));
      const path = fileWith("an older export", file);
      const { stdout } = await server.command("export", name, path, "--json");
      assert.equal(JSON.parse(stdout).exported, items.length);
      assert.deepEqual(plainItems(parse(readFileSync(path, "utf8"))), items);
      assert.deepEqual(readdirSync(dirname(path)), [file]);

      const copy = await createContainer(server);
      await server.command("import", nameOf(copy), path);
      assert.deepEqual(await itemsIn(copy), items);
    });
  }

  it("writes only the items to standard output, with their digits intact", async () => {
    const name = await containerWith('{"id":"a","big":12345678901234567890123,"price":1.50}');
    const { stdout, stderr } = await server.command("export", name);
    assert.equal(parseLines(stdout).length, 1);
    assert.match(stdout, /"big":12345678901234567890123,"price":1\.50,/);
    assert.match(stderr, /^Exported 1 item /);
  });

  it("writes an empty container in either format, and in no other", async () => {
    const name = await containerWith("");
    const exported = (format) => server.command("export", name, "-", "--format", format);
    assert.equal((await exported("array")).stdout, "[]\n");
    assert.equal((await exported("lines")).stdout, "");
    assert.match((await exported("csv")).stderr, /--format must be array or lines/);
  });

  it("writes through a link instead of replacing it", async () => {
    const target = fileWith("");
    const link = join(temporaryDirectory(), "link");
    symlinkSync(target, link);
    await server.command("export", await containerWith('{"id":"a"}'), link);
    assert.ok(lstatSync(link).isSymbolicLink());
    assert.equal(parseLines(readFileSync(target, "utf8"))[0].id, "a");
  });

  it("draws a progress bar on a terminal", async () => {
    const args = [await containerWith('{"id":"a"}'), fileWith(""), "--data", server.data];
    const { stdout } = await holdfastOnTerminal(["export", ...args]);
    assert.match(stdout, /Exporting \[#+\] 100%.*Exported 1 item /s);
  });
});

describe("an export that ends early", () => {
  const onePageThen = (answer) => (_, n) => (n === 0 ? page([{ id: "a" }], "more") : answer);

  function assertUntouched(path) {
    assert.equal(readFileSync(path, "utf8"), "an older export");
    assert.deepEqual(readdirSync(dirname(path)), ["items"]);
  }

  it("leaves the file as it was after a failure", async (t) => {
    const { env } = await startScriptedServer(t, onePageThen({ status: 404 }));
    const path = fileWith("an older export");
    assert.equal((await holdfast(["export", "d/c", path], { env })).status, EXIT.notFound);
    assertUntouched(path);
  });

  it("leaves the file as it was after an interrupt", async (t) => {
    const { env, requests } = await startScriptedServer(t, onePageThen(undefined));
    const path = fileWith("an older export");
    const child = new Child(BINARY, ["export", "d/c", path], { env });
    await eventually("the second request", () => requests.length === 2);
    assert.equal((await child.stop("SIGTERM")).signal, "SIGTERM");
    assertUntouched(path);
  });

  for (const format of ["array", "lines"]) {
    it(`leaves ${format} on standard output unfinished`, async (t) => {
      const { env } = await startScriptedServer(t, onePageThen({ status: 404 }));
      const { status, stdout } = await holdfast(["export", "d/c", "--format", format], { env });
      assert.equal(status, EXIT.notFound);
      assert.match(stdout, /\{"id":"a"$/);
    });
  }
});
