// The three parts of the quickstart, and the queue and container that they share.
import { readFileSync } from "node:fs";
import { CosmosClient } from "@azure/cosmos";
import { ServiceBusAdministrationClient, ServiceBusClient } from "@azure/service-bus";

export const QUEUE = "ratings";

/** `env` holds what `holdfast env` prints. */
export async function connect(env) {
  const cosmos = new CosmosClient({ endpoint: env.COSMOS_ENDPOINT, key: env.COSMOS_KEY });
  const { database } = await cosmos.databases.createIfNotExists({ id: "shop" });
  const { container } = await database.containers.createIfNotExists({
    id: "ratings",
    partitionKey: "/product",
  });

  // This client always uses HTTPS, so it has to trust the authority that Holdfast made.
  const administration = new ServiceBusAdministrationClient(env.SERVICEBUS_CONNECTION_STRING, {
    tlsOptions: { ca: readFileSync(env.HOLDFAST_CA_FILE) },
  });
  if (!(await administration.queueExists(QUEUE))) {
    await administration.createQueue(QUEUE);
  }
  return { container, serviceBus: new ServiceBusClient(env.SERVICEBUS_CONNECTION_STRING) };
}

export async function sendRatings(sender, ratings) {
  await sender.sendMessages(ratings.map((rating) => ({ messageId: rating.id, body: rating })));
}

// Store first, complete second. A crash in between delivers the message again, and the upsert
// makes that harmless.
export async function storeRating(receiver, container, message) {
  await container.items.upsert(message.body);
  await receiver.completeMessage(message);
}

export async function listRatings(container) {
  const { resources } = await container.items.readAll().fetchAll();
  return resources;
}
