// JSON as text. Users' JSON never goes through JSON.parse and back, which would round big numbers,
// turn 1.0 into 1 and reorder members.
import {
  createScanner,
  format,
  type Node,
  type ParseError,
  parseTree,
  printParseErrorCode,
} from "jsonc-parser";
import { inWords, placeIn } from "./format";

/** A value, and the text that it was written with. */
export class Json {
  readonly #source: string;
  readonly #node: Node;

  private constructor(source: string, node: Node) {
    this.#source = source;
    this.#node = node;
  }

  /** Throws an error that says where the text goes wrong. */
  static parse(text: string): Json {
    const errors: ParseError[] = [];
    const root = parseTree(text, errors, { disallowComments: true });
    const [first] = errors;
    if (first) {
      const cause = inWords(printParseErrorCode(first.error));
      throw new Error(`This is not JSON: ${cause} at ${placeIn(text, first.offset)}.`);
    }
    return new Json(text, root as Node);
  }

  get text(): string {
    return this.#source.slice(this.#node.offset, this.#node.offset + this.#node.length);
  }

  get type(): Node["type"] {
    return this.#node.type;
  }

  /** A string's content, or any other value's text. */
  get plain(): string {
    return this.type === "string" ? (this.#node.value as string) : this.text;
  }

  get elements(): Json[] {
    const children = this.type === "array" ? this.#node.children : undefined;
    return children?.map((child) => new Json(this.#source, child)) ?? [];
  }

  get members(): Map<string, Json> {
    const properties = this.type === "object" ? this.#node.children : undefined;
    return new Map(
      properties?.map(({ children }) => {
        const [name, value] = children as [Node, Node];
        return [name.value as string, new Json(this.#source, value)];
      }),
    );
  }

  get(name: string): Json | undefined {
    return this.members.get(name);
  }
}

/** The result has no white space, which would count against a limit on size. */
export function parseObject(text: string, what: string): Json {
  if (Json.parse(text).type !== "object") {
    throw new Error(`${what} must be a JSON object.`);
  }
  return Json.parse(unindent(text));
}

/** Why the text is not JSON, if it is not. */
export function jsonProblem(text: string): string | undefined {
  try {
    Json.parse(text);
    return undefined;
  } catch (error) {
    return (error as Error).message;
  }
}

/** Changes nothing but white space. */
export function indent(text: string): string {
  const pieces: string[] = [];
  let position = 0;
  for (const edit of format(text, undefined, { insertSpaces: true, tabSize: 2, eol: "\n" })) {
    pieces.push(text.slice(position, edit.offset), edit.content);
    position = edit.offset + edit.length;
  }
  return pieces.join("") + text.slice(position);
}

/** The opposite of `indent`. */
export function unindent(text: string): string {
  const scanner = createScanner(text, true);
  const tokens: string[] = [];
  while (scanner.getPosition() < text.length) {
    scanner.scan();
    tokens.push(text.slice(scanner.getTokenOffset(), scanner.getPosition()));
  }
  return tokens.join("");
}

/** An object, from names and the JSON text of their values. Undefined ones are left out. */
export function objectText(members: Iterable<readonly [string, string | undefined]>): string {
  const written = [...members].flatMap(([name, text]) =>
    text === undefined ? [] : `${JSON.stringify(name)}:${text}`,
  );
  return `{${written.join(",")}}`;
}

/** The members whose text differs, with null for those that are gone. Undefined if none does. */
export function changesBetween(before: Json, after: Json): string | undefined {
  const old = before.members;
  const current = after.members;
  const changes = [...new Set([...old.keys(), ...current.keys()])]
    .filter((name) => old.get(name)?.text !== current.get(name)?.text)
    .map((name) => [name, current.get(name)?.text ?? "null"] as const);
  return changes.length > 0 ? objectText(changes) : undefined;
}

/** For a header, which may hold only ASCII. */
export function escapeBeyondAscii(text: string): string {
  return text.replace(
    /[^ -~]/g,
    (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}
