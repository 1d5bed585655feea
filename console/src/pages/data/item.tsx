// Creating, editing and deleting an item. A change holds only for the version that was on show.
import { useMemo, useState } from "preact/hooks";
import { PRECONDITION_FAILED, Refusal } from "../../api/client";
import {
  type Container,
  contentOf,
  createItem,
  deleteItem,
  fetchItem,
  type ItemAddress,
  keyOf,
  namesIn,
  replaceItem,
} from "../../api/documents";
import { Code, Editor } from "../../parts/code";
import { Button, CopyButton, Form } from "../../parts/controls";
import { confirm, Dialog } from "../../parts/dialog";
import { Facts, Time } from "../../parts/layout";
import { Loaded, Problem } from "../../parts/states";
import { useAction } from "../../state/action";
import { useLoad } from "../../state/load";
import { requestUnits, SECOND_MS } from "../../text/format";
import { indent, type Json } from "../../text/json";

interface Outline {
  [name: string]: Outline | string;
}

/** An item with an empty id and partition key. */
function outlineFor({ keyPaths }: Container): string {
  const outline: Outline = { id: "" };
  for (const names of keyPaths.map(namesIn)) {
    const last = names.pop() ?? "";
    const parent = names.reduce((above, name) => {
      const child = { ...(Object.hasOwn(above, name) && (above[name] as Outline)) };
      above[name] = child;
      return child;
    }, outline);
    parent[last] = "";
  }
  return indent(JSON.stringify(outline));
}

export function NewItemDrawer({
  container,
  onClose,
}: {
  container: Container;
  onClose: () => void;
}) {
  const outline = outlineFor(container);
  const [text, setText] = useState(outline);
  const action = useAction();
  const create = async () =>
    `The item has been created, for ${requestUnits(await createItem(container, text))}.`;
  return (
    <Dialog
      look="drawer"
      title={`New item in ${container.container}`}
      hasEdits={text !== outline}
      onClose={onClose}
    >
      <Form class="contents" onSubmit={() => action.start(create, onClose)}>
        <div class="body">
          <Editor label="Item" language="json" text={text} onInput={setText} autofocus />
        </div>
        <Problem error={action.error} />
        <footer class="bar">
          <Button tone="primary" isBusy={action.isBusy}>
            Create
          </Button>
        </footer>
      </Form>
    </Dialog>
  );
}

function etagOf(item: Json): string {
  return item.get("_etag")?.plain ?? "";
}

/** What the operator has typed, and the version that it began as. */
interface Edit {
  text: string;
  etag: string;
}

function Overtaken({
  stored,
  onKeep,
  onDrop,
}: {
  stored: string;
  onKeep: () => void;
  onDrop: () => void;
}) {
  return (
    <>
      <Problem error={new Error("The item was changed while you were editing it. It is now:")}>
        <Button onClick={onDrop}>Drop my edits</Button>
        <Button onClick={onKeep}>Let mine replace it</Button>
      </Problem>
      <Code language="json" text={stored} />
      <h3>Your version</h3>
    </>
  );
}

interface ItemFormProps {
  container: Container;
  item: Json;
  edit?: Edit;
  onEdit: (edit?: Edit) => void;
  onClose: () => void;
}

function ItemForm({ container, item, edit, onEdit, onClose }: ItemFormProps) {
  const stored = useMemo(() => indent(contentOf(item)), [item]);
  const { text, etag } = edit ?? { text: stored, etag: etagOf(item) };
  const version = { container, item, etag };
  const action = useAction();
  const isOvertaken =
    action.error instanceof Refusal && action.error.status === PRECONDITION_FAILED;
  const changed = new Date(Number(item.get("_ts")?.text) * SECOND_MS);
  const save = async () =>
    `The item has been saved, for ${requestUnits(await replaceItem(version, text))}.`;
  function askToDelete() {
    confirm({
      title: "Delete this item?",
      text: `The item “${item.get("id")?.plain}” is deleted for good, in every region.`,
      verb: "Delete",
      isDestructive: true,
      change: async () =>
        `The item has been deleted, for ${requestUnits(await deleteItem(version))}.`,
      onDone: onClose,
    });
  }
  return (
    <Form class="contents" onSubmit={() => edit && action.start(save, onClose)}>
      <div class="body">
        <Facts
          of={{
            "Partition key": <code>{keyOf(item, container)}</code>,
            Changed: <Time iso={changed.toISOString()} />,
            ETag: <code>{etagOf(item)}</code>,
          }}
        />
        {etag !== etagOf(item) && (
          <Overtaken
            stored={stored}
            onKeep={() => onEdit({ text, etag: etagOf(item) })}
            onDrop={() => onEdit(undefined)}
          />
        )}
        <Editor
          label="Item"
          language="json"
          text={text}
          onInput={(typed) => onEdit(typed === stored ? undefined : { text: typed, etag })}
        />
      </div>
      {!isOvertaken && <Problem error={action.error} />}
      <footer class="bar">
        <Button icon="trash" onClick={askToDelete}>
          Delete
        </Button>
        <span class="gap" />
        <CopyButton text={text} />
        <Button tone="primary" disabled={!edit} isBusy={action.isBusy}>
          Save
        </Button>
      </footer>
    </Form>
  );
}

interface ItemDrawerProps {
  container: Container;
  address: ItemAddress;
  onClose: () => void;
}

export function ItemDrawer({ container, address, onClose }: ItemDrawerProps) {
  const load = useLoad(fetchItem, address);
  const [edit, setEdit] = useState<Edit>();
  return (
    <Dialog
      look="drawer"
      title={load.data?.get("id")?.plain ?? "Item"}
      hasEdits={edit !== undefined}
      onClose={onClose}
    >
      <Loaded load={load}>
        {(item) => (
          <ItemForm
            container={container}
            item={item}
            edit={edit}
            onEdit={setEdit}
            onClose={onClose}
          />
        )}
      </Loaded>
    </Dialog>
  );
}
