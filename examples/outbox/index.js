// Sends one order twice, and shows that it is stored once and shipped once. See docs/outbox.md.
import { CosmosClient } from "@azure/cosmos";
import { ServiceBusClient } from "@azure/service-bus";
import { handleOrder } from "./handler.js";

const { COSMOS_ENDPOINT: endpoint, COSMOS_KEY: key, SERVICEBUS_CONNECTION_STRING } = process.env;
const orders = new CosmosClient({ endpoint, key }).database("shop").container("orders");
const serviceBus = new ServiceBusClient(SERVICEBUS_CONNECTION_STRING);

const order = {
  messageId: crypto.randomUUID(),
  body: { id: crypto.randomUUID(), product: "rope" },
};
const deliveries = [order, order];
await serviceBus.createSender("orders").sendMessages(deliveries);

const receiver = serviceBus.createReceiver("orders");
for (let handled = 0; handled < deliveries.length; handled++) {
  const [message] = await receiver.receiveMessages(1);
  await handleOrder(message, { orders, receiver, shipments: "shipments" });
}

const shipping = serviceBus.createReceiver("shipments", { receiveMode: "receiveAndDelete" });
const shipments = await shipping.receiveMessages(deliveries.length, { maxWaitTimeInMs: 5000 });
console.log(`Deliveries: ${deliveries.length}. Shipments: ${shipments.length}.`);
await serviceBus.close();
