/* call.h: one request to an account, tried again and in other regions until it has a final answer.
 */
#pragma once

#include "library/documents/routes.h"
#include "library/documents/session.h"

struct hf_account {
    struct routes routes;
    bool keeps_sessions;
};

enum effect {
    EFFECT_NONE,
    EFFECT_REPEATABLE, /* Made twice, it changes no more than it did once. */
    EFFECT_ONCE
};

/* Zero it and set the first four members. */
struct call {
    struct hf_account *account;
    struct cosmos_request request;
    enum effect effect;
    struct session *session; /* May be NULL. */

    const struct http_message *response; /* The final one, if any. It lasts until call_end. */
    bool follows_doubt;                  /* An earlier try may have had its effect. */
    enum hf_code last_code;              /* That of the last try, taken alone. */
    struct connection *connection;
};

/* Fails unless the response is a success. Call call_end whatever the result. */
enum hf_code call_make(struct call *call, struct hf_error *error);
void call_end(struct call *call);

/* For the status of the response, or of one of a batch's operations. */
enum hf_code call_code_of(const struct call *call, uint64_t status, uint64_t substatus);

/* For a response that cannot be understood. */
enum hf_code call_code_of_nonsense(const struct call *call);

/* Parses the response into the arena. */
enum hf_code call_read_json(const struct call *call, struct arena *arena, struct json *out,
                            struct hf_error *error);

/* For the name of a database, a container or an item, which goes in a path. */
enum hf_code name_check(struct slice name, const char *what, struct hf_error *error);
