// The items on which backups and reports are measured, and what else those benchmarks share.
import { randomBytes, randomInt, randomUUID } from "node:crypto";
import { loadavg } from "node:os";
import { fill, times } from "../tests/integration/support/items.js";

export const ITEM_SIZE = 1024;
export const MEGABYTE = 1e6;
export const PATIENCE = { timeoutMs: 3_600_000 };

/** For the server to finish merging its files after a load. */
export const SETTLING_MS = 10_000;

const WRITERS = 4;
const ITEMS_AT_ONCE = 100;
const LABEL_WIDTH = 44;

export function print(what, figures) {
  console.log(`${what.padEnd(LABEL_WIDTH)}${figures}  (load ${loadavg()[0].toFixed(1)})`);
}

/** Its text is random, so it compresses far less than real text does. */
function product() {
  const item = {
    id: randomUUID(),
    name: `product ${randomInt(1e9)}`,
    category: `category ${randomInt(100)}`,
    group: randomInt(1e5),
    price: randomInt(1e5),
    rating: randomInt(5),
    inStock: true,
    tags: times(3, () => `tag ${randomInt(1000)}`),
    seller: { city: `city ${randomInt(5000)}`, number: randomInt(1e9) },
    stock: randomInt(1000),
    updated: randomInt(1e9),
    description: "",
  };
  const room = ITEM_SIZE - JSON.stringify(item).length;
  return { ...item, description: randomBytes(room).toString("base64url").slice(0, room) };
}

/** Each batch is also shown to `onWritten`, which is awaited. */
export async function writeProducts(server, container, count, onWritten) {
  let left = count;
  const writer = async () => {
    while ((left -= ITEMS_AT_ONCE) >= 0) {
      const products = times(ITEMS_AT_ONCE, product);
      await fill(server, container, products);
      await onWritten?.(products);
    }
  };
  await Promise.all(times(WRITERS, writer));
}
