/* clients.h: applications that write, read, query and follow feeds in whichever region they like.
 * Each checks what it is shown against the model there and then. */
#pragma once

#include "documents/session.h"
#include "documents/write.h"
#include "simulation/world.h"

/* sessions.c */

struct session {
    struct session_marks marks[MAX_CONTAINERS][MAX_RANGES];
    struct knowledge seen;
    bool is_busy;
};

void sessions_begin(void);

/* NULL if the one that it draws is waiting for an answer. */
struct session *any_session(void);

/* False if the session must wait, or go to another region. */
bool session_may_read(struct session *session, const struct container *container,
                      const struct resource *resource, struct range *range);
void session_take_marks(struct session *session, const struct container *container,
                        const struct range *range);

/* A region that has had `known` shows this write, or nothing. The session may be NULL. */
void check_shown(struct session *session, const struct region *region, const struct key *key,
                 write_set known, int shown);

bool has_serial(const struct version *version, int serial);

/* The write that has this version's name. Its body must be that write's too. */
int identify_version(const struct key *key, const struct version *version);

/* operations.c. These are answered later. */

void client_write(struct region *region, struct key *key);
void client_do(struct region *region, struct key *key, enum item_action action);
void client_write_batch(struct region *region, struct container *container);
void client_write_pair(struct container *container);
void client_read(struct region *region, struct key *key);

/* Between the moment that a batch shows and its writer's hearing so. It does not block. */
void client_read_during_commit(struct region *region);

/* queries.c */

/* By key, the write that a container shows. */
struct contents {
    int shown[KEYS_PER_CONTAINER];
};

/* Takes a JSON array that has been left open. */
struct json parse_rows(struct buffer *rows, struct arena *arena);

/* Its place among its container's keys, and the write that it shows. */
size_t key_of_row(const struct json *row);
int identify_row(const struct key *key, const struct json *row);

/* Checks a scan, and indexed queries against it. False if the region cannot answer for now. The
 * session may be NULL. */
bool client_query(struct session *session, const struct region *region,
                  const struct container *container, struct contents *out);

void client_dismiss_conflict(const struct region *region, struct container *container);

/* For a page that is never to pause. */
bool never(void *context);

/* feeds.c: each range has a reader of its change feed in either mode, which goes from region to
 * region. */

void feed_readers_end(void);
void client_read_feed(const struct region *region, const struct container *container);

/* Once all is quiet. A new reader must get exactly these items, and the old ones end with them. */
void check_whole_feed(const struct region *region, const struct container *container,
                      const struct contents *live);
void check_feed_readers(const struct region *region, const struct container *container,
                        const struct contents *live);
