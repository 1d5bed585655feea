// Compares what was accepted with what the regions hold. It asks the servers, not the catalog.
import { ask, backlogOf, CONTAINERS } from "../../../tests/integration/support/catalog.js";
import { read } from "../../../tests/integration/support/events.js";
import { eventually } from "../../../tests/integration/support/waiting.js";

const KINDS = Object.keys(CONTAINERS);

function inEach(regions, look) {
  return Promise.all(regions.map(look));
}

function storedIds(region, kind) {
  return ask(region, "query", CONTAINERS[kind], "SELECT VALUE c.id FROM c");
}

/** Waits until nothing is on its way: not to a worker, to another region, or out of an outbox. */
export async function untilSettled(regions) {
  for (const region of regions) {
    await eventually("a worker to catch up", async () => (await backlogOf(region)) === 0);
  }
  for (const kind of KINDS) {
    await eventually(`the regions to agree on ${kind}`, async () => {
      const copies = await inEach(regions, (region) => storedIds(region, kind));
      return new Set(copies.map((ids) => ids.sort().join())).size === 1;
    });
    await eventually(`the ${kind} to be announced`, async () => {
      const outboxes = await inEach(regions, (each) =>
        ask(each, "outbox", "status", CONTAINERS[kind]),
      );
      return outboxes.every(([{ waiting }]) => waiting === 0);
    });
  }
}

// Every region must have every accepted write. Whatever else one has came from a repeat.
async function auditDocuments(regions, kind, accepted) {
  const copies = await inEach(regions, (region) => storedIds(region, kind));
  const sets = copies.map((ids) => new Set(ids));
  const surplus = copies.map(
    (ids, n) => ids.length - accepted.filter((id) => sets[n].has(id)).length,
  );
  return {
    accepted: accepted.length,
    stored: copies.map((ids) => ids.length),
    lost: accepted.filter((id) => !sets.every((set) => set.has(id))).length,
    doubled: Math.max(...surplus),
  };
}

async function announcementsIn(region) {
  const { partitions } = await ask(region, "hub", "show", "announcements");
  const counts = partitions.map(({ endSequenceNumber }) => endSequenceNumber + 1);
  const readAll = (count, partition) =>
    count ? read(region, "announcements", partition, count) : [];
  const events = (await Promise.all(counts.map(readAll))).flat();
  return events.map(({ body, messageId, enqueuedTimeUtc }) => {
    const delayMs = enqueuedTimeUtc - new Date(body.creationDate);
    return { region, documentId: body.id, messageId, delayMs };
  });
}

// Each write is announced once. Two regions that both had it, while they were out of touch, each
// announce it with the same message id. That is an echo, which a reader can drop by that id.
async function auditAnnouncements(regions, accepted) {
  const hubs = await inEach(regions, announcementsIn);
  const heard = new Map(accepted.map((id) => [id, []]));
  let doubled = 0;
  let echoes = 0;
  for (const announcement of hubs.flat()) {
    const earlier = heard.get(announcement.documentId);
    const isEchoOf = ({ region, messageId }) =>
      region !== announcement.region && messageId === announcement.messageId;
    if (!earlier?.every(isEchoOf)) {
      doubled += 1;
    } else if (earlier.push(announcement) > 1) {
      echoes += 1;
    }
  }
  const lost = [...heard.values()].filter((copies) => copies.length === 0).length;
  return {
    accepted: accepted.length,
    stored: hubs.map((hub) => hub.length),
    lost,
    doubled,
    echoes,
    delaysMs: hubs.flat().map(({ delayMs }) => delayMs),
  };
}

/**
 * `accepted` has the ids of `ratings` and of `comments`. For these and for `announcements` it
 * resolves to {accepted, stored, lost, doubled}, where `stored` has a count for each region.
 * The last also has `echoes`, and `delaysMs` from the accepting of each write to its announcement.
 */
export async function audit(regions, accepted) {
  return {
    ratings: await auditDocuments(regions, "ratings", accepted.ratings),
    comments: await auditDocuments(regions, "comments", accepted.comments),
    announcements: await auditAnnouncements(regions, Object.values(accepted).flat()),
  };
}

/** How many are "lost", or "doubled", in all. */
export function totalOf(findings, fault) {
  return Object.values(findings).reduce((total, row) => total + row[fault], 0);
}
