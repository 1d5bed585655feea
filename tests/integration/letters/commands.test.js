// The dead-letter tools as people use them: files from editors, terminals, questions and mistakes.
import assert from "node:assert/strict";
import { it } from "node:test";
import { fileWith, holdfastOnTerminal } from "../support/commands.js";
import {
  ask,
  dlq,
  groupWithLetters,
  queueWithLetters,
  queueWithManyLetters,
  report,
  sequencesOf,
} from "../support/letters.js";
import { describeWithServer, holdfast } from "../support/server.js";
import { createQueue, numbered, openTopic } from "../support/servicebus.js";
import { startWithSettings } from "../support/settings.js";

const MARK = "\ufeff";
const utf16 = (text) => Buffer.from(text, "utf16le");

// The letter's body, the file, and the body that results or the refusal.
const CORRECTIONS = {
  "a byte order mark": ['{"a":1}', `${MARK}{"a":"é"}`, '{"a":"é"}'],
  "UTF-16, as PowerShell saves": ['{"a":1}', utf16(`${MARK}{\r\n"a":"😀"}\r\n`), '{\n"a":"😀"}'],
  "big-endian UTF-16": ["A-17", utf16(`${MARK}A-18`).swap16(), "A-18"],
  "an editor's last line end": ["A-17", "A-18\n", "A-18"],
  "line ends that the letter had": ["a,b\r\n1,x\r\n", "a,b\r\n1,2\r\n", "a,b\r\n1,2\r\n"],
  "text in place of a garbled body": [Buffer.from([233]), utf16(`${MARK}é`), "é"],
  "UTF-16 in place of UTF-16": [utf16(`${MARK}a`), utf16(`${MARK}b\n`), utf16(`${MARK}b\n`)],
  "Windows-1252": ["cafe", Buffer.from("café", "latin1"), /not text in UTF-8.*--raw/],
  "UTF-16 without a mark": ["a", utf16("b"), /not text in UTF-8.*--raw/],
  "UTF-16 that is cut short": ["a", utf16(`${MARK}bc`).subarray(0, 5), /not text in UTF-8/],
  "a slip in JSON": ['{"a":1}', '{"a":1,}', /the letter's body is JSON, and this is not/],
  "a comment above JSON": ['{"a":1}', '// mended\n{"a":2}', /body is JSON, and this is not/],
  "an empty file": ["a", "\n", /it is empty; give --raw/],
};

function defineFileTests(server) {
  async function bodyIn(name) {
    const [{ body, bodyBase64 }] = await report(server, "peek", name);
    return body === undefined ? Buffer.from(bodyBase64, "base64") : Buffer.from(body);
  }

  for (const [title, [former, file, expected]] of Object.entries(CORRECTIONS)) {
    it(`--body-file with ${title}`, async () => {
      const { name } = await queueWithLetters(server, [{ body: Buffer.from(former) }]);
      const args = ["resubmit", name, "--sequence", "1", "--body-file", fileWith(file)];
      const isRefused = expected instanceof RegExp;
      if (isRefused) {
        const { status, stderr } = await server.command("dlq", ...args);
        assert.equal(status, 1);
        assert.match(stderr, expected);
      }
      await dlq(server, ...args, ...(isRefused ? ["--raw"] : []));
      assert.deepEqual(await bodyIn(name), Buffer.from(isRefused ? file : expected));
    });
  }

  it("a body of nearly the largest size can be shown and corrected", async () => {
    const [former, corrected] = ["a", "b"].map((letter) => letter.repeat(16_000_000));
    const settings = { maxMessageSizeInKilobytes: 16_384 };
    const { name } = await queueWithLetters(server, [{ body: Buffer.from(former) }], settings);
    const [{ bodySize, body }] = await dlq(server, "list", name);
    assert.deepEqual([bodySize, body], [former.length, former.slice(0, 256)]);
    await dlq(server, "resubmit", name, "--sequence", "1", "--body-file", fileWith(corrected));
    assert.ok(String(await bodyIn(name)) === corrected);
  });

  it("show --body gives the exact bytes, and send reads them from its input", async () => {
    const body = "one\r\n\x1b[2Jtwo\n";
    const { name } = await queueWithLetters(server, [{ body: Buffer.from(body) }]);
    const { stdout: input } = await server.command(
      "dlq",
      "show",
      name,
      "--sequence",
      "1",
      "--body",
    );
    await holdfast(["send", name, "--body-file", "-", "--data", server.data], { input });
    assert.equal(String(await bodyIn(name)), body);
  });
}

function defineTerminalTests(server) {
  const onTerminal = (args, input) =>
    holdfastOnTerminal([...args, "--data", server.data], { input });

  it("users' text cannot command a terminal", async () => {
    const text = "\x1b[2J\u009b\u202eowned";
    const { name } = await queueWithLetters(server, [
      { body: Buffer.from(text), messageId: text, applicationProperties: { why: text, [text]: 1 } },
    ]);
    const show = ["dlq", "show", name, "--sequence", "1"];
    const commands = [
      ["dlq", "list", name],
      ["dlq", "list", name, "--json"],
      ["dlq", "reasons", name],
      ["dlq", "export", name],
      show,
      [...show, "--json"],
      [...show, "--body"],
      ["send", name, "x", "--message-id", text],
      ["peek", name],
    ];
    for (const args of commands) {
      const { stdout } = await onTerminal(args);
      assert.ok(stdout.includes("\\u001b[2J\\u009b\\u202eowned"), stdout);
      assert.ok(
        ["\x1b", "\u009b", "\u202e"].every((character) => !stdout.includes(character)),
        stdout,
      );
    }
  });

  it("purging, and resubmitting all, ask first", async () => {
    const { name } = await queueWithLetters(server, numbered(3));
    const unasked = [
      [["purge", name, "--sequence", "1"], /would purge 1 dead letter of .*; give --yes/],
      [["resubmit", name, "--all"], /would resubmit 3 dead letters of .*; give --yes/],
    ];
    for (const [args, sentence] of unasked) {
      assert.match((await server.command("dlq", ...args)).stderr, sentence);
    }
    assert.match(
      (await onTerminal(["dlq", "purge", name, "--all"], "n\n")).stdout,
      /nothing was changed/,
    );
    await onTerminal(["dlq", "purge", name, "--sequence", "1", "--sequence", "3"], "y\n");
    assert.deepEqual(sequencesOf(await dlq(server, "list", name)), [2]);
    const audited = (await server.api("GET", "audit?limit=1000")).json.filter(({ target }) =>
      target.includes(name),
    );
    assert.deepEqual(
      audited.map(({ action, detail }) => [action, detail]),
      [["dead-letters purge", "2 purged"]],
    );
  });
}

function defineMistakeTests(server) {
  it("a command that is mistaken says so, and changes nothing", async () => {
    const { name } = await queueWithLetters(server, numbered(1));
    const topic = await openTopic(server, { s: {} });
    const sessions = await createQueue(server, { requiresSession: true });
    const mistakes = [
      [["dlq", "purge", name, "--yes"], 2, /either --sequence N, or --all/],
      [["dlq", "purge", name, "--all", "--limit", "1", "--yes"], 2, /purge takes no --limit/],
      [["dlq", "purge", name, "--all", "--search", "", "--yes"], 2, /--search needs a value/],
      [["dlq", "resubmit", name, "--sequence", "one"], 2, /takes a whole number/],
      [["dlq", "resubmit", name, "--sequence", "1", "--properties", "a=b"], 2, /a JSON object/],
      [["dlq", "resubmit", name, "--sequence", "1", "--body-file", "absent"], 1, /open absent/],
      [["dlq", "show", name, "--sequence", "2"], 3, /has no dead letter 2/],
      [["dlq", "list", "absent"], 3, /'absent' could not be found/],
      [["dlq", "list", name, "--namespace", "absent"], 3, /absent/],
      [["dlq", "list", topic.name], 1, /no dead letters of its own; name .*\/Subscriptions\/NAME/],
      [["send", name], 2, /either BODY or --body-file/],
      [["send", `${topic.name}/Subscriptions/s`, "x"], 4, /send to its topic/],
      [["send", `${name}/$DeadLetterQueue`, "x"], 4, /cannot be sent to a dead-letter queue/],
      [["send", sessions, "x"], 4, /has no SessionId/],
      [["send", name, "--body-file", fileWith("x".repeat(300_000))], 1, /takes 262144/],
      [["send", name, "x", "--properties", '{"a":[]}'], 1, /the property 'a' must be/],
      [["peek", name, "--partition", "0"], 1, /only a hub has partitions/],
    ];
    for (const [args, expected, sentence] of mistakes) {
      const { status, stderr } = await server.command(...args);
      assert.match(stderr, sentence);
      assert.equal(status, expected, stderr);
    }
    assert.deepEqual(sequencesOf(await dlq(server, "list", name)), [1]);
    assert.deepEqual(await report(server, "peek", name), []);
  });

  it("a purge whose filter is misspelt or misplaced does not become a purge of all", async () => {
    const { name: entity } = await queueWithLetters(server, numbered(1));
    const orders = [
      [{}, {}],
      [{}, { all: true, reasons: "Other" }],
      [{}, { all: true, reason: 7 }],
      [{}, { all: true, reason: null }],
      [{}, { all: true, sequences: [2] }],
      [{}, { sequences: [-1] }],
      [{ reason: "Other" }, { all: true }],
    ];
    for (const [parameters, order] of orders) {
      const { status } = await ask(server, "dead-letters/purge", { entity, ...parameters }, order);
      assert.equal(status, 400, JSON.stringify(order));
    }
    assert.equal((await dlq(server, "list", entity)).length, 1);
  });

  it("a list pages by itself, and --limit ends it", async () => {
    const { name } = await queueWithManyLetters(server, 4200);
    const sequences = sequencesOf(await dlq(server, "list", name));
    assert.deepEqual(
      sequences,
      numbered(4200).map(({ body }) => body + 1),
    );
    const { stdout } = await server.command("dlq", "list", name, "--from", "7", "--limit", "2");
    assert.match(stdout, /^sequenceNumber +enqueuedTime .*\n[- ]+\n7 .*TTLExpired.* 6\n8 .* 7\n$/);
  });

  it("reasons beyond a thousand are counted together", async () => {
    const { path } = await groupWithLetters(server, 1003, (n) => `order ${n}`);
    const reasons = await dlq(server, "reasons", path);
    assert.deepEqual([reasons.length, reasons.at(-1)], [1001, { reason: null, count: 3 }]);
  });
}

it("entities lists more than the broker surveys in one step, in order", async (t) => {
  const names = numbered(2100).map(({ body }) => `q${body}`);
  const { server } = await startWithSettings(t, { Queues: names.map((Name) => ({ Name })) });
  const entities = await report(server, "entities");
  assert.deepEqual(
    entities.map(({ path }) => path),
    names.sort(),
  );
});

describeWithServer(
  "the dead-letter commands",
  (server) => {
    defineFileTests(server);
    defineTerminalTests(server);
    defineMistakeTests(server);
  },
  { concurrency: true },
);
