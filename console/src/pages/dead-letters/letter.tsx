// One dead letter, whole: to inspect, correct, resubmit or purge.
import { useState } from "preact/hooks";
import { type Correction, fetchLetter, settle } from "../../api/letters";
import type { EntityName, Message } from "../../api/messaging";
import { Button, Field, Form } from "../../parts/controls";
import { Dialog } from "../../parts/dialog";
import { Icon } from "../../parts/icon";
import { Loaded, Problem } from "../../parts/states";
import { useAction } from "../../state/action";
import { useLoad } from "../../state/load";
import { bodyOf, draftOf } from "../../text/body";
import { changesBetween, indent, parseObject } from "../../text/json";
import { type Content, ContentEditor } from "../messaging/content-editor";
import { MessageContent, MessageFacts } from "../messaging/message";
import { askToSettle, cautionFor } from "./settle";

type Edit = Content & { sessionId?: string };

function contentOf(letter: Message): Edit {
  const { properties, sessionId } = letter;
  return { body: draftOf(letter), properties: indent(properties.text), sessionId };
}

function isEdited(letter: Message, content: Edit): boolean {
  const { body, properties, sessionId } = contentOf(letter);
  return (
    content.body.text !== body.text ||
    content.properties !== properties ||
    content.sessionId !== sessionId
  );
}

/** Only what was changed is sent, so the rest keeps its bytes and its AMQP types. */
function correctionOf(letter: Message, { body, properties, sessionId }: Edit): Correction {
  const read = (text: string) => parseObject(text, "The properties");
  return {
    body: body.text === draftOf(letter).text ? undefined : bodyOf(body),
    properties: changesBetween(read(letter.properties.text), read(properties)),
    sessionId: sessionId === letter.sessionId ? undefined : sessionId,
  };
}

interface LetterFormProps {
  name: EntityName;
  letter: Message;
  /** Undefined until the operator chooses to correct it. */
  content?: Edit;
  onChange: (content: Edit) => void;
  onClose: () => void;
}

function LetterForm({ name, letter, content, onChange, onClose }: LetterFormProps) {
  const action = useAction();
  const selection = { sequences: [letter.sequenceNumber] };
  async function resubmit() {
    await settle("resubmit", name, selection, content && correctionOf(letter, content));
    return `Resubmitted to ${name.entity}.`;
  }
  return (
    <Form class="contents" onSubmit={() => action.start(resubmit, onClose)}>
      <div class="body">
        <div class="callout" data-tone="warning">
          <Icon name="alert" />
          <p>
            <strong>{letter.reason || "No reason was given"}</strong>
            {letter.description}
          </p>
        </div>
        <MessageFacts message={letter} />
        {content ? (
          <ContentEditor
            content={content}
            onChange={(edited) => onChange({ ...content, ...edited })}
          />
        ) : (
          <MessageContent message={letter} />
        )}
        {content && (
          <Field label="Session id">
            <input
              value={content.sessionId ?? ""}
              required={Boolean(letter.sessionId)}
              onInput={({ currentTarget }) =>
                onChange({ ...content, sessionId: currentTarget.value || undefined })
              }
            />
          </Field>
        )}
        {cautionFor(name) && <p class="hint">{cautionFor(name)}</p>}
      </div>
      <Problem error={action.error} />
      <footer class="bar">
        <Button
          icon="trash"
          onClick={() => askToSettle("purge", name, selection, { onDone: onClose })}
        >
          Purge
        </Button>
        <span class="gap" />
        {!content && <Button onClick={() => onChange(contentOf(letter))}>Correct</Button>}
        <Button icon="resubmit" tone="primary" isBusy={action.isBusy}>
          {content && isEdited(letter, content) ? "Resubmit as corrected" : "Resubmit"}
        </Button>
      </footer>
    </Form>
  );
}

export function LetterDrawer({
  name,
  sequence,
  onClose,
}: {
  name: EntityName;
  sequence: string;
  onClose: () => void;
}) {
  const load = useLoad(fetchLetter, { ...name, sequence });
  const [content, setContent] = useState<Edit>();
  return (
    <Dialog
      look="drawer"
      title={`Dead letter ${sequence}`}
      hasEdits={load.data && content && isEdited(load.data, content)}
      onClose={onClose}
    >
      <Loaded load={load}>
        {(letter) => (
          <LetterForm
            name={name}
            letter={letter}
            content={content}
            onChange={setContent}
            onClose={onClose}
          />
        )}
      </Loaded>
    </Dialog>
  );
}
