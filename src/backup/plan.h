/* plan.h: which parts of which backups make up a restore. Making one writes nothing, and fails if
 * the backups do not cover what is asked for. These calls block.
 *
 * Documents are taken up to the moment. Everything else is as in the first backup at or after it,
 * so that the brokers have whatever the outboxes had let go of by then. */
#pragma once

#include "backup/history.h"
#include "backup/series.h"

struct restore_wish {
    uint64_t at_ms; /* NEVER for the latest. */
    /* Absent for the whole region. For the latest, the container may have been deleted since. */
    struct slice database;
    struct slice container;
};

struct restore_plan {
    const struct series *series;
    size_t first; /* Places in the series. */
    size_t last;
    uint32_t spread;

    uint64_t moment_ms;         /* The time that the documents are restored to. */
    uint64_t writes_until_ms;   /* The same, or NEVER for all that the backups have. */
    struct history catalog;     /* Its resources are those to restore. */
    struct resource *container; /* The only one among them, or NULL. */

    /* The rest is private. */
    struct map sources;
    struct arena arena;
};

/* Borrows the series. Call restore_plan_free whatever the result. */
enum rc restore_plan_make(struct restore_plan *plan, const struct series *series,
                          struct restore_wish wish, struct err *err);
void restore_plan_free(struct restore_plan *plan);

/* The catalog's parts are never wanted, as the plan holds what they give. */
bool restore_plan_wants(const struct restore_plan *plan, size_t place, enum part_kind kind,
                        struct range_id id);

/* Calls `take` with each record of the parts that are wanted: the writes, or else all the others.
 */
struct plan_reading {
    bool of_writes;
    enum rc (*take)(void *context, const struct backup_record *record, struct err *err);
    void *context;
    struct read_meter *meter;
};

enum rc restore_plan_read(const struct restore_plan *plan, struct plan_reading reading,
                          struct err *err);

/* About how many bytes of files that reads. */
uint64_t restore_plan_size(const struct restore_plan *plan, bool of_writes);

/* Appends the number of each shard that it writes to. */
void restore_plan_list_shards(const struct restore_plan *plan, struct buffer *out);
