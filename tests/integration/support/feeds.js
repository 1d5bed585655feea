// Reading the change feed through the SDK.
import { ChangeFeedMode, ChangeFeedStartFrom } from "@azure/cosmos";

export const ALL_VERSIONS = { changeFeedMode: ChangeFeedMode.AllVersionsAndDeletes };

const NOT_MODIFIED = 304;

/** Reads until nothing is new. Resolves to {pages, changes, token}. */
export async function readFeed(container, changeFeedStartFrom, options = {}) {
  const iterator = container.items.getChangeFeedIterator({ changeFeedStartFrom, ...options });
  const pages = [];
  let page = await iterator.readNext();
  while (page.statusCode !== NOT_MODIFIED) {
    pages.push(page.result);
    page = await iterator.readNext();
  }
  return { pages, changes: pages.flat(), token: page.continuationToken };
}

export function resumeFeed(container, token, options) {
  return readFeed(container, ChangeFeedStartFrom.Continuation(token), options);
}

/** A token for what happens from now on. `scope` is a partition key or a feed range. */
export async function tokenForNow(container, scope, options) {
  return (await readFeed(container, ChangeFeedStartFrom.Now(scope), options)).token;
}
