// The administration API: entities for tests, and requests that the SDK will not send.
import { httpRequest } from "./http.js";
import { uniqueName } from "./names.js";
import { LOOPBACK } from "./ports.js";
import { administrationClient, sasToken } from "./servicebus.js";

export const SERVICE_BUS = "http://schemas.microsoft.com/netservices/2010/10/servicebus/connect";
export const INSTANCE = "http://www.w3.org/2001/XMLSchema-instance";

/** Resolves to the name of a new topic. */
export async function createTopic(server, settings = {}) {
  const name = uniqueName("topic");
  await administrationClient(server).createTopic(name, settings);
  return name;
}

/** A new subscription of a new topic. Resolves to {topic, name, path}. */
export async function createSubscription(server, settings = {}) {
  const topic = await createTopic(server);
  const name = "all";
  await administrationClient(server).createSubscription(topic, name, settings);
  return { topic, name, path: `${topic}/Subscriptions/${name}` };
}

/** The members of `object` that `like` has too. */
export function pick(object, like) {
  return Object.fromEntries(Object.keys(like).map((name) => [name, object[name]]));
}

/** Elements in the order of the object's members. Their values are XML already. */
export function elements(members) {
  const written = Object.entries(members).map(([name, xml]) => `<${name}>${xml}</${name}>`);
  return written.join("");
}

/** A request's body. `kind` is a word such as Queue, Rule or EventHub. */
export function entry(kind, xml = "") {
  const start = `<${kind}Description xmlns="${SERVICE_BUS}" xmlns:i="${INSTANCE}">`;
  const content = `<content type="application/xml">${start}${xml}</${kind}Description></content>`;
  return `<entry xmlns="http://www.w3.org/2005/Atom">${content}</entry>`;
}

export function atomOrigin(server) {
  return `http://${LOOPBACK}:${server.port("administration")}`;
}

/** Resolves to {status, headers, text}. By default it is signed with the namespace's key. */
export function atomRequest(server, method, path, { body, headers } = {}) {
  const url = new URL(`${atomOrigin(server)}/${path}`);
  url.search += `${url.search ? "&" : ""}api-version=2021-05`;
  const signed = { authorization: sasToken(server), ...headers };
  return httpRequest(url, { method, body, headers: signed });
}
