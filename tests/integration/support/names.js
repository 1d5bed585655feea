let count = 0;

/** A name that no other test in this file has. */
export function uniqueName(prefix) {
  count += 1;
  return `${prefix}-${count}`;
}
