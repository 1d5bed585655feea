// Holds a cluster to what it told its clients. Each check gives a sentence for each broken promise.

// Besides what the messaging SDKs mark as retryable. After a lost lock, the message comes again.
const WORTH_RETRYING = new Set([503, "ECONNRESET", "EPIPE", "ETIMEDOUT", "MessageLockLost"]);

// The messaging SDKs' words for a connection that was closed under them. They mark a failed read of
// such a socket as retryable, and have no code for a failed write.
const LOST_CONNECTION = [
  /^Failed to connect/,
  /^Unknown error (encountered|occurred on the AMQP)/,
  /\bwrite EPIPE$/,
];

/** What load.js tells, by kind. Each list is in the order of its facts' `atMs`. */
export function emptyHistory() {
  const kinds = [
    ...["succeeded", "failed", "finished"],
    ...["counterRead", "incremented", "inserted"],
    ...["sent", "delivered", "completed"],
    ...["published", "eventRead"],
  ];
  return Object.fromEntries(kinds.map((kind) => [kind, []]));
}

function numbersOf(facts) {
  return facts.map(({ number }) => number);
}

function missingFrom(present, wanted) {
  const found = new Set(present);
  return wanted.filter((number) => !found.has(number));
}

function* lostUpdates({ incremented }, { counters }) {
  const taken = new Set();
  for (const { id, value } of incremented) {
    if (taken.has(`${id}=${value}`)) {
      yield `two updates of ${id} to ${value} were acknowledged`;
    }
    taken.add(`${id}=${value}`);
    if (!(counters[id] >= value)) {
      yield `${id} was acknowledged at ${value}, and ends at ${counters[id]}`;
    }
  }
}

// Whatever had been acknowledged or shown when a read began, the read must show too.
function* staleReads({ counterRead, incremented }, { counters }) {
  const facts = [...counterRead, ...incremented].sort((a, b) => a.atMs - b.atMs);
  for (const id of Object.keys(counters)) {
    const own = facts.filter((fact) => fact.id === id);
    const reads = counterRead.filter((read) => read.id === id);
    let [known, next] = [0, 0];
    for (const { value, beganMs } of reads.sort((a, b) => a.beganMs - b.beganMs)) {
      for (; own[next]?.atMs < beganMs; next++) {
        known = Math.max(known, own[next].value);
      }
      if (value < known) {
        yield `${id} was read as ${value} after it had reached ${known}`;
      }
    }
  }
}

function* lostDocuments({ inserted }, { records }) {
  for (const number of missingFrom(records, numbersOf(inserted))) {
    yield `document ${number} is lost`;
  }
}

function* lostMessages({ sent, delivered }) {
  for (const number of missingFrom(numbersOf(delivered), numbersOf(sent))) {
    yield `message ${number} is lost`;
  }
}

function* lostCompletions({ delivered, completed }) {
  // Reversed, so that the map keeps the first completion of each.
  const completions = new Map(completed.map(({ number, atMs }) => [number, atMs]).reverse());
  for (const { number, atMs } of delivered) {
    if (atMs > completions.get(number)) {
      yield `message ${number} came back after it was completed`;
    }
  }
}

function* lostEvents({ published }, { partitions }) {
  for (const [id, stored] of Object.entries(partitions)) {
    const acknowledged = numbersOf(published.filter(({ partitionId }) => partitionId === id));
    const lost = missingFrom(stored, acknowledged);
    yield* lost.map((number) => `event ${number} is lost`);

    const wanted = new Set(acknowledged);
    const kept = stored.filter((number) => wanted.has(number));
    if (lost.length === 0 && kept.join() !== acknowledged.join()) {
      yield `partition ${id} has events twice or out of order`;
    }
  }
}

function* withdrawnEvents({ eventRead }, { partitions }) {
  for (const { partitionId, sequenceNumber, number } of eventRead) {
    if (partitions[partitionId][sequenceNumber] !== number) {
      yield `event ${number} was read at ${partitionId}/${sequenceNumber}, and is not there now`;
    }
  }
}

function* lastingErrors({ failed }) {
  for (const { strand, code, retryable, message } of failed) {
    const lostConnection = LOST_CONNECTION.some((words) => words.test(message));
    if (!retryable && !WORTH_RETRYING.has(code) && !lostConnection) {
      yield `${strand} got an error that is not worth retrying: ${code}, ${message}`;
    }
  }
}

function* lateWriters(_, { writers }) {
  const latest = new Map();
  for (const writer of writers) {
    const { shard, term, address } = writer;
    const earlier = latest.get(shard);
    if (earlier && term <= earlier.term) {
      yield `${address} wrote to shard ${shard} after ${earlier.address} had taken it`;
    }
    latest.set(shard, writer);
  }
}

const CHECKS = [
  lostUpdates,
  staleReads,
  lostDocuments,
  lostMessages,
  lostCompletions,
  lostEvents,
  withdrawnEvents,
  lastingErrors,
  lateWriters,
];

/** `end` is what the cluster holds at the end: {counters, records, partitions, writers}. */
export function audit(history, end) {
  return CHECKS.flatMap((check) => [...check(history, end)]);
}
