// The document that every benchmark stores: that of src/bench/product.c, and as varied.
import { randomBytes, randomInt } from "node:crypto";

export const DOCUMENT_SIZE = 1024;
export const STORED_PRODUCTS = 200_000;
export const GROUP_SIZE = 10;
export const CATEGORIES = 100;
const ANY_NUMBER = 0x7fffffff;

/** How many values each <name> in a template takes. */
export const CHOICES = {
  high: ANY_NUMBER,
  low: ANY_NUMBER,
  name: ANY_NUMBER,
  category: CATEGORIES,
  lot: 100_000,
  price: 100_000,
  rating: 5,
  tag1: 1000,
  tag2: 1000,
  tag3: 1000,
  city: 5000,
  seller: ANY_NUMBER,
  stock: 1000,
  updated: ANY_NUMBER,
};

/** Replaces each <name> with what `valueOf` gives for it. */
export function fillIn(template, valueOf) {
  return template.replace(/<(\w+)>/g, (_, name) => valueOf(name));
}

function padded(template) {
  const room = DOCUMENT_SIZE - fillIn(template, (name) => CHOICES[name] - 1).length;
  const filler = randomBytes(room).toString("base64url").slice(0, room);
  return template.replace(/"}$/, `${filler}"}`);
}

export const ID = "<high>-0000-0000-0-<low>";
export const PRODUCT = padded(
  `{"id":"${ID}","name":"product <name>","category":"category <category>","group":<lot>,` +
    `"price":<price>,"rating":<rating>,"inStock": true,"tags":["tag <tag1>","tag <tag2>",` +
    `"tag <tag3>"],"seller":{"city":"city <city>","number":<seller>},"stock":<stock>,` +
    `"updated":<updated>,"description":"<low> "}`,
);

export function storedId(number) {
  return fillIn(ID, () => number);
}

/** The JSON of one of the products that reads and queries find. */
export function storedProduct(number) {
  const fixed = { high: number, low: number, lot: Math.floor(number / GROUP_SIZE) };
  return fillIn(PRODUCT, (name) => fixed[name] ?? randomInt(CHOICES[name]));
}
