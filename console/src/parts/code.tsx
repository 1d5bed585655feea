// JSON and SQL in colour, to read or to edit. Text only ever becomes text nodes.
import type { ComponentChildren, TargetedKeyboardEvent } from "preact";
import { useEffect, useRef } from "preact/hooks";

type Language = "json" | "sql";

/** Longer text is left plain, so that typing stays quick. */
const MAX_COLOURED_LENGTH = 30_000;

const STRING = String.raw`"(?:[^"\\\n]|\\.)*"`;
const SQL_STRING = String.raw`'(?:[^'\\\n]|\\.)*'`;
const NUMBER = String.raw`(?<number>-?\b\d[\d.]*(?:e[+-]?\d+)?)`;
const SQL_WORDS =
  "select|from|where|and|or|not|in|between|like|order|group|by|asc|desc|top|distinct|value|as|" +
  "join|offset|limit|exists|true|false|null|undefined";

/** Each group's name is a class in the style sheet. */
const TOKENS: Record<Language, RegExp> = {
  json: new RegExp(
    String.raw`(?<name>${STRING}(?=\s*:))|(?<string>${STRING})|${NUMBER}|(?<word>true|false|null)`,
    "gi",
  ),
  sql: new RegExp(
    String.raw`(?<string>${STRING}|${SQL_STRING})|${NUMBER}|(?<word>(?<!\.)\b(?:${SQL_WORDS})\b)`,
    "gi",
  ),
};

function colour(text: string, language?: Language): ComponentChildren {
  if (!language || text.length > MAX_COLOURED_LENGTH) {
    return text;
  }
  const pieces: ComponentChildren[] = [];
  let position = 0;
  for (const { 0: token, index, groups = {} } of text.matchAll(TOKENS[language])) {
    const kind = Object.keys(groups).find((name) => groups[name] !== undefined);
    pieces.push(text.slice(position, index), <span class={`token-${kind}`}>{token}</span>);
    position = index + token.length;
  }
  return [...pieces, text.slice(position)];
}

export function Code({ text, language }: { text: string; language?: Language }) {
  return <pre class="listing">{colour(text, language)}</pre>;
}

interface EditorProps {
  label: string;
  text: string;
  language?: Language;
  onInput: (text: string) => void;
  autofocus?: boolean;
  /** The key "/" leads to it. */
  isSearch?: boolean;
}

function submitOnControlEnter(event: TargetedKeyboardEvent<HTMLTextAreaElement>) {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    event.currentTarget.form?.requestSubmit();
  }
}

/** A text area whose letters are clear, over a coloured copy that also gives it its height. */
export function Editor({ label, text, language, onInput, autofocus, isSearch }: EditorProps) {
  const area = useRef<HTMLTextAreaElement>(null);
  useEffect(() => (autofocus ? area.current?.focus() : undefined), [autofocus]);
  const isLong = text.length > MAX_COLOURED_LENGTH;
  return (
    <div class={isLong ? "editor long" : "editor"}>
      {!isLong && <pre aria-hidden="true">{colour(`${text}\n`, language)}</pre>}
      <textarea
        aria-label={label}
        value={text}
        rows={1}
        spellcheck={false}
        autocapitalize="off"
        ref={area}
        data-search={isSearch}
        onInput={(event) => onInput(event.currentTarget.value)}
        onKeyDown={submitOnControlEnter}
      />
    </div>
  );
}
