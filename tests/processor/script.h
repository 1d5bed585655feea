/* script.h: a handler that does what its message says, so that each test brings its own.
 *
 * A message's body is an array of steps, each with a `do`. The first that fails ends the handler.
 * A UUID of all zeros, anywhere in the body, stands for hf_work_id. A `json` that is a string is
 * passed on as it is.
 *
 *     begin    container, key      `container` is an index, 0 by default.
 *     append   id, item, input     Reads that id, or starts from `item`; adds to its `inputs`.
 *     absent   id, code            Fails with that code if it can read that id.
 *     write    verb, id, json, etag
 *     send     to, json, properties, sessionId, partitionKey
 *     hold                         Reports "held", and waits for script_release.
 *     fail     code, message, times    The first `times` in this process, or always.
 */
#pragma once

#include <holdfast.h>

/* An hf_handler, whose context is an array of containers. It reports each run. */
enum hf_code script_run(void *context, const struct hf_message *message, struct hf_work *work,
                        struct hf_error *error);

/* Lets handlers past `hold`, now and from now on. */
void script_release(void);
