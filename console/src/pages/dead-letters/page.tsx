// The entities that have dead letters, or the workbench of the one that the address names.
import { type Entity, fetchEntities, nameOf } from "../../api/messaging";
import { SearchBox } from "../../parts/controls";
import { Heading } from "../../parts/layout";
import { Empty, Loaded } from "../../parts/states";
import { LIVE, useLoad } from "../../state/load";
import { addressOf, useRoute } from "../../state/route";
import { EntityList } from "../messaging/entity-list";
import { Workbench } from "./workbench";

/** What an entity could not forward is in a dead-letter queue of its own. */
function withTransferQueue(entity: Entity): Entity[] {
  const path = `${entity.path}/$Transfer/$DeadLetterQueue`;
  return [entity, { ...entity, path, deadLetters: entity.transferDeadLetters }];
}

function Holders() {
  const load = useLoad(fetchEntities, {}, LIVE);
  return (
    <>
      <Heading
        title="Dead letters"
        about="Messages that could not be processed. Choose where to look."
      />
      <div class="card">
        <Loaded load={load}>
          {(entities) => {
            const holders = entities
              .flatMap(withTransferQueue)
              .filter(({ deadLetters }) => deadLetters > 0);
            return holders.length > 0 ? (
              <>
                <div class="bar">
                  <SearchBox label="Search by name" />
                </div>
                <EntityList
                  entities={holders}
                  sortsBy="deadLetters"
                  addressOf={(entity) => addressOf("dead-letters", nameOf(entity))}
                />
              </>
            ) : (
              <Empty icon="check" title="No dead letters">
                Messages that expire, or that consumers give up on, will be here to mend.
              </Empty>
            );
          }}
        </Loaded>
      </div>
    </>
  );
}

export function DeadLettersPage() {
  const { namespace, entity } = useRoute().parameters;
  return entity ? (
    <Workbench key={`${namespace}/${entity}`} name={{ namespace, entity }} />
  ) : (
    <Holders />
  );
}
