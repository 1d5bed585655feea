// All queues, topics and hubs, or the one that the address names.
import { type Entity, fetchEntities, type Kind, nameOf } from "../../api/messaging";
import { SearchBox, Tabs } from "../../parts/controls";
import { Heading } from "../../parts/layout";
import { Empty, Loaded } from "../../parts/states";
import { LIVE, useLoad } from "../../state/load";
import { addressOf, addressWith, useRoute } from "../../state/route";
import { EntityPage } from "./entity";
import { EntityList } from "./entity-list";

const FAMILIES: { label: string; name?: string; kinds?: Kind[] }[] = [
  { label: "All" },
  { label: "Queues", name: "queues", kinds: ["queue"] },
  { label: "Topics", name: "topics", kinds: ["topic", "subscription"] },
  { label: "Hubs", name: "hubs", kinds: ["hub", "consumerGroup"] },
];

function AllEntities() {
  const { kind: family } = useRoute().parameters;
  const load = useLoad(fetchEntities, {}, LIVE);
  const kinds = FAMILIES.find(({ name }) => name === family)?.kinds;
  const isWanted = ({ kind }: Entity) => kinds?.includes(kind) ?? true;
  const choices = FAMILIES.map(({ label, name }) => ({
    label,
    address: addressWith({ kind: name, from: undefined }),
    isCurrent: name === family,
  }));
  return (
    <>
      <Heading title="Messaging" about="This region's queues, topics and hubs." />
      <div class="card">
        <div class="bar">
          <SearchBox label="Search by name" />
          <Tabs label="Kinds" choices={choices} />
        </div>
        <Loaded load={load}>
          {(entities) =>
            entities.length > 0 ? (
              <EntityList
                entities={entities.filter(isWanted)}
                addressOf={(entity) => addressOf("messaging", nameOf(entity))}
              />
            ) : (
              <Empty icon="messaging" title="No queues, topics or hubs yet">
                Create them with an Azure SDK or <code>holdfast hub create</code>, or declare them
                in a settings file.
              </Empty>
            )
          }
        </Loaded>
      </div>
    </>
  );
}

export function MessagingPage() {
  const { namespace, entity } = useRoute().parameters;
  return entity ? (
    <EntityPage key={`${namespace}/${entity}`} name={{ namespace, entity }} />
  ) : (
    <AllEntities />
  );
}
