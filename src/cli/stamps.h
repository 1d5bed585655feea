/* stamps.h: the regions that one `holdfast serve` runs: one, or with --regions several. Those are
 * servers like any other, and join the first over its port. One thread makes all these calls. */
#pragma once

#include "cli/command.h"
#include "documents/version.h"
#include "server/server.h"

struct stamp {
    const char *name; /* NULL without --regions. */
    struct server_options options;
    struct server *server;
};

/* Zero it at first, and free its arena in the end. */
struct stamps {
    struct stamp all[MAX_REGIONS];
    size_t count;
    struct arena arena;
};

/* Reads the options that are about regions. Call it once the others are in `options`. */
enum rc stamps_read_options(const struct arguments *arguments, struct stamps *stamps,
                            struct server_options *options, struct err *err);

/* Call stamps_stop whatever the result. */
enum rc stamps_start(struct stamps *stamps, const struct server_options *options, struct err *err);
void stamps_stop(struct stamps *stamps);

/* Appends their endpoints, for people. */
void stamps_write_summary(struct buffer *out, const struct stamps *stamps);
