#include "backup/exports.h"

#include "base/random.h"
#include "base/thread.h"

/* One whose pages are not fetched for this long gives up its snapshot. */
static const uint64_t PATIENCE_MS = 30 * SECOND_MS;
static const uint64_t FETCH_WAIT_MS = 250;

enum {
    MAX_EXPORTS = 8,
    PAGES_AHEAD = 8
};

struct outflow {
    struct task task;
    struct exports *exports;
    struct capture_order order;
    struct arena arena;

    /* Under the mutex. */
    uint64_t id; /* 0 while the place is free. */
    uint64_t fetched_ms;
    struct buffer pages[PAGES_AHEAD];
    uint64_t made;
    uint64_t given;
    bool has_ended; /* Its thread has then set the rest, and is done with it. */
    struct buffer summary;
    struct err outcome;
};

struct exports {
    struct documents *documents;
    bool has_several_stores;
    struct pool *threads;

    pthread_mutex_t mutex;
    pthread_cond_t changed;
    bool is_stopping;
    struct outflow places[MAX_EXPORTS];
};

struct exports *exports_new(struct documents *documents, bool has_several_stores)
{
    struct exports *exports = NEW(struct exports);
    exports->documents = documents;
    exports->has_several_stores = has_several_stores;
    exports->threads = pool_new_background("backup", MAX_EXPORTS);
    pthread_mutex_init(&exports->mutex, NULL);
    pthread_cond_init(&exports->changed, NULL);
    return exports;
}

static void vacate(struct outflow *flow)
{
    for (size_t i = 0; i < PAGES_AHEAD; i++) {
        buffer_free(&flow->pages[i]);
    }
    buffer_free(&flow->summary);
    arena_free(&flow->arena);
    *flow = (struct outflow){0};
}

void exports_free(struct exports *exports)
{
    if (!exports) {
        return;
    }
    pthread_mutex_lock(&exports->mutex);
    exports->is_stopping = true;
    pthread_cond_broadcast(&exports->changed);
    pthread_mutex_unlock(&exports->mutex);
    pool_free(exports->threads);
    for (size_t i = 0; i < MAX_EXPORTS; i++) {
        vacate(&exports->places[i]);
    }
    pthread_cond_destroy(&exports->changed);
    pthread_mutex_destroy(&exports->mutex);
    free(exports);
}

static bool is_abandoned(const struct outflow *flow)
{
    return flow->exports->is_stopping || clock_steady_ms() >= flow->fetched_ms + PATIENCE_MS;
}

static enum rc queue_page(void *context, struct buffer page, struct err *err)
{
    struct outflow *flow = context;
    struct exports *exports = flow->exports;
    pthread_mutex_lock(&exports->mutex);
    while (flow->made - flow->given == PAGES_AHEAD && !is_abandoned(flow)) {
        condition_wait(&exports->changed, &exports->mutex, flow->fetched_ms + PATIENCE_MS);
    }
    enum rc rc = RC_OK;
    if (is_abandoned(flow)) {
        buffer_free(&page);
        rc = err_set(err, RC_UNAVAILABLE, "the backup was given up, as nothing was fetched of it");
    } else {
        flow->pages[flow->made++ % PAGES_AHEAD] = page;
        pthread_cond_broadcast(&exports->changed);
    }
    pthread_mutex_unlock(&exports->mutex);
    return rc;
}

static void run_capture(struct task *task)
{
    struct outflow *flow = CONTAINER_OF(task, struct outflow, task);
    struct exports *exports = flow->exports;
    flow->outcome.code = capture_run(&flow->order, &flow->summary, &flow->outcome);
    pthread_mutex_lock(&exports->mutex);
    flow->has_ended = true;
    pthread_cond_broadcast(&exports->changed);
    pthread_mutex_unlock(&exports->mutex);
}

/* NULL if there is none. An id of 0 finds a free place. */
static struct outflow *find(struct exports *exports, uint64_t id)
{
    for (size_t i = 0; i < MAX_EXPORTS; i++) {
        struct outflow *flow = &exports->places[i];
        if (flow->has_ended && flow->id != id && is_abandoned(flow)) {
            vacate(flow);
        }
        if (flow->id == id) {
            return flow;
        }
    }
    return NULL;
}

static enum rc begin(struct exports *exports, struct slice order, uint64_t *id, struct err *err)
{
    struct outflow *flow = find(exports, 0);
    if (!flow) {
        return err_set(err, RC_UNAVAILABLE, "this node is giving out %d backups already",
                       MAX_EXPORTS);
    }
    flow->order = (struct capture_order){exports->documents, exports->has_several_stores,
                                         .take_page = queue_page, .context = flow};
    if (summary_take(order, &flow->arena, &flow->order.previous, err) != RC_OK) {
        vacate(flow);
        return err->code;
    }
    random_fill(id, sizeof *id);
    *id |= 1;
    flow->id = *id;
    flow->exports = exports;
    flow->fetched_ms = clock_steady_ms();
    executor_post(pool_executor(exports->threads), &flow->task, run_capture);
    return RC_OK;
}

enum rc exports_begin(struct exports *exports, struct slice order, uint64_t *id, struct err *err)
{
    pthread_mutex_lock(&exports->mutex);
    enum rc rc = begin(exports, order, id, err);
    pthread_mutex_unlock(&exports->mutex);
    return rc;
}

/* Gives the caller what is due, if anything is. */
static enum rc take_next(struct exports *exports, uint64_t id, uint64_t page,
                         enum export_answer *answer, struct buffer *out, struct err *err)
{
    struct outflow *flow = id != 0 ? find(exports, id) : NULL;
    if (!flow || page != flow->given) {
        return err_set(
            err, RC_UNAVAILABLE,
            "this node has no such page of a backup; one connection must fetch them all");
    }
    flow->fetched_ms = clock_steady_ms();
    if (flow->has_ended && flow->outcome.code != RC_OK) {
        *err = flow->outcome;
        vacate(flow);
        return err->code;
    }
    if (flow->given < flow->made) {
        struct buffer *next = &flow->pages[flow->given++ % PAGES_AHEAD];
        *answer = EXPORT_PAGE;
        *out = *next;
        *next = (struct buffer){0};
        pthread_cond_broadcast(&exports->changed);
    } else if (flow->has_ended) {
        *answer = EXPORT_SUMMARY;
        buffer_append(out, buffer_slice(&flow->summary));
        vacate(flow);
    }
    return RC_OK;
}

enum rc exports_fetch(struct exports *exports, uint64_t id, uint64_t page, struct buffer *out,
                      struct err *err)
{
    uint64_t until_ms = clock_steady_ms() + FETCH_WAIT_MS;
    enum export_answer answer = EXPORT_PENDING;
    struct buffer taken = {0};
    enum rc rc = RC_OK;
    pthread_mutex_lock(&exports->mutex);
    while ((rc = take_next(exports, id, page, &answer, &taken, err)) == RC_OK &&
           answer == EXPORT_PENDING && clock_steady_ms() < until_ms) {
        condition_wait(&exports->changed, &exports->mutex, until_ms);
    }
    pthread_mutex_unlock(&exports->mutex);
    buffer_byte(out, answer);
    buffer_append(out, buffer_slice(&taken));
    buffer_free(&taken);
    return rc;
}
