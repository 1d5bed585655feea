// The editors of a message's body and properties, for sending and for correcting.
import { useMemo } from "preact/hooks";
import { Editor } from "../../parts/code";
import { Button } from "../../parts/controls";
import { Badge } from "../../parts/layout";
import { type Draft, looksLikeJson, RETURN_SIGN } from "../../text/body";
import { indent, jsonProblem } from "../../text/json";

export interface Content {
  body: Draft;
  properties: string;
}

export function ContentEditor({
  content,
  onChange,
}: {
  content: Content;
  onChange: (content: Content) => void;
}) {
  const { form, text } = content.body;
  const isJson = looksLikeJson(text);
  const problem = useMemo(
    () => (isJson ? jsonProblem(text.replaceAll(RETURN_SIGN, " ")) : undefined),
    [isJson, text],
  );
  const setBody = (typed: string) => onChange({ ...content, body: { form, text: typed } });
  return (
    <>
      <div class="row">
        <h3>Body</h3>
        {form === "base64" && <Badge>base64</Badge>}
        {form === "text with returns" && <Badge>{RETURN_SIGN} is a carriage return</Badge>}
        <span class="gap" />
        <Button
          tone="quiet"
          disabled={!isJson || form !== "text" || problem !== undefined}
          onClick={() => setBody(indent(text))}
        >
          Indent
        </Button>
      </div>
      <Editor
        label="Body"
        language={isJson ? "json" : undefined}
        text={text}
        onInput={setBody}
        autofocus
      />
      {problem && <p class="hint">{problem}</p>}
      <h3>Properties</h3>
      <Editor
        label="Properties"
        language="json"
        text={content.properties}
        onInput={(properties) => onChange({ ...content, properties })}
      />
    </>
  );
}
