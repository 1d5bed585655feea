/* explorer.h: calls to the document database through the operations port, which audits them. */
#pragma once

#include "cli/remote.h"

/* What is not needed is left absent. */
struct explorer_call {
    const char *method;
    /* The path goes as far as these do, and then on to the feed, such as "docs". */
    struct slice database;
    struct slice container;
    struct slice item;
    const char *feed;

    struct slice partition_key; /* A JSON array. */
    struct slice etag;
    struct slice continuation;
    struct slice body;
    bool upserts;
};

/* It lives in the remote's arena. */
struct explorer_answer {
    struct json body; /* Undefined if there is none. */
    struct slice etag;
    struct slice charge;
    struct slice continuation;
};

enum rc explorer_send(struct remote *remote, const struct explorer_call *call,
                      struct explorer_answer *out, struct err *err);
