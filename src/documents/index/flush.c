#include "documents/index/flush.h"

struct index_flush {
    atomic_size_t references; /* The writer's, and its task's. */
    struct task task;
    struct store *store;
    struct short_key prefix;
    struct tail *tail;
    uint64_t through;

    pthread_mutex_t mutex; /* Held by whichever thread comes first to make the draft. */
    atomic_bool is_drafted;
    struct store_draft *draft;
    struct err outcome;
};

struct index_flush *index_flush_new(const struct index *index, struct store *store,
                                    uint64_t through)
{
    struct index_flush *flush = NEW(struct index_flush);
    flush->references = 1;
    flush->store = store;
    flush->prefix = index->prefix;
    flush->tail = tail_share(index->leaving);
    flush->through = through;
    pthread_mutex_init(&flush->mutex, NULL);
    return flush;
}

void index_flush_release(struct index_flush *flush)
{
    if (flush && atomic_fetch_sub(&flush->references, 1) == 1) {
        store_draft_free(flush->draft);
        tail_release(flush->tail);
        pthread_mutex_destroy(&flush->mutex);
        free(flush);
    }
}

static bool next_for_run(void *cursor, struct slice *key, struct slice *value)
{
    const struct tail_change *change = tail_cursor_next(cursor);
    if (change) {
        *key = tail_change_key(change);
        *value = tail_change_place(change);
    }
    return change != NULL;
}

static void make_draft(struct index_flush *flush)
{
    struct arena arena = {0};
    struct tail_view view = {0};
    struct tail_cursor cursor;
    tail_view_add(&view, flush->tail);
    tail_cursor_open(&cursor, &view, key_span_of(&arena, key_slice(&flush->prefix)), false,
                     UINT64_MAX);
    struct store_run run = {FAMILY_INDEX, next_for_run, &cursor};
    flush->outcome.code = store_draft_run(flush->store, &run, &flush->draft, &flush->outcome);
    tail_view_close(&view);
    arena_free(&arena);
}

static void make_draft_once(struct index_flush *flush)
{
    pthread_mutex_lock(&flush->mutex);
    if (!index_flush_is_drafted(flush)) {
        make_draft(flush);
        atomic_store(&flush->is_drafted, true);
    }
    pthread_mutex_unlock(&flush->mutex);
}

static void run_task(struct task *task)
{
    struct index_flush *flush = CONTAINER_OF(task, struct index_flush, task);
    make_draft_once(flush);
    index_flush_release(flush);
}

void index_flush_hand_to(struct index_flush *flush, struct pool *pool)
{
    atomic_fetch_add(&flush->references, 1);
    executor_post(pool_executor(pool), &flush->task, run_task);
}

bool index_flush_is_drafted(const struct index_flush *flush)
{
    return atomic_load(&flush->is_drafted);
}

enum rc index_flush_finish(struct index_flush *flush, struct turn *turn, const struct index *index,
                           struct index **out)
{
    make_draft_once(flush);
    struct err err = flush->outcome;
    if (err.code != RC_OK || turn_load_draft(turn, flush->draft, &err) != RC_OK ||
        index_with_tail_stored(index, flush->through, out, &err) != RC_OK) {
        return turn_fail(turn, &err);
    }
    return RC_OK;
}
