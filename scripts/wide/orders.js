// The documents of these benchmarks. The server has been tuned to none of their shapes.
import { randomBytes, randomInt } from "node:crypto";
import { Agent } from "node:https";
import { cosmosClient, createContainer } from "../../tests/integration/support/cosmos.js";
import { fill, times } from "../../tests/integration/support/items.js";

export const ORDERS_PER_CUSTOMER = 20;
export const STATES = ["new", "paid", "packed", "sent", "returned"];
const LINES = 3;
const NOTE_SIZE = 200;
const MAX_QUANTITY = 9;
const LOADED_AT_ONCE = 10_000;

export function text(size) {
  return randomBytes(size).toString("base64url").slice(0, size);
}

export function customerOf(number) {
  return `customer ${Math.floor(number / ORDERS_PER_CUSTOMER)}`;
}

/** Of `size` orders, about one has each total, and three have each product. */
export function order(number, size) {
  return {
    id: `order ${number}`,
    pk: customerOf(number),
    state: STATES[number % STATES.length],
    total: randomInt(size),
    email: `${text(ORDERS_PER_CUSTOMER)}@example.org`,
    lines: times(LINES, () => ({ product: randomInt(size), quantity: randomInt(MAX_QUANTITY) })),
    note: text(NOTE_SIZE),
  };
}

/** A new container of `size` orders, through a client that uses TLS if it is asked for. */
export async function containerOfOrders({ server, size, tls }, definition) {
  const container = await createContainer(server, definition);
  for (let first = 0; first < size; first += LOADED_AT_ONCE) {
    const count = Math.min(LOADED_AT_ONCE, size - first);
    const orders = times(count, (i) => order(first + i, size));
    await fill(server, container, orders);
  }
  if (!tls) {
    return container;
  }
  const endpoint = server.env.COSMOS_ENDPOINT.replace("http:", "https:");
  const agent = new Agent({ ca: server.ca, keepAlive: true });
  const client = cosmosClient(server, { endpoint, agent });
  return client.database(container.database.id).container(container.id);
}
