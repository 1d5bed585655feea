/* run.h: the state of one evaluation of a query, and the limits on its memory and time.
 * The first failure stays in `rc`. From then on values mean nothing and every loop ends, so only
 * the caller who started the run has to check. */
#pragma once

#include "query/value.h"

#define MAX_ITEM_MEMORY (64 * MIB)
#define MAX_GATHERED_MEMORY (256 * MIB)

enum {
    /* A step is roughly the work of one operator, or of looking at this many bytes. */
    BYTES_PER_STEP = 16,
    STEPS_BETWEEN_CLOCK_CHECKS = 4096,
};

/* Memory that is counted against a limit. */
struct scratch {
    struct arena *arena; /* `own`, unless the values are to outlive the run. */
    struct arena own;
    size_t spent;
};

struct run {
    enum rc rc;
    struct err *err;
    uint64_t now_ms;
    uint64_t first_page_ms;
    bool (*must_stop)(void *clock); /* May be NULL. */
    void *clock;
    size_t steps; /* Since the clock was checked. */

    struct json item;
    bool item_passes_filter; /* The outermost WHERE is known to be true. */
    struct json *slots;
    struct item_reader *reader;

    struct scratch *scratch; /* Where new values go: one of the next two. */
    struct scratch for_item;
    struct scratch for_row;
    struct scratch gathered; /* Groups and distinct rows, which outlive their items. */
    struct buffer text;      /* The string or key being made. Empty between uses. */
    struct regex_cache *regexes;
};

/* The run must then stay where it is. */
void run_init(struct run *run, uint32_t slot_count, uint64_t now_ms, struct err *err);

/* Frees everything and returns the run's outcome. */
enum rc run_finish(struct run *run);

#define run_fail(run, code, ...)                                  \
    do {                                                          \
        if ((run)->rc == RC_OK) {                                 \
            (run)->rc = err_set((run)->err, (code), __VA_ARGS__); \
        }                                                         \
    } while (0)

void run_check_clock(struct run *run);

/* Accounts for work done. False once the run has failed. */
static inline bool run_step(struct run *run, size_t steps)
{
    run->steps += steps;
    if (run->steps >= STEPS_BETWEEN_CLOCK_CHECKS) {
        run_check_clock(run);
    }
    return run->rc == RC_OK;
}

/* Fails the run unless `size` more bytes fit. */
bool run_has_room(struct run *run, const struct scratch *scratch, size_t size);

/* Beyond the limit these fail the run and still allocate, so ask run_has_room first for anything
 * that may be far larger than the values it is made from. */
NEVER_NULL void *scratch_alloc(struct run *run, struct scratch *scratch, size_t size);
struct slice scratch_copy(struct run *run, struct scratch *scratch, struct slice bytes);
struct json scratch_copy_value(struct run *run, struct scratch *scratch, const struct json *value);
void scratch_reset(struct scratch *scratch);

#define RUN_NEW_ARRAY(run, type, count) \
    ((type *)scratch_alloc((run), (run)->scratch, (count) * sizeof(type)))

/* Values share their parts, so a small one can stand for a huge or very deep one. Every array or
 * object that a query makes passes through here, and is undefined if it breaks a limit. */
struct json run_admit(struct run *run, struct json value);

/* Fails the run if JSON cannot express the value. */
bool run_can_write(struct run *run, const struct json *value);

/* Make a string piece by piece. */
void run_append(struct run *run, struct slice piece);
struct json run_take_string(struct run *run);

/* An array that grows. Zeroed, it is empty. */
struct value_list {
    struct json *items;
    size_t count;
    size_t capacity;
};

void value_list_add(struct run *run, struct scratch *scratch, struct value_list *list,
                    struct json value);

static inline struct json value_list_array(const struct value_list *list)
{
    return value_array(list->items, list->count);
}
