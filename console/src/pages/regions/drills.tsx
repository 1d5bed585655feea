// The buttons that put a region through a drill, and heal it.
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { drill, type Drill, type Region } from "../../api/regions";
import { Button, Field } from "../../parts/controls";
import { confirm } from "../../parts/dialog";
import { Problem } from "../../parts/states";
import { useAction } from "../../state/action";

function NumberField({
  label,
  name,
  value,
  max,
}: {
  label: string;
  name: string;
  value: number;
  max: number;
}) {
  return (
    <Field label={label}>
      <input type="number" name={name} defaultValue={value} min={1} max={max} required />
    </Field>
  );
}

function FaultFields() {
  const [fault, setFault] = useState("429");
  return (
    <div class="fields">
      <Field label="Fault">
        <select
          name="fault"
          value={fault}
          onChange={(event) => setFault(event.currentTarget.value)}
        >
          <option value="429">429 Throttled</option>
          <option value="503">503 Unavailable</option>
          <option value="latency">Latency</option>
        </select>
      </Field>
      <NumberField label="Percent of requests" name="percent" value={10} max={100} />
      <NumberField label="Seconds" name="seconds" value={60} max={86_400} />
      {fault === "latency" && (
        <NumberField label="Milliseconds" name="ms" value={250} max={30_000} />
      )}
    </div>
  );
}

interface Plan {
  action: Drill;
  verb: string;
  /** These two go before and after the region's name. */
  asks: string;
  done: string;
  text: string;
  fields?: () => ComponentChildren;
}

const PLANS: Plan[] = [
  {
    action: "isolate",
    verb: "Isolate",
    asks: "Isolate",
    done: "is isolated",
    text: "Until it is healed, it is cut off from the other regions. It still serves its clients.",
  },
  {
    action: "fail",
    verb: "Fail",
    asks: "Fail",
    done: "has been failed",
    text: "Until it is healed, it turns its clients away and is cut off from the other regions.",
  },
  {
    action: "delay",
    verb: "Delay",
    asks: "Delay",
    done: "is delayed",
    text: "What it replicates is held back in each direction, until it is healed.",
    fields: () => <NumberField label="Milliseconds" name="ms" value={200} max={10_000} />,
  },
  {
    action: "inject",
    verb: "Inject",
    asks: "Inject a fault in",
    done: "has the fault",
    text: "A share of its real clients' requests for items gets the fault.",
    fields: () => <FaultFields />,
  },
];

function ask(name: string, { action, verb, asks, done, text, fields }: Plan) {
  confirm({
    title: `${asks} ${name}?`,
    text,
    verb,
    isDestructive: true,
    fields: fields?.(),
    async change({ percent, ...settings }) {
      await drill(name, action, { ...settings, rate: percent && Number(percent) / 100 });
      return `The region ${name} ${done}.`;
    },
  });
}

export function DrillButtons({ region }: { region: Region }) {
  const { region: name, reachable, isolated, failed, delayMs, fault } = region;
  const healing = useAction();
  const hasDrill = [isolated, failed, delayMs, fault].some(Boolean);
  async function heal() {
    await drill(name, "heal");
    return `The region ${name} is healed.`;
  }
  return (
    <>
      <Problem error={healing.error} />
      <footer class="bar drills">
        {PLANS.map((plan) => (
          <Button key={plan.action} disabled={!reachable} onClick={() => ask(name, plan)}>
            {plan.verb}
          </Button>
        ))}
        <Button
          tone={hasDrill ? "primary" : undefined}
          disabled={!hasDrill}
          isBusy={healing.isBusy}
          onClick={() => healing.start(heal)}
        >
          Heal
        </Button>
      </footer>
    </>
  );
}
