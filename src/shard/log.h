/* log.h: the numbered record of a range's changes, for followers to read.
 * Every change has a position, counting from 1. One entry holds all the changes of one commit, with
 * the commit's time, unless its owner limits their size. What a change means is up to the range.
 * The oldest entries are trimmed. */
#pragma once

#include "shard/keys.h"
#include "shard/turn.h"

struct log_retention {
    uint64_t max_age_ms;
    uint64_t max_bytes;
};

/* Used in turns only. */
struct log {
    struct range_id range;
    struct log_retention retention;

    uint64_t last_position;
    uint64_t trimmed_through; /* Changes up to this position are gone. */
    uint64_t written_bytes;   /* Ever. */
    uint64_t last_entry_ms;   /* No later entry gets an earlier time. */
    /* Entries are trimmed a segment at a time. These say where the open one began. */
    uint64_t segment_start_bytes;
    uint64_t segment_start_ms;

    uint64_t needed_after; /* Its owner lowers this to keep later changes from being trimmed. */

    size_t max_entry_bytes; /* If its owner sets this, an entry ends once it is that large. */
    uint64_t trim_due_ms;   /* When log_trim_idle next has something to do. */

    /* What its owner has to say of the log so far. It is stored and loaded with the log's end. */
    struct buffer note;

    struct buffer entry; /* This turn's; empty if nothing has changed. */
};

enum rc log_load(struct log *log, struct turn *turn, struct range_id range,
                 struct log_retention retention, struct err *err);

/* Adds one change, made of the parts in order, at position last_position + 1. */
void log_append(struct log *log, struct turn *turn, const struct slice *parts, size_t count);

/* Writes this turn's entry, if there is one. Call it from the tenant's seal hook. */
void log_seal(struct log *log, struct turn *turn);

/* Leaves the positions up to this one unused. Readers find them missing, as if they were trimmed.
 */
void log_skip_to(struct log *log, struct turn *turn, uint64_t position);

/* These two are for a log that copies another, and store its state. The first takes what
 * log_copy_entries gave after its end, and then ends at `through`. The second drops what follows a
 * position at which an entry ends, and which has not been trimmed away. */
enum rc log_adopt_entries(struct log *log, struct turn *turn, struct slice entries,
                          uint64_t through, struct err *err);
void log_cut_back(struct log *log, struct turn *turn, uint64_t position);

/* Keeps the note for this position as long as the changes after it. Call it before this turn adds
 * to the log. */
void log_mark(struct log *log, struct turn *turn);

/* A log is otherwise trimmed only as it is written to. Call it before this turn adds to the log. */
void log_trim_idle(struct log *log, struct turn *turn);

void log_free(struct log *log);

/* The log's end, from the record under its KEY_LOG_STATE, which may be absent. */
uint64_t log_position_in(struct slice state);

/* The last position that has been trimmed, from the same record. */
uint64_t log_trimmed_in(struct slice state);

/* A place between two entries. The time tells it from the same position in another history, such as
 * that of a store which has been rolled back. Zeroed, it is the start. */
struct log_cursor {
    uint64_t position;
    uint64_t committed_ms;
};

static inline bool log_cursors_equal(struct log_cursor a, struct log_cursor b)
{
    return a.position == b.position && a.committed_ms == b.committed_ms;
}

/* The log's end, from the same record. */
struct log_cursor log_cursor_in(struct slice state);

/* Appends the same record for a copy of the log that has only the entries after this position. */
void log_put_shortened_state(struct buffer *out, struct slice state, uint64_t after);

/* The note in the same record, which it points into. */
struct slice log_note_in(struct slice state);

/* That record, in the arena. It blocks; any thread may call. */
enum rc log_fetch_state(struct store *store, struct store_snapshot *snapshot, struct range_id range,
                        struct arena *arena, struct slice *state, struct err *err);

/* The position of the latest mark whose note suits; NEVER if none does. It blocks too. */
enum rc log_find_mark(struct store *store, struct store_snapshot *snapshot, struct range_id range,
                      bool (*suits)(const void *context, struct slice note), const void *context,
                      uint64_t *position, struct err *err);

/* The log's end as of a snapshot. It blocks; any thread may call. */
enum rc log_last_position(struct store *store, struct store_snapshot *snapshot,
                          struct range_id range, uint64_t *out, struct err *err);

struct log_change {
    uint64_t position;
    uint64_t committed_ms;
    struct slice bytes; /* Lasts for the visit. */
    bool ends_entry;
};

struct log_scan {
    struct range_id range;
    uint64_t after;
    /* Called for each later change, until it returns false. */
    bool (*visit)(void *context, const struct log_change *change);
    void *context;
    struct store_snapshot *snapshot; /* NULL reads the latest. */
    size_t expected_bytes;           /* A hint for fetching; 0 if unknown. */
};

/* Whether the log has come by way of the cursor, and still has all that followed. It blocks. */
enum rc log_goes_on_from(struct store *store, struct store_snapshot *snapshot,
                         struct range_id range, struct log_cursor cursor, bool *out,
                         struct err *err);

/* The keys of the entries after a position, in the arena. */
struct key_span log_entries_after(struct arena *arena, struct range_id range, uint64_t position);

/* Like log_read, for one stored entry. */
enum rc log_read_entry(struct slice key, struct slice value, const struct log_scan *request,
                       struct err *err);

/* The end of a log that has lost its state and kept its entries. It blocks. */
enum rc log_find_end(struct store *store, struct store_snapshot *snapshot, struct range_id range,
                     struct log_cursor *out, struct err *err);

/* RC_NOT_FOUND if some of the changes have been trimmed. It blocks; any thread may call. */
enum rc log_read(struct store *store, const struct log_scan *request, struct err *err);

struct log_copy {
    struct store_snapshot *snapshot; /* NULL reads the latest. */
    struct range_id range;
    uint64_t after;   /* Both are positions at which entries end. */
    uint64_t through; /* Afterwards, how far it got. */
    size_t max_bytes; /* It goes on to the end of a commit. */
};

/* Appends the entries that are still there, as they are stored. It blocks; any thread may call. */
enum rc log_copy_entries(struct store *store, struct log_copy *copy, struct buffer *out,
                         struct err *err);

/* The last position in (after, through] that was committed before the time; `after` if none was.
 * A missing one counts as the one before it does, or else as earlier. It blocks; any thread may
 * call. */
enum rc log_last_before(struct store *store, struct range_id range, uint64_t wall_ms,
                        uint64_t after, uint64_t through, uint64_t *out, struct err *err);
