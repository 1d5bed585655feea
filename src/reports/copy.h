/* copy.h: one container's copy, a DuckDB file whose rows are committed together with their cursor.
 *
 * DuckDB lets one process write a file, or several read it. So that a long report holds up no
 * other, a report that finds the copy a little behind reads it as it is, and keeps the missing
 * changes in tables of its own. A process that holds several copies takes them in name order. */
#pragma once

#include "reports/engine.h"
#include "reports/shape.h"
#include "reports/source.h"

/* What one process works with. */
struct workshop {
    struct shelf shelf;
    struct engine engine;
    struct source source;
    unsigned copy_count; /* Ever opened, to tell their tables apart. */
};

/* What is committed with the rows. */
struct copy_state {
    struct buffer cursor; /* Empty if there are none. */
    bool is_whole;
    struct horizon horizon;
    uint64_t stored_ms;
    struct shape shape;
};

struct copy {
    struct workshop *workshop;
    struct slice name;
    struct copy_state state; /* As it was last read or written, with any changes kept beside it. */
    bool has_changes_beside;
    bool was_in_use; /* So the last copy_refresh did nothing. */

    /* The rest is private. */
    int lock;
    char *path;
    char *catalog;
    char *rows_table;
    char *added_table;
    char *removed_table;
    bool is_attached;
};

/* It holds no lock yet. Call copy_close whatever the result, which accepts NULL. */
enum rc copy_open(struct workshop *workshop, struct slice name, struct copy **out, struct err *err);
void copy_close(struct copy *copy);

/* These hold the copy for reading, until copy_release. The first catches up with the server, and
 * chooses the container if it has no copy. The second leaves a missing copy's state empty. */
enum rc copy_hold_current(struct copy *copy, struct err *err);
enum rc copy_hold_as_it_is(struct copy *copy, struct err *err);
void copy_release(struct copy *copy);

/* Appends a table or a subquery with the rows of a copy that is held. */
void copy_write_rows(struct buffer *out, const struct copy *copy);

/* Asks the server what the state lacks. */
enum rc copy_peek(struct copy *copy, struct delta *out, struct err *err);

/* The next four are for a copy that is not held. */
typedef enum rc (*copy_change)(struct copy *copy, struct err *err);

/* Chooses the container, and commits what the copy lacks. */
enum rc copy_add(struct copy *copy, struct err *err);

/* Commits what it lacks, unless it has been dropped or is being read. */
enum rc copy_refresh(struct copy *copy, struct err *err);

/* Removes its rows, unless it is being read. The container stays chosen. */
enum rc copy_empty(struct copy *copy, struct err *err);

enum rc copy_drop(struct copy *copy, struct err *err);

/* On disk. */
uint64_t copy_size(const struct copy *copy);
