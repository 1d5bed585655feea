// One entity: its figures, and whichever of messages, children and lag its kind has.
import {
  type Entity,
  type EntityName,
  fetchFamily,
  fetchWorkers,
  nameOf,
  splitPath,
} from "../../api/messaging";
import { Button } from "../../parts/controls";
import { Card, Facts, Heading } from "../../parts/layout";
import { Empty, Loaded } from "../../parts/states";
import { LIVE, useLoad } from "../../state/load";
import { addressOf, addressWith, go, useRoute } from "../../state/route";
import { compact, count, NOTHING } from "../../text/format";
import { EntityList, figuresOf, KIND_NAMES, Traits } from "./entity-list";
import { ConsumerLag } from "./lag";
import { Peek } from "./peek";
import { SendDrawer } from "./send";

function Subscriptions({ all }: { all: Entity[] }) {
  return (
    <Card title="Subscriptions">
      {all.length > 0 ? (
        <EntityList entities={all} addressOf={(entity) => addressOf("messaging", nameOf(entity))} />
      ) : (
        <Empty icon="messaging" title="No subscriptions">
          What is sent to this topic reaches nobody.
        </Empty>
      )}
    </Card>
  );
}

/** Its rates are blank while the monitor has none, as of an entity that is new. */
function Consumed({ entity }: { entity: Entity }) {
  const { data: flow } = useLoad(fetchWorkers, nameOf(entity), LIVE);
  const rates = {
    "Arriving /s": flow ? compact(flow.arrivalsPerSecond) : NOTHING,
    "Completed /s": flow ? compact(flow.completionsPerSecond) : NOTHING,
    "Workers needed": flow ? count(flow.workers) : NOTHING,
  };
  return <Facts class="figures" of={{ ...figuresOf(entity), ...rates }} />;
}

function Details({ entity, children }: { entity: Entity; children: Entity[] }) {
  const { kind, partitions } = entity;
  return (
    <div class="stack">
      {kind === "topic" && <Facts class="figures" of={figuresOf(entity)} />}
      {kind === "hub" && (
        <Facts
          class="figures"
          of={{ Partitions: partitions, "Consumer groups": children.length }}
        />
      )}
      {kind !== "topic" && kind !== "hub" && <Consumed entity={entity} />}
      {kind === "topic" && <Subscriptions all={children} />}
      {(kind === "hub" || kind === "consumerGroup") && <ConsumerLag entity={entity} />}
      {kind !== "topic" && kind !== "consumerGroup" && <Peek entity={entity} />}
    </div>
  );
}

export function EntityPage({ name }: { name: EntityName }) {
  const { send } = useRoute().parameters;
  const load = useLoad(fetchFamily, name, LIVE);
  const entity = load.data?.entity;
  const parent = entity && splitPath(entity).parent;
  const about = entity && (
    <>
      {KIND_NAMES[entity.kind]} in the namespace {entity.namespace}
      <Traits entity={entity} />
    </>
  );
  return (
    <>
      <Heading
        title={entity ? splitPath(entity).name : name.entity}
        about={about}
        parent={{
          title: parent ?? "Messaging",
          address: addressOf("messaging", parent ? { ...name, entity: parent } : {}),
        }}
      >
        {entity && entity.deadLetters > 0 && (
          <Button icon="dead-letters" onClick={() => go(addressOf("dead-letters", name))}>
            Dead letters
          </Button>
        )}
        {entity && !parent && (
          <Button icon="send" tone="primary" onClick={() => go(addressWith({ send: true }))}>
            {entity.kind === "hub" ? "Send an event" : "Send a message"}
          </Button>
        )}
      </Heading>
      <Loaded load={load}>{(family) => <Details {...family} />}</Loaded>
      {entity && send && (
        <SendDrawer entity={entity} onClose={() => go(addressWith({ send: undefined }))} />
      )}
    </>
  );
}
