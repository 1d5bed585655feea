export const SECOND_MS = 1000;
export const HOUR_MS = 3600 * SECOND_MS;

export function fromNow(ms) {
  return new Date(Date.now() + ms);
}
