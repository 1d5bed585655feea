/* entity.h: what the areas about messages have in common. Private to this folder. */
#pragma once

#include "letters/selection.h"
#include "server/api/areas.h"
#include "servicebus/path.h"

/* A request that names an entity. What it points to lives in the exchange's arena. */
struct entity_request {
    struct api_request api;
    struct arena *arena;
    struct buffer *out;
    const struct namespace *space;
    struct slice given_path;
    struct entity_path path;
    struct open_op opened;
    struct json body; /* Undefined unless it is a POST. */
};

/* Reads the parameters `namespace` and `entity`, and any body, and finds the entity. `usual` is the
 * subqueue that is meant by a path that names none. */
enum rc entity_api_open(struct server *server, struct api_request request, enum subqueue usual,
                        struct entity_request *out, struct err *err);

/* These leave *out as it is where the number is not given. */
enum rc entity_api_parameter(const struct entity_request *request, const char *name, uint64_t *out,
                             struct err *err);
enum rc entity_api_number(const struct json *value, const char *name, uint64_t *out,
                          struct err *err);

/* Each reads a member of the request's body, and gives an absent slice where there is none. */
enum rc entity_api_text(const struct entity_request *request, const char *name, struct slice *out,
                        struct err *err);
enum rc entity_api_content(const struct entity_request *request, struct slice *out,
                           struct err *err); /* `body` or `bodyBase64`. */

/* Refuses a body with any member that is not in `known`, which ends with NULL. */
enum rc entity_api_check_members(const struct entity_request *request, const char *const *known,
                                 struct err *err);

/* Gives the member `properties`: an object of single values, which may be empty. */
enum rc entity_api_properties(const struct entity_request *request, const struct json **out,
                              struct err *err);

/* One page of a list of messages, as the parameters `from`, `limit` and `whole` ask. */
struct message_page {
    uint64_t from_sequence;
    uint64_t limit;
    enum view_detail detail;
    uint64_t count; /* So far. */
};

enum rc entity_api_read_page(const struct entity_request *request, struct message_page *out,
                             struct err *err);

/* Appends the message to an array. False if the page is then full. */
bool entity_api_add_to_page(const struct entity_request *request, struct message_page *page,
                            struct message_view *view);

/* Appends the array, and gives the sequence number from which the next page starts, or NEVER. */
enum rc entity_api_write_page(const struct entity_request *request, struct selection selection,
                              uint64_t *next, struct err *err);
