/* history.h: the catalog as backups give it, one after another. A zeroed history is ready. */
#pragma once

#include "backup/file.h"
#include "documents/archive.h"

struct history {
    struct batch image;         /* The catalog's shard, as of the last backup that was read. */
    struct directory resources; /* As the calls below leave them. */
};

/* Brings the image up to this backup, and leaves the resources alone. */
enum rc history_read(struct history *history, struct backup_reader *reader, struct err *err);

/* Makes the resources those of the image. */
enum rc history_catch_up(struct history *history, struct err *err);

struct history_steps {
    uint64_t until_ms;
    /* Called after each change, with its time. May be NULL. */
    void (*changed)(void *context, uint64_t committed_ms);
    void *context;
    bool has_gap; /* The result: the backup lacks some of the changes. */
};

/* Like history_read, and takes the resources through the changes that were made since the backup
 * before. They must be those of that one. */
enum rc history_follow(struct history *history, struct backup_reader *reader,
                       struct history_steps *steps, struct err *err);

/* Lends it; NULL if there is none. */
struct resource *history_find_container(const struct history *history, struct slice database,
                                        struct slice name);

void history_free(struct history *history);
