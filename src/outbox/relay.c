/* relay.c: one thread watches the ranges that have an outbox, and deals their courses to workers.
 */
#include "outbox/relay.h"

#include "base/inbox.h"
#include "base/thread.h"
#include "broker/pairing.h"
#include "documents/account.h"
#include "documents/replica/lookout.h"
#include "outbox/course.h"

#include <xxhash.h>

/* How soon it notices a change of the catalog, or that this node is to relay. */
static const uint64_t TICK_MS = 250;

/* A restored region gets old records back from its peers, behind the cursor of a lane that may be
 * too busy ever to look there. */
static const uint64_t REVIEW_MS = MINUTE_MS;

enum {
    WORKER_THREADS = 8
};

struct job {
    struct map_node by_range;
    struct heap_node due;
    struct task task;
    struct relay *relay;
    uint32_t range_number;

    struct course course; /* A worker's while `is_out`, with `again_at_ms`. */
    uint64_t again_at_ms;
    bool is_out;

    /* For its next run. */
    struct resource *container;
    struct buffer durable;
    bool is_stale;
    bool has_news;
};

struct relay {
    struct documents *documents;
    const struct namespaces *namespaces;
    struct pool *workers;
    pthread_t thread;
    struct inbox inbox;
    struct task stop;

    /* The rest is for its thread. */
    bool is_stopping;
    struct lookout lookout;
    struct map jobs;
    struct heap due;
    size_t jobs_out;
    uint64_t catalog_changes;
    struct region_view view;
    uint64_t pairings;
    uint64_t review_at_ms;
};

static struct job *job_at(struct map_node *node)
{
    return node ? CONTAINER_OF(node, struct job, by_range) : NULL;
}

static struct job *find_job(const struct relay *relay, uint32_t range_number)
{
    return job_at(map_find(&relay->jobs, KEY_OF(range_number)));
}

static void stir(struct job *job)
{
    job->has_news = true;
    if (!job->is_out) {
        heap_set(&job->relay->due, &job->due, 0);
    }
}

static void free_job(struct job *job)
{
    heap_remove(&job->relay->due, &job->due);
    map_remove(&job->relay->jobs, &job->by_range);
    course_free(&job->course);
    resource_release(job->container);
    buffer_free(&job->durable);
    free(job);
}

static void come_back(struct task *task)
{
    struct job *job = CONTAINER_OF(task, struct job, task);
    job->is_out = false;
    job->relay->jobs_out--;
    uint64_t due_ms = job->has_news ? 0 : job->again_at_ms;
    if (due_ms != NEVER) {
        heap_set(&job->relay->due, &job->due, due_ms);
    }
}

static void run_course(struct task *task)
{
    struct job *job = CONTAINER_OF(task, struct job, task);
    job->again_at_ms = job->course.container->outbox.is_paused ? NEVER : course_run(&job->course);
    executor_post(&job->relay->inbox.executor, task, come_back);
}

static void send_out(struct relay *relay, struct job *job)
{
    struct course *course = &job->course;
    resource_release(course->container);
    course->container = resource_share(job->container);
    course->is_stale |= job->is_stale;
    vector_join(&course->durable, buffer_slice(&job->durable));
    job->is_stale = false;
    job->has_news = false;
    job->is_out = true;
    relay->jobs_out++;
    executor_post(pool_executor(relay->workers), &job->task, run_course);
}

static void on_watched(struct lookout *lookout, uint32_t shard, const struct shard_watch *watch)
{
    struct relay *relay = CONTAINER_OF(lookout, struct relay, lookout);
    struct map_node *node = watch->is_complete ? NULL : map_first(&relay->jobs);
    for (; node; node = map_next(node)) {
        if (job_at(node)->course.range->id.shard == shard) {
            job_at(node)->is_stale = true;
            stir(job_at(node));
        }
    }
    struct reader ranges = {.rest = watch->ranges};
    for (struct watched_range seen; watched_range_take(&ranges, &seen);) {
        struct job *job = find_job(relay, seen.number);
        if (job) {
            buffer_set(&job->durable, seen.held);
            stir(job);
        }
    }
}

static void take_up(struct relay *relay, struct resource *container, struct range *range,
                    bool reviews)
{
    struct job *job = find_job(relay, range->id.range);
    if (!job) {
        job = NEW(struct job);
        job->relay = relay;
        job->range_number = range->id.range;
        job->course = (struct course){relay->namespaces, range, resource_share(container)};
        map_add(&relay->jobs, &job->by_range, KEY_OF(job->range_number));
    }
    if (reviews || job->container != container) {
        resource_release(job->container);
        job->container = resource_share(container);
        job->is_stale = true;
        stir(job);
    }
}

