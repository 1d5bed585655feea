// The data explorer: the containers, and a query on one of them.
import { useState } from "preact/hooks";
import { type Container, type Database, fetchDatabases } from "../../api/documents";
import { Button } from "../../parts/controls";
import { Heading } from "../../parts/layout";
import { Empty, Loaded } from "../../parts/states";
import { useLoad } from "../../state/load";
import { addressOf, addressWith, go, useRoute } from "../../state/route";
import { ItemDrawer, NewItemDrawer } from "./item";
import { Outbox } from "./outbox";
import { Query } from "./query";

/** With fewer containers than this there is no box to filter them. */
const MANY_CONTAINERS = 12;

function Tree({ databases, current }: { databases: Database[]; current?: Container }) {
  const [filter, setFilter] = useState("");
  const isMany = databases.flatMap(({ containers }) => containers).length >= MANY_CONTAINERS;
  const fits = ({ database, container }: Container) =>
    `${database}/${container}`.toLowerCase().includes(filter.toLowerCase());
  return (
    <nav class="card side" aria-label="Containers">
      {isMany && (
        <input
          type="search"
          aria-label="Filter containers"
          placeholder="Filter"
          onInput={(event) => setFilter(event.currentTarget.value)}
        />
      )}
      {databases
        .filter(({ containers }) => filter === "" || containers.some(fits))
        .map(({ id, containers }) => (
          <div key={id}>
            <h2 title={id}>{id}</h2>
            {containers.length === 0 && <p class="muted">No containers</p>}
            {containers.filter(fits).map(({ self, database, container }) => (
              <a
                key={self}
                href={addressOf("data", { database, container })}
                aria-current={self === current?.self}
                title={container}
              >
                <span>{container}</span>
              </a>
            ))}
          </div>
        ))}
    </nav>
  );
}

function Explorer({ container }: { container: Container }) {
  const { item, key = "" } = useRoute().parameters;
  const close = () => go(addressWith({ item: undefined, key: undefined }));
  return (
    <div class="stack">
      <Outbox {...container} />
      <Query container={container} />
      {item === "new" && <NewItemDrawer container={container} onClose={close} />}
      {item && item !== "new" && (
        <ItemDrawer
          key={item}
          container={container}
          address={{ self: item, key }}
          onClose={close}
        />
      )}
    </div>
  );
}

export function DataPage() {
  const { parameters } = useRoute();
  const load = useLoad(fetchDatabases, {});
  const current = load.data
    ?.flatMap(({ containers }) => containers)
    .find(
      ({ database, container }) =>
        parameters.container === undefined ||
        (database === parameters.database && container === parameters.container),
    );
  const missing = parameters.container ? (
    <Empty icon="search" title="There is no such container" />
  ) : (
    <Empty icon="data" title="No containers yet">
      Create one with a Cosmos DB SDK, or declare it in a settings file.
    </Empty>
  );
  return (
    <>
      <Heading title="Data" about="Query containers, and edit their items.">
        {current && (
          <Button
            icon="plus"
            onClick={() =>
              go(
                addressWith({
                  database: current.database,
                  container: current.container,
                  item: "new",
                }),
              )
            }
          >
            New item
          </Button>
        )}
      </Heading>
      <Loaded load={load}>
        {(databases) => (
          <div class={databases.length > 0 ? "split" : undefined}>
            {databases.length > 0 && <Tree databases={databases} current={current} />}
            {current ? (
              <Explorer key={current.self} container={current} />
            ) : (
              <div class="card">{missing}</div>
            )}
          </div>
        )}
      </Loaded>
    </>
  );
}
