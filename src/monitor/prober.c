#include "monitor/prober.h"

#include "broker/probe.h"
#include "documents/probe.h"
#include "shard/probe.h"
#include "shard/routing.h"

#include <inttypes.h>

/* Longer than a cluster takes to replace a node that has died. */
static const uint64_t DEADLINE_MS = 5 * SECOND_MS;
static const uint64_t REUSE_MS = 2 * SECOND_MS;
static const uint64_t RETRY_MS = 100;

#define DOCUMENTS "documents"
#define MESSAGES "messages"
#define WHOLE_STORE "store"

struct prober {
    struct documents *documents;
    const struct namespaces *namespaces;
    struct pool *pool;
    struct task task;
    struct alarm deadline;
    atomic_bool is_stopping;

    pthread_mutex_t mutex; /* Guards the rest. */
    bool is_running;
    bool is_overdue;
    uint64_t deadline_ms;
    struct diagnosis suspicion;    /* What the attempt under way waits for, or has failed at. */
    struct diagnosis last_attempt; /* Of this probe, if one has failed. */
    struct diagnosis diagnosis;
    uint64_t reusable_until_ms;
    struct list waiting;
};

static const char *part_of(const struct shard *shard)
{
    enum shard_use use = shard_use_of(shard_number(shard));
    if (use == SHARD_FOR_NAMESPACE) {
        return MESSAGES;
    }
    return use == SHARD_FOR_ITEMS ? DOCUMENTS : shard_use_name(use);
}

static void suspect(struct prober *prober, const char *part, const struct err *cause)
{
    pthread_mutex_lock(&prober->mutex);
    prober->suspicion = (struct diagnosis){part, *cause};
    pthread_mutex_unlock(&prober->mutex);
}

/* Until the step that follows has ended, its part is to blame for being slow. */
static void begin_step(struct prober *prober, const char *part, const char *deed)
{
    struct err cause;
    err_set(&cause, RC_TIMEOUT, "%s takes too long", deed);
    suspect(prober, part, &cause);
}

struct shard_probe {
    struct shard_op op;
    struct shard *shard;
    bool is_answered;
};

static void note_answer(struct shard_op *op)
{
    CONTAINER_OF(op, struct shard_probe, op)->is_answered = true;
}

/* Suspects the first shard that has yet to commit, or the store if none has. Returns how many. */
static size_t review_shards(struct prober *prober, const struct shard_probe *probes, size_t count,
                            bool *is_over)
{
    const struct shard_probe *first = NULL;
    size_t lacking = 0;
    *is_over = true;
    for (const struct shard_probe *probe = probes; probe < probes + count; probe++) {
        *is_over &= probe->is_answered;
        if (!probe->is_answered || probe->op.err.code != RC_OK) {
            first = first ? first : probe;
            lacking++;
        }
    }
    if (first) {
        struct err cause;
        err_set(&cause, RC_UNAVAILABLE, "shard %" PRIu32 " does not commit: %s",
                shard_number(first->shard),
                first->is_answered ? first->op.err.text : "it takes too long");
        suspect(prober, lacking == count ? WHOLE_STORE : part_of(first->shard), &cause);
    }
    return lacking;
}

/* All at once, so that they can share a sync. */
static bool shards_commit(struct prober *prober, struct shard *const *shards, size_t count)
{
    struct shard_probe *probes = mem_zeroed(count, sizeof *probes);
    struct inbox inbox;
    inbox_init(&inbox);
    for (size_t i = 0; i < count; i++) {
        probes[i].shard = shards[i];
        probes[i].op.reply_to = &inbox.executor;
        probes[i].op.done = note_answer;
        shard_submit_probe(shards[i], &probes[i].op);
    }
    bool is_over = false;
    size_t lacking = review_shards(prober, probes, count, &is_over);
    while (!is_over) {
        inbox_run(&inbox);
        lacking = review_shards(prober, probes, count, &is_over);
    }
    inbox_destroy(&inbox);
    free(probes);
    return lacking == 0;
}

static bool fail(struct prober *prober, const char *part, const struct err *cause)
{
    suspect(prober, part, cause);
    return false;
}

