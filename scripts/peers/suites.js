// What is compared. The runs of a suite share a new server, in this order.
const CLIENTS = 64;
const IN_FLIGHT = 1000;
// Of the time that is asked for. These runs leave no work in the background to wait for.
const SHORT = 0.25;

/**
 * A run's `rows` are its lines in the table: [title, figure, target].
 * A run without rows fills caches.
 * `peerRun` names the run that stands in for one that the peer cannot make.
 */
export const SUITES = {
  inserts: {
    peer: "postgresql",
    runs: {
      alone: { work: "insert", clients: 1, share: SHORT, rows: [["One insert", "p50Ms", 1]] },
      many: {
        work: "insert",
        clients: CLIENTS,
        rows: [
          ["Insert, every path indexed", "perSecond", 3],
          ["Insert", "p99Ms", 3],
        ],
      },
    },
  },
  reads: {
    peer: "postgresql",
    needsProducts: true,
    runs: {
      warming: { work: "read", clients: CLIENTS, share: SHORT * 2 },
      many: {
        work: "read",
        clients: CLIENTS,
        share: SHORT,
        rows: [
          ["Point read", "perSecond", 2],
          ["Point read", "p99Ms", 3],
        ],
      },
      alone: { work: "read", clients: 1, share: SHORT, rows: [["One read", "p50Ms", 1]] },
      query: {
        work: "query",
        clients: CLIENTS,
        share: SHORT,
        rows: [["Equality query, 10 rows", "perSecond", 2]],
      },
      group: { work: "group", clients: 1, share: SHORT, rows: [["GROUP BY", "p50Ms", 2]] },
    },
  },
  sends: {
    peer: "rabbitmq",
    runs: {
      alone: { work: "send", clients: 1, share: SHORT, rows: [["One send", "p50Ms", 1.5]] },
      many: { work: "send", clients: IN_FLIGHT, rows: [["Queue send", "perSecond", 2]] },
    },
  },
  queue: {
    peer: "rabbitmq",
    runs: {
      many: {
        work: "queue",
        clients: IN_FLIGHT,
        rows: [["Send, receive and complete", "perSecond", 3]],
      },
    },
  },
  stream: {
    peer: "rabbitmq",
    runs: {
      singly: { work: "append", clients: IN_FLIGHT, rows: [["Stream append", "perSecond", 2]] },
      batches: {
        work: "batches",
        peerRun: "singly",
        rows: [["Stream append in batches", "perSecond", 5]],
      },
    },
  },
};
