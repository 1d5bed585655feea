// The region's health, with its reasons and the way to drain it.
import { createContext } from "preact";
import { useContext, useState } from "preact/hooks";
import { type Health, type Reason, setDraining } from "../api/monitor";
import { Button } from "../parts/controls";
import { confirm } from "../parts/dialog";
import { Icon } from "../parts/icon";
import { Badge, type Tone } from "../parts/layout";
import { Loaded } from "../parts/states";
import type { Load } from "../state/load";
import { addressOf } from "../state/route";
import { count, inWords, sentence } from "../text/format";

const REASONS_AT_FIRST = 4;

/** The shell keeps it fresh. */
export const HealthContext = createContext<Load<Health>>({ isLoading: true });

const SUMMARIES = {
  green: { word: "Healthy", tone: "good" },
  yellow: { word: "Degraded", tone: "warning" },
  red: { word: "Unhealthy", tone: "bad" },
} as const;

export function summaryOf({ data, error }: Load<Health>): { word: string; tone?: Tone } {
  if (error) {
    return { word: "No answer", tone: "bad" };
  }
  if (data?.draining && data.status !== "red") {
    return { word: "Draining", tone: "warning" };
  }
  return data ? SUMMARIES[data.status] : { word: "Checking" };
}

/** The page on which to look into its subject. */
function addressFor({ check, subject, namespace }: Reason): string | undefined {
  const entity = { namespace, entity: subject };
  const [database, container] = subject.split("/");
  const addresses: Partial<Record<string, string>> = {
    deadLetters: addressOf("dead-letters", entity),
    consumers: addressOf("messaging", entity),
    backlog: addressOf("messaging", entity),
    size: addressOf("messaging", entity),
    replication: addressOf("regions"),
    pairing: addressOf("regions"),
    outbox: addressOf("data", { database, container }),
    throttling: namespace ? addressOf("messaging") : addressOf("data", { database, container }),
  };
  return addresses[check];
}

function Reasons({ reasons }: { reasons: Reason[] }) {
  const [showsAll, showAll] = useState(false);
  const shown = showsAll ? reasons : reasons.slice(0, REASONS_AT_FIRST);
  return (
    <ul class="reasons">
      {shown.map((reason, place) => {
        const address = addressFor(reason);
        return (
          <li key={place}>
            <Badge tone={SUMMARIES[reason.level].tone}>{inWords(reason.check)}</Badge>
            <p>
              {reason.subject && <a href={address}>{reason.subject}</a>} {sentence(reason.text)}
            </p>
          </li>
        );
      })}
      {shown.length < reasons.length && (
        <li>
          <Button tone="quiet" onClick={() => showAll(true)}>
            {`Show all ${count(reasons.length)}`}
          </Button>
        </li>
      )}
    </ul>
  );
}

function askToDrain(drains: boolean) {
  confirm({
    title: drains ? "Drain this stamp?" : "Put this stamp back in rotation?",
    text: drains
      ? "Load balancers will be told to send clients elsewhere. Those that still come are served."
      : "Its health check will pass again, and load balancers will send it clients.",
    verb: drains ? "Drain" : "End the drain",
    isDestructive: drains,
    async change() {
      await setDraining(drains);
      return drains ? "The stamp is draining." : "The drain has ended.";
    },
  });
}

function meaningOf({ serving, draining, reasons }: Health): string {
  if (!serving) {
    return "Clients are being turned away.";
  }
  if (draining) {
    return "Load balancers are told to send clients elsewhere.";
  }
  return reasons.length > 0
    ? "Clients are being served, but something needs attention."
    : "Every check passes.";
}

export function HealthCard() {
  const load = useContext(HealthContext);
  const { word, tone } = summaryOf(load);
  return (
    <Loaded load={load}>
      {(health) => (
        <section class="card health" data-tone={tone} aria-label="Health">
          <header class="bar">
            <Icon name={tone === "good" ? "check" : "alert"} />
            <div>
              <h2>{word}</h2>
              {!load.error && <p class="muted">{meaningOf(health)}</p>}
            </div>
            <Button onClick={() => askToDrain(!health.draining)}>
              {health.draining ? "End the drain" : "Drain"}
            </Button>
          </header>
          {health.reasons.length > 0 && <Reasons reasons={health.reasons} />}
        </section>
      )}
    </Loaded>
  );
}
