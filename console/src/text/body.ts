// A message's body in an editor. What the operator does not touch comes back byte for byte.

export interface Body {
  body?: string;
  bodyBase64?: string;
}

/** A text area turns every carriage return into a line feed, so this sign stands in for it. */
export const RETURN_SIGN = "␍";

export interface Draft {
  form: "text" | "text with returns" | "base64";
  text: string;
}

function toBase64(text: string): string {
  return btoa(
    Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte)).join(""),
  );
}

export function draftOf({ body, bodyBase64 = "" }: Body): Draft {
  if (body === undefined) {
    return { form: "base64", text: bodyBase64 };
  }
  if (!body.includes("\r")) {
    return { form: "text", text: body };
  }
  return body.includes(RETURN_SIGN)
    ? { form: "base64", text: toBase64(body) }
    : { form: "text with returns", text: body.replaceAll("\r", RETURN_SIGN) };
}

export function bodyOf({ form, text }: Draft): Body {
  if (form === "base64") {
    return { bodyBase64: text.replace(/\s/g, "") };
  }
  return { body: form === "text" ? text : text.replaceAll(RETURN_SIGN, "\r") };
}

export function looksLikeJson(text: string): boolean {
  return /^\s*[[{]/.test(text);
}
