/* work.h: what `backup` and `restore` share: the key, the progress bar, and stopping cleanly.
 * Private to this folder. */
#pragma once

#include "backup/restore.h"
#include "cli/progress.h"
#include "cli/remote.h"

#define KEY_FILE_OPTION                                                   \
    {                                                                     \
        "key-file", "FILE", "the key that the backups are encrypted with" \
    }

/* It must not move. A process has one. */
struct work {
    const struct arguments *arguments;
    struct buffer key;
    struct slice secret; /* Absent without a key file. */
    struct restore_watch watch;
    struct progress_bar progress;
    uint64_t done_bytes;
    uint64_t started_ns;
};

/* From then on SIGINT, SIGTERM and SIGHUP make the next step fail, so that it is cleaned up after.
 * Call work_end whatever the result. */
enum rc work_begin(struct work *work, const struct arguments *arguments, struct err *err);
void work_end(struct work *work);

/* `bytes` is what the stage will count, or 0 if that is not known. */
void work_begin_stage(struct work *work, const char *stage, uint64_t bytes);
enum rc work_count(struct work *work, uint64_t bytes, struct err *err);

bool work_is_interrupted(void);
double work_seconds(const struct work *work);

/* Prints the one line that ends a command: the JSON with --json, and otherwise the text. Frees
 * both.
 */
void work_print(const struct work *work, struct buffer *json, struct buffer *text);

/* Appends a member of a JSON object. */
void write_time_member(struct buffer *out, const char *name, uint64_t wall_ms);

/* take.c */
enum rc backup_take(struct work *work, const char *directory, struct err *err);

/* restore_region.c and restore_container.c. The plan's files have been checked. */
enum rc restore_check_destination(const struct work *work, struct err *err);
enum rc restore_region(struct work *work, struct restore_plan *plan, struct err *err);
enum rc restore_container(struct work *work, struct restore_plan *plan, uint64_t *item_count,
                          struct err *err);

/* Each run becomes a file of the embedded engine, which would merge many small ones again. */
#define EMBEDDED_RUN_BYTES (256 * MIB)
