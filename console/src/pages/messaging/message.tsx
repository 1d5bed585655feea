// How a message is shown, whether it waits or is a dead letter.
import type { Message } from "../../api/messaging";
import { Code } from "../../parts/code";
import { CopyButton } from "../../parts/controls";
import { Badge, Facts, Time } from "../../parts/layout";
import type { Column } from "../../parts/table";
import { looksLikeJson } from "../../text/body";
import { bytes, preview } from "../../text/format";
import { indent, jsonProblem } from "../../text/json";

export const MESSAGE_COLUMNS = {
  sequence: { title: "Sequence", cell: ({ sequenceNumber }) => sequenceNumber },
  id: { title: "Message id", isMinor: true, look: "code", cell: ({ messageId }) => messageId },
  time: {
    title: "Enqueued",
    isMinor: true,
    cell: ({ enqueuedTime }) => <Time iso={enqueuedTime} />,
  },
  body: {
    title: "Body",
    look: "wide code",
    cell: ({ body, bodySize }) =>
      body === undefined ? <Badge>{bytes(bodySize)} of binary data</Badge> : preview(body),
  },
} satisfies Record<string, Column<Message>>;

export function MessageFacts({ message }: { message: Message }) {
  return (
    <Facts
      of={{
        "Message id": message.messageId && <code>{message.messageId}</code>,
        Enqueued: <Time iso={message.enqueuedTime} />,
        "Scheduled for": message.scheduledTime && <Time iso={message.scheduledTime} />,
        Deliveries: message.deliveryCount,
        Resubmissions: message.resubmitCount || undefined,
        Subject: message.subject,
        "Content type": message.contentType,
        "Correlation id": message.correlationId,
        Session: message.sessionId,
        "Partition key": message.partitionKey,
        To: message.to,
        "Reply to": message.replyTo,
        Size: bytes(message.bodySize),
        "AMQP body": message.bodyType === "data" ? undefined : message.bodyType,
      }}
    />
  );
}

export function MessageContent({ message }: { message: Message }) {
  const { body, bodyBase64, properties } = message;
  const text = body ?? bodyBase64 ?? "";
  const isJson = looksLikeJson(text) && !jsonProblem(text);
  return (
    <>
      <div class="row">
        <h3>Body</h3>
        {body === undefined && <Badge>base64</Badge>}

        <span class="gap" />
        <CopyButton text={text} />
      </div>
      <Code
        language={looksLikeJson(text) ? "json" : undefined}
        text={isJson ? indent(text) : text}
      />
      <h3>Properties</h3>
      {properties.members.size > 0 ? (
        <Code language="json" text={indent(properties.text)} />
      ) : (
        <p class="muted">None</p>
      )}
    </>
  );
}
