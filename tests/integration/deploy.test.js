// The files of deploy/, and `make cluster`. The drill runs the same files under faults.
import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "node:test";
import {
  Child,
  output,
  OWN_USER_NAMESPACE,
  PROJECT_ROOT,
  run,
  temporaryDirectory,
} from "./support/process.js";
import { BINARY } from "./support/server.js";
import { eventually } from "./support/waiting.js";

const EXAMPLE = JSON.parse(readFileSync(join(PROJECT_ROOT, "deploy/layout.example.json")));
const GROUP_AND_OTHERS = 0o077;

async function render(changes = {}, directory = temporaryDirectory()) {
  const layout = join(temporaryDirectory(), "layout.json");
  writeFileSync(layout, JSON.stringify({ ...EXAMPLE, binary: BINARY, ...changes }));
  const args = ["deploy/render.js", layout, directory];
  const result = await run(process.execPath, args, { cwd: PROJECT_ROOT });
  const paths = readdirSync(directory, { recursive: true }).map((name) => join(directory, name));
  return { ...result, directory, files: paths.filter((path) => statSync(path).isFile()) };
}

describe("deploy/render.js", () => {
  it("writes units that systemd accepts", async (t) => {
    if ((await run("systemd-analyze", ["--version"])).status !== 0) {
      t.skip("systemd is not installed");
      return;
    }
    const { files } = await render();
    const units = files.filter((path) => /\/(a|front)\/systemd\//.test(path));
    assert.equal(units.length, 4);
    const { status, stderr } = await run("systemd-analyze", ["verify", ...units]);
    assert.equal(status, 0, stderr);
    assert.doesNotMatch(stderr, /holdfast/);
  });

  it("writes a configuration that HAProxy accepts", async () => {
    const { directory } = await render();
    const file = join(directory, "front/haproxy/haproxy.cfg");
    await output("/usr/sbin/haproxy", ["-c", "-dW", "-f", file]);
  });

  it("keeps its secrets private, and keeps them when it is run again", async () => {
    const { directory, files } = await render();
    const password = readFileSync(join(directory, "secrets/holdfast.password"), "utf8");
    const isSecret = (text) => text.includes(password) || text.includes("PRIVATE KEY");
    const secretFiles = files.filter((path) => isSecret(readFileSync(path, "utf8")));
    assert.ok(secretFiles.includes(join(directory, "b/node/pgpass")));
    for (const path of secretFiles) {
      assert.equal(statSync(path).mode & GROUP_AND_OTHERS, 0, path);
    }

    const lasting = ["b/node/pgpass", "b/etcd/authority.pem"];
    const contents = () => lasting.map((name) => readFileSync(join(directory, name), "utf8"));
    const before = contents();
    assert.equal((await render({}, directory)).status, 0);
    assert.deepEqual(contents(), before);
  });

  for (const [changes, cause] of [
    [{ hostname: undefined }, /"hostname" is missing/],
    [{ hostName: "a" }, /no setting "hostName"/],
    [{ hostname: "two words" }, /"hostname" must be made of/],
    [{ zones: { ...EXAMPLE.zones, c: EXAMPLE.zones.a } }, /an IPv4 address each/],
    [{ leaderSeconds: 1 }, /"leaderSeconds" must be/],
  ]) {
    it(`refuses a layout where ${cause.source}`, async () => {
      const { status, stderr } = await render(changes);
      assert.equal(status, 1);
      assert.match(stderr, cause);
    });
  }
});

it("make cluster starts, says how to connect, and leaves nothing after Ctrl-C", async (t) => {
  // Its ports are fixed, so it gets a loopback of its own.
  const network = [...OWN_USER_NAMESPACE, "--net", "sh", "-c"];
  const probe = await run("unshare", [...network, "ip link set lo up"]);
  if (probe.status !== 0) {
    t.skip(`no network namespace can be made here: ${probe.stderr}`);
    return;
  }
  const script = `ip link set lo up && exec "${process.execPath}" deploy/loopback.js`;
  const options = { cwd: PROJECT_ROOT, env: { HOLDFAST_BINARY: BINARY }, orphanSignal: "TERM" };
  const cluster = new Child("unshare", [...network, script], options);
  t.after(() => cluster.stop("SIGTERM"));
  await eventually("the cluster", () => !cluster.running || /Ctrl-C/.test(cluster.stdout));
  assert.match(cluster.stdout, /eval "\$\(\S+ env --data \S+\)"/, cluster.stderr);
  const [directory] = cluster.stdout.match(/\S+\/holdfast-cluster-\w+/);
  const processes = async () => (await run("pgrep", ["--full", directory])).stdout;
  assert.notEqual(await processes(), "");

  assert.equal((await cluster.stop("SIGINT")).status, 0, cluster.stderr);
  assert.equal(await processes(), "");
  assert.ok(!existsSync(directory));
});