static void follow_catalog(struct relay *relay, bool reviews)
{
    struct resource_list all = documents_list(relay->documents, ANY_PARENT);
    for (size_t i = 0; i < all.count; i++) {
        struct resource *resource = all.members[i];
        for (size_t ordinal = 0; resource->outbox.was_enabled && ordinal < resource->ranges->count;
             ordinal++) {
            take_up(relay, resource, &resource->ranges->ranges[ordinal], reviews);
        }
    }
    resource_list_free(&all);
    for (struct map_node *node = map_first(&relay->jobs); node; node = map_next(node)) {
        if (atomic_load(&job_at(node)->course.range->set->dropped)) {
            stir(job_at(node));
        }
    }
}

/* Another number whenever a namespace has another role or partner, or very nearly always. */
static uint64_t digest_pairings(const struct namespaces *namespaces)
{
    uint64_t digest = 0;
    for (size_t i = 0; i < namespaces->count; i++) {
        struct broker *broker = namespaces->items[i].broker;
        const uint64_t standing[] = {broker_role(broker), broker_partner(broker)};
        digest = XXH3_64bits_withSeed(standing, sizeof standing, digest);
    }
    return digest;
}

/* Gives the time at which to call it again. */
static uint64_t work(struct relay *relay)
{
    uint64_t now_ms = clock_steady_ms();
    uint64_t due_ms = now_ms + TICK_MS;
    if (!documents_node_follows(relay->documents)) {
        relay->review_at_ms = 0;
        return due_ms;
    }
    struct region_view view = documents_view(relay->documents);
    uint64_t changes = documents_catalog_changes(relay->documents);
    uint64_t pairings = digest_pairings(relay->namespaces);
    bool reviews = now_ms >= relay->review_at_ms || view.peers != relay->view.peers ||
                   view.hub != relay->view.hub || pairings != relay->pairings;
    if (reviews || changes != relay->catalog_changes) {
        relay->catalog_changes = changes;
        relay->view = view;
        relay->pairings = pairings;
        relay->review_at_ms = reviews ? now_ms + REVIEW_MS : relay->review_at_ms;
        follow_catalog(relay, reviews);
    }
    if (map_count(&relay->jobs) > 0) {
        lookout_work(&relay->lookout, now_ms, &due_ms);
    }
    struct heap_node *next = NULL;
    while ((next = heap_lowest(&relay->due)) && next->key <= now_ms) {
        struct job *job = CONTAINER_OF(next, struct job, due);
        heap_remove(&relay->due, next);
        if (atomic_load(&job->course.range->set->dropped)) {
            free_job(job);
        } else {
            send_out(relay, job);
        }
    }
    return next ? min_u64(due_ms, next->key) : due_ms;
}

static void *run(void *context)
{
    struct relay *relay = context;
    pthread_setname_np(pthread_self(), "outbox");
    while (!relay->is_stopping) {
        inbox_run_until(&relay->inbox, work(relay));
    }
    while (relay->jobs_out > 0 || relay->lookout.ops_out > 0) {
        inbox_run(&relay->inbox);
    }
    return NULL;
}

struct relay *relay_start(struct documents *documents, const struct namespaces *namespaces)
{
    struct relay *relay = NEW(struct relay);
    relay->documents = documents;
    relay->namespaces = namespaces;
    relay->workers = pool_new_unhurried("outbox", WORKER_THREADS);
    inbox_init(&relay->inbox);
    relay->lookout = (struct lookout){documents, &relay->inbox.executor, on_watched};
    thread_start(&relay->thread, run, relay);
    return relay;
}

static void note_stop(struct task *task)
{
    CONTAINER_OF(task, struct relay, stop)->is_stopping = true;
}

void relay_stop(struct relay *relay)
{
    if (!relay) {
        return;
    }
    executor_post(&relay->inbox.executor, &relay->stop, note_stop);
    pthread_join(relay->thread, NULL);
    pool_free(relay->workers);
    for (struct job *job; (job = job_at(map_first(&relay->jobs)));) {
        free_job(job);
    }
    heap_free(&relay->due);
    inbox_destroy(&relay->inbox);
    free(relay);
}
