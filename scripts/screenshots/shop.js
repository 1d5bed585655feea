// A small shop with traffic and troubles, for the console to show.
import { cosmosClient } from "../../tests/integration/support/cosmos.js";
import { producerClient } from "../../tests/integration/support/events.js";
import { httpRequest } from "../../tests/integration/support/http.js";
import { times } from "../../tests/integration/support/items.js";
import { serviceBusClient } from "../../tests/integration/support/servicebus.js";
import { sleep } from "../../tests/integration/support/waiting.js";

const named = (...names) => names.map((Name) => ({ Name }));

export const SETTINGS = {
  Databases: [
    {
      Name: "shop",
      Containers: [
        { Name: "products", PartitionKey: "/category" },
        { Name: "orders", PartitionKey: "/id" },
        { Name: "carts", PartitionKey: "/customerId" },
      ],
    },
    { Name: "warehouse", Containers: [{ Name: "stock", PartitionKey: "/id" }] },
  ],
  Queues: [
    ...named("payments", "emails"),
    { Name: "parcels", Properties: { RequiresSession: true } },
  ],
  Topics: [{ Name: "orders", Subscriptions: named("billing", "shipping") }],
  EventHubs: [
    { Name: "clicks", Properties: { PartitionCount: 4 }, ConsumerGroups: named("recommendations") },
  ],
};

const GOODS = ["Anchor", "Cleat", "Shackle", "Fender", "Compass", "Winch", "Lantern"];
const FINISHES = ["Brass", "Steel", "Bronze", "Galvanised", "Black"];
const PRODUCTS = times(140, (number) => ({
  id: `sku-${1000 + number}`,
  name: `${FINISHES[number % FINISHES.length]} ${GOODS[number % GOODS.length].toLowerCase()}`,
  category: number % 3 === 0 ? "deck" : "mooring",
  price: 4.5 + ((number * 37) % 190),
  inStock: number % 9 !== 0,
  size: { weightKg: 1 + (number % 12), lengthCm: 10 + (number % 40) },
}));

const FAULTS = [
  ["InvalidAmount", "amount must be a number", { amount: "19,90" }],
  ["UnknownCurrency", "there is no rate for EURO", { currency: "EURO" }],
  ["InvalidAmount", "amount must be above zero", { amount: -5 }],
  ["GatewayTimeout", "no answer after 30 seconds", {}],
  ["InvalidAmount", "amount must be a number", { amount: null }],
];
const BAD_PAYMENTS = 64;
const TICK_MS = 100;

function payment(number, fault) {
  const [deadLetterReason, deadLetterErrorDescription, wrong] = fault ?? [];
  return {
    messageId: `payment-${48210 + number}`,
    contentType: "application/json",
    applicationProperties: { channel: number % 4 ? "web" : "app", attempt: 1 },
    body: { order: `A-${48210 + number}`, amount: 12 + (number % 80), currency: "EUR", ...wrong },
    verdict: fault && { deadLetterReason, deadLetterErrorDescription },
  };
}

function operate(server, path) {
  const headers = { authorization: `Bearer ${server.env.HOLDFAST_KEY}` };
  return httpRequest(`${server.env.HOLDFAST_URL}/api/${path}`, { method: "POST", headers });
}

function containerIn(region, name) {
  const client = cosmosClient(region, { connectionPolicy: { enableEndpointDiscovery: false } });
  return client.database("shop").container(name);
}

async function makeConflicts(server) {
  const env = JSON.parse((await server.command("env", "--json", "--region", "south")).stdout);
  const south = { env, beforeClose: (cleanup) => server.beforeClose(cleanup) };
  await operate(server, "regions/south/isolate");
  for (const [quantity, region] of [server, south].entries()) {
    const { items } = containerIn(region, "carts");
    for (const { id } of PRODUCTS.slice(0, 3)) {
      await items.upsert({
        id: `cart-${id.slice(-2)}`,
        customerId: "c-7",
        product: id,
        quantity: quantity + 1,
      });
    }
  }
  await operate(server, "regions/south/heal");
}

async function makeDeadLetters(client) {
  const payments = times(BAD_PAYMENTS, (number) => payment(number, FAULTS[number % FAULTS.length]));
  const receiver = client.createReceiver("payments");
  await client.createSender("payments").sendMessages(payments);
  for (const { verdict } of payments) {
    const [message] = await receiver.receiveMessages(1);
    await receiver.deadLetterMessage(message, verdict);
  }
  await receiver.close();
}

export async function stock(server) {
  const { items } = containerIn(server, "products");
  for (const product of PRODUCTS) {
    await items.upsert(product);
  }
  await makeConflicts(server);
  await makeDeadLetters(serviceBusClient(server));
  await operate(server, "outbox/enable?database=shop&container=orders&to=parcels");
  const lacksSession = { id: "parcel-1", to: "parcels", body: { order: "A-48210" } };
  await containerIn(server, "orders").items.create({
    id: "A-48210",
    total: 31,
    $outbox: [lacksSession],
  });
  await operate(server, "regions/west/delay?ms=40");
}

/** Goes on, rising and falling, until the signal says to stop. */
export async function trade(server, signal) {
  const client = serviceBusClient(server);
  const products = containerIn(server, "products");
  const senders = ["payments", "orders"].map((name) => client.createSender(name));
  const emails = client.createSender("emails");
  const clicks = producerClient(server, "clicks");
  for (const path of [
    "payments",
    "orders/Subscriptions/billing",
    "orders/Subscriptions/shipping",
  ]) {
    const receiver = client.createReceiver(path);
    receiver.subscribe(
      { async processMessage() {}, processError: async ({ error }) => console.error(error) },
      { maxConcurrentCalls: 8 },
    );
  }
  for (let tick = 0; !signal.aborted; tick++) {
    const busy = Math.round(9 + 5 * Math.sin(tick / 70) + 2 * Math.sin(tick / 17));
    const some = (make) => times(busy, (number) => make(tick * busy + number));
    const product = (number) => PRODUCTS[number % PRODUCTS.length];
    await Promise.all([
      sleep(TICK_MS),
      ...some(product).map(({ id, category }) => products.item(id, category).read()),
      products.items.upsert(product(tick)),
      ...senders.map((sender) => sender.sendMessages(some(payment))),
      tick % 5 === 0 &&
        emails.sendMessages({
          messageId: `receipt-${tick}`,
          body: { template: "receipt", order: `A-${48210 + tick}` },
        }),
      clicks.sendBatch(some((number) => ({ body: { page: `/products/${product(number).id}` } }))),
    ]);
  }
}
