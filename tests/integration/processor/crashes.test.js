// Crashes at every step between receiving a message and settling it. Each step has a trial of its
// own, with one input. All trials are brought to their steps, so that one crash serves them all.
import assert from "node:assert/strict";
import { before, it } from "node:test";
import { uniqueName } from "../support/names.js";
import { describeWithServer } from "../support/server.js";
import { launchWorker, startWorker } from "./programs.js";
import { DELIVERY, Proxy, SENDING, SENT, SETTLED, SETTLING } from "./proxy.js";
import { disconnect, messagesIn, MODES, newTarget, Stage } from "./stage.js";
import { append, begin, create, inputsOf, patch, send, WORK_ID } from "./steps.js";

const RIVAL = "rival";

const NO_EFFECT = "had no effect";
const DOUBLE_EFFECT = "had its effect twice";
const NEVER_SENT = "never sent its message";
const SENT_TWICE = "sent its message twice";
const GHOST = "sent a message about data that did not exist";
const DEAD_LETTER = "became a dead letter";

// A workload with a rival has another input write the same item between crash and redelivery.
const WORKLOADS = [
  {
    title: "a new item under /id",
    keyPath: "/id",
    steps: (input) => [begin(WORK_ID), create(input, WORK_ID)],
  },
  {
    title: "an item that is read and rewritten under /id",
    keyPath: "/id",
    hasRival: true,
    steps: (input) => [begin("tally"), append(input, "tally")],
  },
  {
    title: "a new item and a patch under a shared key",
    keyPath: "/pk",
    hasRival: true,
    seed: { id: "tally", pk: "p", inputs: [] },
    effects: 2,
    steps: (input) => [begin("p"), create(input, WORK_ID, "p"), patch(input, "tally")],
  },
];

function countOf(input, inputs) {
  return inputs.filter((each) => each === input).length;
}

/** The trials of one kind of worker, one for each step. */
class Sweep {
  trials = [];

  constructor(server, victim, options) {
    Object.assign(this, { server, victim, effects: 1 }, options);
  }

  async runToEachStep() {
    this.target = await newTarget(this.server, this.hasRelay);
    while (this.trials.at(-1)?.steps.at(-1) !== SETTLED) {
      this.trials.push(await this.#runToStep(this.trials.length + 1));
    }
  }

  async noteGhosts() {
    const told = await this.#told();
    for (const trial of this.trials.filter(({ input }) => told.includes(input))) {
      if (!(await trial.stage.effects()).includes(trial.input)) {
        trial.faults.push(GHOST);
      }
    }
  }

  async runRivals() {
    const { server, target, trials } = this;
    const stage = await Stage.open(server, { target });
    const worker = await stage.start({ containers: trials.map((trial) => trial.stage.container) });
    const messages = trials.map(({ input }, container) => {
      const [first, ...rest] = this.#script(`${RIVAL} of ${input}`);
      return { messageId: `${RIVAL}-${container}`, body: [{ ...first, container }, ...rest] };
    });
    await stage.send(messages);
    await stage.untilSettled();
    await worker.stop();
  }

  async recover() {
    for (const trial of this.trials) {
      trial.proxy.reset();
    }
    for (const trial of this.trials) {
      trial.worker ??= await startWorker(this.server, trial.settings);
      await trial.stage.untilSettled();
      await (this.program ? trial.worker.kill() : trial.worker.stop());
      trial.proxy.close();
    }
  }

  /** Resolves to what went wrong, as {fault, input, step}. */
  async audit() {
    await Promise.all(this.trials.map(({ stage }) => stage.untilRelayed()));
    const told = await this.#told();
    const findings = [];
    for (const { stage, input: own, steps, faults } of this.trials) {
      const effects = await stage.effects();
      const note = (input, fault) => findings.push({ input, fault, steps });
      faults.forEach((fault) => note(own, fault));
      for (const input of this.hasRival ? [own, `${RIVAL} of ${own}`] : [own]) {
        const checks = {
          [NO_EFFECT]: countOf(input, effects) < this.effects,
          [DOUBLE_EFFECT]: countOf(input, effects) > this.effects,
          [NEVER_SENT]: countOf(input, told) === 0,
          [SENT_TWICE]: countOf(input, told) > 1,
        };
        Object.entries(checks).forEach(([fault, isFound]) => isFound && note(input, fault));
      }
      if ((await stage.deadLetterCount()) > 0) {
        note(own, DEAD_LETTER);
      }
    }
    return findings;
  }

  #script(input) {
    return [...this.steps(input), send(input, this.target)];
  }

