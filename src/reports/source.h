/* source.h: the server that copies follow, over one connection that is made when needed. */
#pragma once

#include "client/operations.h"
#include "documents/delta.h"
#include "reports/shelf.h"

/* Zero it and set one of the first two members. */
struct source {
    const struct operations_access *access;
    struct err absence; /* Why there is no access. Every call then fails with it. */

    struct http_client client;
    bool has_client;
};

/* Its containers, sorted and in the arena. */
enum rc source_list(struct source *source, struct arena *arena, struct names *out, struct err *err);

enum fetch_mode {
    FETCH_PEEK, /* Takes aim, and gets no rows. */
    FETCH_AIM,  /* At the present. */
    FETCH_ON    /* Towards the last aim. */
};

/* The delta lasts until the next call. */
enum rc source_fetch(struct source *source, struct slice name, struct slice cursor,
                     enum fetch_mode mode, struct delta *out, struct err *err);

/* It can then be used again. */
void source_disconnect(struct source *source);
