// What the library says to a broker that is not Holdfast, and makes of its answers.
import assert from "node:assert/strict";
import { once } from "node:events";
import { describe, it } from "node:test";
import rhea from "rhea";
import { LOOPBACK } from "../support/ports.js";
import { sleep } from "../support/waiting.js";
import { Puppet } from "./puppet.js";

const SETTLES_SECOND = 1;

function isNode(address) {
  return /\$(cbs|management)$/.test(address);
}

function echoTermini(link) {
  link.set_source(link.source);
  link.set_target(link.target);
}

/**
 * A broker that answers each request with an empty map, and the status that `statusOf` resolves to.
 * `onLink` gets each link on which it sends an entity's messages, and `onMessage` each event of a
 * message that is sent to one. The other options are the library's.
 * Resolves to {space, requests}, which are the events of those requests so far.
 */
async function scripted(t, { onLink, onMessage, statusOf = () => 200, ...options } = {}) {
  const requests = [];
  const broker = rhea.create_container({ sender_options: { rcv_settle_mode: SETTLES_SECOND } });
  broker.sasl_server_mechanisms.enable_anonymous();
  broker.options.autoaccept = false;
  broker.on("disconnected", () => {});
  broker.on("receiver_open", ({ receiver }) => echoTermini(receiver));
  broker.on("sender_open", ({ sender }) => {
    echoTermini(sender);
    if (!isNode(sender.source.address)) {
      onLink?.(sender);
    }
  });
  broker.on("message", async (event) => {
    const { message, receiver, connection, delivery } = event;
    if (!isNode(receiver.target.address)) {
      onMessage(event);
      return;
    }
    requests.push(event);
    delivery.accept();
    const status = await statusOf(message);
    connection
      .find_sender(({ target }) => target.address === message.reply_to)
      .send({ application_properties: { "status-code": status }, body: {} });
  });
  const listener = broker.listen({ host: LOOPBACK, port: 0 });
  await once(listener, "listening");
  t.after(() => listener.close());
  const connectionString =
    `Endpoint=sb://${LOOPBACK}:${listener.address().port};` +
    "SharedAccessKeyName=n;SharedAccessKey=k;UseDevelopmentEmulator=true";
  const env = { SERVICEBUS_CONNECTION_STRING: connectionString };
  return { space: await new Puppet(t).namespace({ env }, options), requests };
}

describe("the library with another broker", { concurrency: true }, () => {
  it("cannot say what became of a message whose link was closed under it", async (t) => {
    const onMessage = ({ receiver }) => receiver.close({ condition: "amqp:unauthorized-access" });
    const { space } = await scripted(t, { onMessage });
    await assert.rejects((await space.sender("q"))({}), { code: "uncertain" });
  });

  it("gives each connection a name of its own", async (t) => {
    const { space, requests } = await scripted(t);
    await space.receiver("q");
    await space.receiver("q");
    const [first, second] = requests.map(({ connection }) => connection.container_id);
    assert.notEqual(first, second);
  });

  it("uses handles again, since a broker allows only so many", async (t) => {
    const handles = [];
    const onLink = (link) => {
      handles.push(link.remote.attach.handle);
      link.local.attach.source = null;
      link.close({ condition: "com.microsoft:timeout" });
    };
    const { space, requests } = await scripted(t, { onLink });
    const receiver = await space.receiver("q", { anySession: true });
    while (handles.length < 10) {
      await receiver.take(1, 0);
    }
    assert.equal(requests.length, 1, "it has kept its connection");
    assert.ok(new Set(handles).size <= 2, `${handles}`);
  });

  it("names a lock's link, and takes \"accepted\" as any settlement's confirmation", async (t) => {
    let name;
    const onLink = (link) => {
      name = link.name;
      link.send({ body: "1" });
      link.on("released", ({ delivery }) =>
        delivery.update(true, rhea.message.accepted().described()),
      );
    };
    const { space, requests } = await scripted(t, { onLink });
    const receiver = await space.receiver("q");
    const held = await receiver.take();
    await receiver.settle("renew", held);
    await receiver.settle("abandon", held);
    assert.equal(requests.at(-1).message.application_properties["associated-link-name"], name);
  });

  it("gives up on a session whose renewals are slowly refused", async (t) => {
    const onLink = (link) => link.on("sender_draining", () => link.set_drained(true));
    const statusOf = ({ reply_to }) => (reply_to === "$cbs" ? 200 : sleep(150).then(() => 503));
    const { space } = await scripted(t, { onLink, statusOf, patienceMs: 200 });
    const receiver = await space.receiver("q", { sessionId: "s" });
    await assert.rejects(receiver.take(), { code: "unavailable", message: /renew the lock/ });
  });

  it("does not guess at what a hub's description lacks", async (t) => {
    const { space } = await scripted(t);
    const counting = space.puppet.call("countPartitions", { space: space.space, hub: "h" });
    await assert.rejects(counting, { message: /lacks partition_count/ });
    await assert.rejects(space.reader("h", { atEnd: true }), { message: /lacks last_enqueued/ });
  });
});
