/* joining.h: what a server does, as it starts, to take its place in an account.
 * Clients use one key and trust one authority in every region, so a region that joins takes those
 * before anything is made from its own. These block. */
#pragma once

#include "regions/regions.h"
#include "server/endpoints.h"
#include "server/keys.h"
#include "server/server.h"

/* For a region that is joining this one's account. Any thread may call. */
void joining_write_welcome(struct server_keys *keys, struct buffer *out);

/* Call once the store is open, before the home's keys are used. It does nothing unless the options
 * say to join, and the store is not yet in an account of several regions. */
enum rc joining_prepare(const struct server_options *options, struct store *store,
                        struct home *home, struct err *err);

/* Call once the documents are open. It joins if need be, and stores how the region is reached. */
enum rc joining_finish(const struct server_options *options, const struct endpoints *endpoints,
                       struct documents *documents, struct err *err);
