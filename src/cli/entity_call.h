/* entity_call.h: calls to the operations API about the entity that a command names. */
#pragma once

#include "base/clock.h"
#include "cli/pages.h"

#define NAMESPACE_OPTION                                                      \
    {                                                                         \
        "namespace", "NAME", "the entity's namespace, if not the default one" \
    }

struct entity_remote {
    const struct arguments *arguments;
    struct remote remote; /* Its arena lasts for the command. */
    const char *path;     /* NULL for a call about all entities. */
    bool as_json;
};

/* Finds the server, calls `use`, and returns its result. */
enum rc entity_remote_with(const struct arguments *arguments, const char *path,
                           enum rc (*use)(struct entity_remote *entity, struct err *err),
                           struct err *err);

enum {
    MAX_CALL_PARAMETERS = 6
};

struct entity_call {
    const char *resource; /* Such as "dead-letters/reasons". */
    struct {
        const char *name;  /* NULL after the last. */
        const char *value; /* NULL to leave it out. */
    } parameters[MAX_CALL_PARAMETERS];
    struct slice body; /* Makes it a POST. */
};

/* The answer is an array or an object, in the arena. */
enum rc entity_ask(const struct entity_remote *entity, const struct entity_call *call,
                   struct arena *arena, struct json *out, struct err *err);

/* Calls `take` with each page of a list of messages, from --from and up to `limit` of them. The
 * first two parameters of the call are `from` and `limit`, whose values it gives. */
enum rc entity_take_pages(const struct entity_remote *entity, struct entity_call call,
                          uint64_t limit, page_taker take, void *context, struct err *err);

/* For an option that is passed on as it was given: from a second to a day. */
static inline enum rc argument_check_seconds(const struct arguments *arguments, const char *name,
                                             struct err *err)
{
    struct number_limits limits = {1, DAY_MS / SECOND_MS, 1};
    return argument_number(arguments, name, limits, &(int64_t){0}, err);
}

/* Each appends a member to a request's JSON object, if the option was given. */
void order_add_text(struct buffer *order, const char *member, const struct arguments *arguments,
                    const char *option);
enum rc order_add_properties(struct buffer *order, struct entity_remote *entity, struct err *err);

void order_add_body(struct buffer *order, struct slice body);
