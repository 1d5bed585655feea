// Sending one message to a queue or topic, or one event to a hub.
import { useState } from "preact/hooks";
import { type Entity, nameOf, send } from "../../api/messaging";
import { Button, Field, Form, type FormValues } from "../../parts/controls";
import { Dialog } from "../../parts/dialog";
import { Problem } from "../../parts/states";
import { useAction } from "../../state/action";
import { bodyOf } from "../../text/body";
import { parseObject } from "../../text/json";
import { type Content, ContentEditor } from "./content-editor";

const BLANK: Content = { body: { form: "text", text: "" }, properties: "{}" };

export function SendDrawer({ entity, onClose }: { entity: Entity; onClose: () => void }) {
  const [content, setContent] = useState(BLANK);
  const action = useAction();
  async function submit(fields: FormValues) {
    const properties = parseObject(content.properties.trim() || "{}", "The properties");
    const id = await send(nameOf(entity), { ...fields, ...bodyOf(content.body) }, properties);
    return `Sent to ${entity.path}, with the id ${id}.`;
  }
  return (
    <Dialog
      look="drawer"
      title={`Send to ${entity.path}`}
      hasEdits={content !== BLANK}
      onClose={onClose}
    >
      <Form class="contents" onSubmit={(fields) => action.start(() => submit(fields), onClose)}>
        <div class="body">
          <ContentEditor content={content} onChange={setContent} />
          <div class="fields">
            <Field label="Message id">
              <input name="messageId" placeholder="A new one" />
            </Field>
            <Field label="Content type">
              <input name="contentType" />
            </Field>
            <Field label="Subject">
              <input name="subject" />
            </Field>
            {entity.kind === "hub" ? (
              <Field label="Partition key">
                <input name="partitionKey" />
              </Field>
            ) : (
              <Field label="Session id">
                <input name="sessionId" required={entity.requiresSession} />
              </Field>
            )}
          </div>
        </div>
        <Problem error={action.error} />
        <footer class="bar">
          <Button icon="send" tone="primary" isBusy={action.isBusy}>
            Send
          </Button>
        </footer>
      </Form>
    </Dialog>
  );
}
