// What the load works on.
export const DATABASE = "drill";
export const COUNTERS = "counters";
export const RECORDS = "records";
export const QUEUE = "orders";
export const HUB = "clicks";

// Enough of each to fall on every shard of their kind.
export const COUNTER_IDS = Array.from({ length: 16 }, (_, i) => `counter-${i}`);
export const PARTITION_IDS = ["0", "1", "2", "3"];

/** Each strand of the load does one thing over and over. Service is back when they all succeed. */
export const STRANDS = [
  ...COUNTER_IDS,
  "insert",
  "send",
  "receive",
  ...PARTITION_IDS.flatMap((id) => [`publisher-${id}`, `reader-${id}`]),
];
