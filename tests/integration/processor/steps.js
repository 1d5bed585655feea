// The steps of a script, which tests/processor/script.h describes. An item's or a message's
// `inputs` name the inputs that have had an effect on it, once for each time.

export const WORK_ID = "00000000-0000-0000-0000-000000000000";
export const HOLD = { do: "hold" };

export function begin(key, container) {
  return { do: "begin", key, container };
}

export function write(verb, operation) {
  return { do: "write", verb, ...operation };
}

/** Creates an item for the input. */
export function create(input, id, pk) {
  return write("create", { json: { id, pk, inputs: [input] } });
}

/** Adds the input to an item by reading it and writing it back. */
export function append(input, id, pk) {
  return { do: "append", id, input, item: { id, pk, inputs: [] } };
}

/** Adds the input to an item without reading it. */
export function patch(input, id) {
  return write("patch", { id, json: [{ op: "add", path: "/inputs/-", value: input }] });
}

export function send(input, to, more) {
  return { do: "send", to, json: { inputs: [input] }, ...more };
}

export function fail(code, message, times) {
  return { do: "fail", code, message, times };
}

export function inputsOf(itemsOrBodies) {
  return itemsOrBodies.flatMap(({ inputs }) => inputs);
}
