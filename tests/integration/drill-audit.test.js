// The drill is only as good as its audit, so each of its checks is shown a history that breaks it.
import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { audit, emptyHistory } from "../drill/audit.js";

function goodRun() {
  const history = {
    ...emptyHistory(),
    incremented: [{ id: "c", value: 1, atMs: 10 }],
    counterRead: [{ id: "c", value: 0, beganMs: 9, atMs: 11 }],
    inserted: [{ number: 1 }],
    sent: [{ number: 2 }],
    delivered: [10, 20].map((atMs) => ({ number: 2, atMs })),
    completed: [{ number: 2, atMs: 21 }],
    published: [3, 5].map((number) => ({ partitionId: "0", number })),
    eventRead: [{ partitionId: "0", sequenceNumber: 1, number: 4 }],
    failed: [
      { code: 503 },
      { code: "ServiceBusy", retryable: true },
      { code: "GeneralError", message: "EPIPE: write EPIPE" },
      { code: "GeneralError", message: "GeneralError: EPIPE: write EPIPE" },
    ],
  };
  const writers = ["a", "b"].map((address, term) => ({ shard: 1, term, address }));
  const end = { counters: { c: 1 }, records: [1], partitions: { 0: [3, 4, 5] }, writers };
  return { history, end };
}

const BREACHES = [
  [/two updates/, ({ history }) => history.incremented.push({ id: "c", value: 1, atMs: 12 })],
  [/ends at 0/, ({ end }) => (end.counters.c = 0)],
  [/ends at undefined/, ({ end }) => delete end.counters.c],
  [/was read as 0/, ({ history }) => (history.counterRead[0].beganMs = 10.5)],
  [/document 1 is lost/, ({ end }) => end.records.pop()],
  [/message 2 is lost/, ({ history }) => (history.delivered = [])],
  [/came back/, ({ history }) => history.delivered.push({ number: 2, atMs: 22 })],
  [/event 5 is lost/, ({ end }) => end.partitions[0].pop()],
  [/twice or out of order/, ({ end }) => end.partitions[0].reverse()],
  [/is not there now/, ({ end }) => end.partitions[0].splice(1, 1)],
  [/not worth retrying/, ({ history }) => history.failed.push({ code: 404 })],
  [/a wrote to shard 1/, ({ end }) => end.writers.push({ shard: 1, term: 1, address: "a" })],
];

describe("the drill's audit", () => {
  it("allows what a correct cluster may do", () => {
    const { history, end } = goodRun();
    assert.deepEqual(audit(history, end), []);
  });

  for (const [complaint, breach] of BREACHES) {
    it(`finds: ${complaint.source}`, () => {
      const run = goodRun();
      breach(run);
      const problems = audit(run.history, run.end);
      assert.equal(problems.length, 1, problems.join("\n"));
      assert.match(problems[0], complaint);
    });
  }
});
