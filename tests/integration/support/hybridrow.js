// Batches as the .NET SDK sends them. See src/cosmos/hybridrow.c for the layout.
import assert from "node:assert/strict";
import { gzipSync } from "node:zlib";
import { cosmosRequest, itemsPath } from "./cosmos.js";
import { BATCH_HEADERS } from "./items.js";

const SEGMENT = Buffer.from("81f0d8ff7f010a000000", "hex");
const RECORD = Buffer.from("81f1d8ff7f", "hex");
const REQUEST = Buffer.from("817054e17f", "hex");
const RESULT = Buffer.from("817154e17f", "hex");

const OPERATION_TYPES = { Create: 0, Patch: 1, Read: 2, Delete: 4, Replace: 5, Upsert: 20 };
const ITEM_RESOURCE_TYPE = 2;
const REQUEST_HAS = { types: 0x03, partitionKey: 0x04, id: 0x10, body: 0x40 };
const RESULT_HAS = { eTag: 0x04, body: 0x08 };

// A sparse column starts with its type and its number.
const IF_MATCH = Buffer.from([20, 9]);
const IF_NONE_MATCH = Buffer.from([20, 10]);
const MINIMAL_RETURN = Buffer.from([3, 12]);
const REQUEST_CHARGE = Buffer.from([16, 6]);

const INT_SIZE = 4;
const DOUBLE_SIZE = 8;
const VARINT_BASE = 128;

function int(value) {
  const bytes = Buffer.alloc(INT_SIZE);
  bytes.writeUInt32LE(value);
  return bytes;
}

// Older versions of Node.js have no CRC-32 but the one in a gzip trailer.
function checksum(bytes) {
  return gzipSync(bytes).subarray(-2 * INT_SIZE, -INT_SIZE);
}

function sized(text) {
  const length = [];
  let rest = Buffer.byteLength(text);
  for (; rest >= VARINT_BASE; rest = Math.floor(rest / VARINT_BASE)) {
    length.push(VARINT_BASE + (rest % VARINT_BASE));
  }
  return Buffer.concat([Buffer.from([...length, rest]), Buffer.from(text)]);
}

function record(operation) {
  const { operationType, partitionKey, id, resourceBody, ifMatch, ifNoneMatch } = operation;
  const texts = { partitionKey, id, body: JSON.stringify(resourceBody) };
  const given = Object.keys(texts).filter((name) => texts[name] !== undefined);
  const row = Buffer.concat([
    REQUEST,
    Buffer.from([given.reduce((bits, name) => bits | REQUEST_HAS[name], REQUEST_HAS.types)]),
    int(OPERATION_TYPES[operationType]),
    int(ITEM_RESOURCE_TYPE),
    ...given.map((name) => sized(texts[name])),
    ...(ifMatch ? [IF_MATCH, sized(ifMatch)] : []),
    ...(ifNoneMatch ? [IF_NONE_MATCH, sized(ifNoneMatch)] : []),
    ...(operation.minimal ? [MINIMAL_RETURN] : []),
  ]);
  return Buffer.concat([RECORD, int(row.length), checksum(row), row]);
}

class Reader {
  constructor(bytes) {
    this.rest = bytes;
  }

  take(size) {
    const taken = this.rest.subarray(0, size);
    this.rest = this.rest.subarray(size);
    return taken;
  }

  expect(bytes) {
    assert.deepEqual(this.take(bytes.length), bytes);
  }

  int() {
    return this.take(INT_SIZE).readUInt32LE();
  }

  text() {
    let length = 0;
    for (let weight = 1, byte = VARINT_BASE; byte >= VARINT_BASE; weight *= VARINT_BASE) {
      [byte] = this.take(1);
      length += (byte % VARINT_BASE) * weight;
    }
    return this.take(length).toString();
  }
}

function takeResult(stream) {
  stream.expect(RECORD);
  const size = stream.int();
  const sum = stream.take(INT_SIZE);
  const row = new Reader(stream.take(size));
  assert.deepEqual(sum, checksum(row.rest));

  row.expect(RESULT);
  const [present] = row.take(1);
  const result = { statusCode: row.int(), subStatusCode: row.int() };
  result.eTag = present & RESULT_HAS.eTag ? row.text() : undefined;
  result.resourceBody = present & RESULT_HAS.body ? JSON.parse(row.text()) : undefined;
  row.expect(REQUEST_CHARGE);
  return { ...result, requestCharge: row.take(DOUBLE_SIZE).readDoubleLE() };
}

/** Takes operations in their JSON form. Resolves to {status, results}. */
export async function hybridRowBatch(server, container, operations, options) {
  const body = Buffer.concat([SEGMENT, ...operations.map(record)]);
  const request = { body, headers: BATCH_HEADERS, ...options };
  const { status, bytes } = await cosmosRequest(server, "POST", itemsPath(container), request);
  const results = [];
  if (status < 300) {
    const stream = new Reader(bytes);
    stream.expect(SEGMENT);
    while (stream.rest.length > 0) {
      results.push(takeResult(stream));
    }
  }
  return { status, results };
}
