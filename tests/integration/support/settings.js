// Servers with settings files, which a test may change between starts.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { fileWith } from "./commands.js";
import { newServer } from "./server.js";
import { createReceiver, receive, serviceBusClient } from "./servicebus.js";

function textOf(settings) {
  const isText = typeof settings === "string" || Buffer.isBuffer(settings);
  return isText ? settings : JSON.stringify(settings);
}

/** The path of a new settings file. `settings` is its text, or a value to write as JSON. */
export function settingsFile(settings, name = "settings.json") {
  return fileWith(textOf(settings), name);
}

/** The Service Bus emulator's Config.json around one namespace's lists. */
export function emulatorSettings(lists) {
  return { UserConfig: { Namespaces: [{ Name: "sbemulatorns", ...lists }] } };
}

/** The Event Hubs emulator's Config.json around its hubs. */
export function hubEmulatorSettings(Entities, namespace = {}) {
  const NamespaceConfig = [{ Type: "EventHub", Name: "emulatorNs1", Entities, ...namespace }];
  return { UserConfig: { NamespaceConfig, LoggingConfig: { Type: "File" } } };
}

/**
 * A running server for test `t`, and `apply`, which restarts it with other settings.
 * If `apply` rejects, the server stays stopped until the next call.
 */
export async function startWithSettings(t, settings, { args = [], ...options } = {}) {
  const path = settingsFile(settings);
  const server = newServer(t, { ...options, args: ["--config", path, ...args] });
  let running = await server.start();
  const apply = async (changed) => {
    await running?.stop();
    running = undefined;
    writeFileSync(path, textOf(changed));
    running = await server.start();
  };
  return { server, apply };
}

/** What `holdfast env` gives with those options. */
export async function connectionStringOf(server, ...options) {
  const { status, stdout, stderr } = await server.command("env", "--json", ...options);
  assert.equal(status, 0, stderr);
  return JSON.parse(stdout).SERVICEBUS_CONNECTION_STRING;
}

/** Calls `use` with an SDK client that is closed at once, and so never meets a restart. */
export async function withClient(server, connectionString, use) {
  const client = serviceBusClient(server, connectionString);
  try {
    return await use(client);
  } finally {
    await client.close();
  }
}

export function send(server, entity, messages, connectionString) {
  return withClient(server, connectionString, (client) =>
    client.createSender(entity).sendMessages(messages),
  );
}

/** Takes exactly `count` messages from a queue, or from a subscription given by its path. */
export function take(server, path, count, connectionString) {
  return withClient(server, connectionString, (client) =>
    receive(createReceiver(client, path, { receiveMode: "receiveAndDelete" }), count),
  );
}

/** The bodies of all that an entity holds, which stay there. */
export async function bodiesIn(server, path, connectionString) {
  const ALL = 100;
  const messages = await withClient(server, connectionString, (client) =>
    createReceiver(client, path).peekMessages(ALL),
  );
  return messages.map(({ body }) => body);
}