/* A failure is left in the suspicion. */
static bool everything_works(struct prober *prober)
{
    const struct buffer *census = &documents_host(prober->documents)->census->shards;
    struct shard *const *shards = (void *)census->data;
    size_t count = census->len / sizeof(void *);
    struct err err;
    if (!shards_commit(prober, shards, count)) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        begin_step(prober, part_of(shards[i]), "reading from the store");
        if (shard_read_probe(shards[i], &err) != RC_OK) {
            return fail(prober, part_of(shards[i]), &err);
        }
    }
    begin_step(prober, DOCUMENTS, "writing and reading an item");
    if (documents_probe(prober->documents, &err) != RC_OK) {
        return fail(prober, DOCUMENTS, &err);
    }
    for (size_t i = 0; i < prober->namespaces->count; i++) {
        begin_step(prober, MESSAGES, "sending and receiving a message");
        if (broker_probe(prober->namespaces->items[i].broker, &err) != RC_OK) {
            return fail(prober, MESSAGES, &err);
        }
    }
    return true;
}

/* Call with the mutex held. */
static void answer_waiting(struct prober *prober)
{
    for (struct list_node *node; (node = list_shift(&prober->waiting));) {
        struct diagnosis_request *request = CONTAINER_OF(node, struct diagnosis_request, task.node);
        request->diagnosis = prober->diagnosis;
        executor_post(request->reply_to, &request->task, request->done);
    }
}

/* A fault that passes before the deadline, such as a takeover, takes nothing out of rotation.
 * Returns false if there is to be no further attempt. */
static bool prepare_retry(struct prober *prober)
{
    pthread_mutex_lock(&prober->mutex);
    prober->last_attempt = prober->suspicion;
    bool may = !prober->diagnosis.failing && clock_steady_ms() + RETRY_MS < prober->deadline_ms;
    pthread_mutex_unlock(&prober->mutex);
    return may && !atomic_load(&prober->is_stopping);
}

static void run_probe(struct task *task)
{
    struct prober *prober = CONTAINER_OF(task, struct prober, task);
    bool works = everything_works(prober);
    while (!works && prepare_retry(prober)) {
        clock_sleep_ms(RETRY_MS);
        works = everything_works(prober);
    }
    pthread_mutex_lock(&prober->mutex);
    /* A success that comes too late is none, and the next to ask starts another probe. */
    if (!prober->is_overdue) {
        prober->diagnosis = works ? (struct diagnosis){0} : prober->suspicion;
        prober->reusable_until_ms = clock_steady_ms() + REUSE_MS;
    }
    prober->is_running = false;
    prober->is_overdue = false;
    answer_waiting(prober);
    pthread_mutex_unlock(&prober->mutex);
}

static void check_deadline(struct alarm *alarm)
{
    struct prober *prober = CONTAINER_OF(alarm, struct prober, deadline);
    pthread_mutex_lock(&prober->mutex);
    uint64_t now_ms = clock_steady_ms();
    if (prober->is_running && now_ms < prober->deadline_ms) {
        /* It was set for an earlier probe. */
        pool_set_alarm(prober->pool, alarm, prober->deadline_ms - now_ms);
    } else if (prober->is_running) {
        prober->is_overdue = true;
        /* An attempt that has only just begun suspects everything. */
        prober->diagnosis = prober->last_attempt.failing ? prober->last_attempt : prober->suspicion;
        answer_waiting(prober);
    }
    pthread_mutex_unlock(&prober->mutex);
}

void prober_ask(struct prober *prober, struct diagnosis_request *request)
{
    pthread_mutex_lock(&prober->mutex);
    uint64_t now_ms = clock_steady_ms();
    list_append(&prober->waiting, &request->task.node);
    if (now_ms < prober->reusable_until_ms || prober->is_overdue) {
        answer_waiting(prober);
    } else if (!prober->is_running) {
        prober->is_running = true;
        prober->deadline_ms = now_ms + DEADLINE_MS;
        prober->last_attempt.failing = NULL;
        prober->suspicion.failing = WHOLE_STORE;
        err_set(&prober->suspicion.cause, RC_TIMEOUT, "the probe has not begun");
        pool_set_alarm(prober->pool, &prober->deadline, DEADLINE_MS);
        executor_post(pool_executor(prober->pool), &prober->task, run_probe);
    }
    pthread_mutex_unlock(&prober->mutex);
}

struct prober *prober_new(struct documents *documents, const struct namespaces *namespaces,
                          struct pool *pool)
{
    struct prober *prober = NEW(struct prober);
    prober->documents = documents;
    prober->namespaces = namespaces;
    prober->pool = pool;
    prober->deadline.ring = check_deadline;
    pthread_mutex_init(&prober->mutex, NULL);
    return prober;
}

void prober_stop(struct prober *prober)
{
    atomic_store(&prober->is_stopping, true);
}

void prober_free(struct prober *prober)
{
    pthread_mutex_destroy(&prober->mutex);
    free(prober);
}