  async #told() {
    return inputsOf((await messagesIn(this.server, this.target)).map(({ body }) => body));
  }

  async #runToStep(number) {
    const { server, victim, hasRelay, isHub, keyPath, target, program, sendsFirst } = this;
    // A dead worker's lock has to run out, but locks do not outlive the server.
    const lock = victim === "worker" ? { LockDuration: "PT1S", MaxDeliveryCount: 100 } : {};
    const source = isHub ? {} : lock;
    const stage = await Stage.open(server, { hasRelay, isHub, source, keyPath, target });
    if (this.seed) {
      await stage.container.items.create(this.seed);
    }
    const input = uniqueName("input");
    const body = program ? { id: input, inputs: [input] } : this.#script(input);
    await stage.send({ messageId: input, body });

    const proxy = await Proxy.open(server);
    const reached = proxy.stopAt(input, (step, count) => count === number || step === SETTLED);
    const stream = { instance: "only" };
    const options = { env: proxy.env, threads: 1, stream, program, sendsFirst, to: target };
    const settings = stage.settings(options);
    const worker = launchWorker(server, settings);
    const steps = await worker.during(reached);
    const trial = { stage, input, proxy, settings, worker, steps, faults: [] };
    if (victim === "worker") {
      await worker.kill();
      trial.worker = undefined;
    }
    return trial;
  }
}

function assertCovers(sweep) {
  const crashedAt = sweep.trials.map(({ steps }) => steps.at(-1)).join("\n");
  const expected = [DELIVERY, "POST .*/docs", "answer to POST .*/docs", SETTLED];
  expected.push(sweep.isHub ? "PUT .*checkpoint.*" : SETTLING);
  expected.push(...(sweep.hasRelay ? [] : [SENDING, SENT]));
  expected.forEach((step) => assert.match(crashedAt, new RegExp(`^${step}$`, "m")));
}

function defineSweeps(server, victim) {
  const sweeps = [];
  function define(title, options, check) {
    const sweep = new Sweep(server, victim, options);
    sweeps.push(sweep);
    it(title, async (t) => {
      t.diagnostic(`${sweep.trials.length} steps`);
      assertCovers(sweep);
      check(await sweep.audit());
    });
  }

  for (const { title: mode, hasRelay } of MODES) {
    for (const isHub of [false, true]) {
      for (const workload of WORKLOADS) {
        const title = `${workload.title}, from a ${isHub ? "hub" : "queue"}, ${mode}`;
        define(title, { ...workload, hasRelay, isHub }, (found) => assert.deepEqual(found, []));
      }
    }
  }

  const naive = { program: "naive_worker", keyPath: "/id" };
  const finds = (fault) => (found) => assert.ok(found.some((each) => each.fault === fault));
  define("catches a naive worker that sends first", { ...naive, sendsFirst: true }, finds(GHOST));
  define("catches a naive worker that commits first", naive, finds(NEVER_SENT));
  return sweeps;
}

for (const victim of ["worker", "server"]) {
  describeWithServer(`one effect and one message, wherever the ${victim} crashes`, (server) => {
    const sweeps = defineSweeps(server, victim);
    const inEach = (act) => Promise.all(sweeps.map(act));
    before(async () => {
      await inEach((sweep) => sweep.runToEachStep());
      if (victim === "server") {
        await disconnect(server);
        await server.kill();
        await server.start();
      }
      await inEach((sweep) => sweep.noteGhosts());
      await inEach((sweep) => sweep.hasRival && sweep.runRivals());
      await inEach((sweep) => sweep.recover());
    });
  });
}
