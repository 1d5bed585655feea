import { createHash } from "node:crypto";

export const SEED = process.env.HOLDFAST_TEST_SEED ?? "1";

/** Numbers and bytes that depend only on SEED and the name. */
export class SeededRandom {
  #name;
  #draws = 0;

  constructor(name) {
    this.#name = name;
  }

  bytes(outputLength) {
    this.#draws += 1;
    const hash = createHash("shake128", { outputLength });
    return hash.update(`${SEED}/${this.#name}/${this.#draws}`).digest();
  }

  below(limit) {
    return this.bytes(Uint32Array.BYTES_PER_ELEMENT).readUInt32BE() % limit;
  }
}
