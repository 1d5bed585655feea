export type Parameters = Record<string, string | number | boolean | undefined>;

/** Leaves out what is undefined. A space is %20, since the server takes "+" as itself. */
export function withQuery(path: string, parameters: Parameters): string {
  const pairs = Object.entries(parameters).flatMap(([name, value]) =>
    value === undefined ? [] : `${name}=${encodeURIComponent(value)}`,
  );
  return pairs.length > 0 ? `${path}?${pairs.join("&")}` : path;
}
