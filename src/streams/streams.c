/* streams.c: the shards for events as tenants, and the hubs that are published to them. */
#include "streams/state.h"

enum {
    MAX_TRIMS_PER_TURN = 64
};

static void begin(struct turn *turn)
{
    struct stream_shard *home = turn->tenant;
    partitions_catch_up(turn);
    for (size_t done = 0; done < MAX_TRIMS_PER_TURN; done++) {
        struct heap_node *due = heap_lowest(&home->trims);
        if (!due || due->key > turn->now_ms) {
            return;
        }
        struct partition *partition = CONTAINER_OF(due, struct partition, trim_due);
        if (!partition_is_current(partition, home)) {
            /* Its retention may have grown. */
            heap_set(&home->trims, due, turn->now_ms + SECOND_MS);
            continue;
        }
        heap_remove(&home->trims, due);
        log_trim_idle(&partition->log, turn);
        producers_forget_idle(partition, turn);
        partition_touch(partition, turn);
    }
}

static void seal(struct turn *turn)
{
    struct stream_shard *home = turn->tenant;
    for (struct list_node *node; (node = list_shift(&home->touched));) {
        struct partition *partition = CONTAINER_OF(node, struct partition, touched_node);
        partition->touched = false;
        log_seal(&partition->log, turn);
        readers_wake(partition, turn);
        heap_set(&home->trims, &partition->trim_due, partition->log.trim_due_ms);
    }
    const struct heap_node *next = heap_lowest(&home->trims);
    turn_wake_at(turn, next ? next->key : NEVER);
}

static const struct tenant_type tenant = {
    .load = partitions_load,
    .begin = begin,
    .seal = seal,
    .unload = partitions_unload,
    .forms = stream_forms,
    .form_count = STREAM_FORMS,
};

enum rc streams_open(const struct shard_host *host, struct streams **out, struct err *err)
{
    struct streams *streams = NEW(struct streams);
    streams->host = host;
    pthread_mutex_init(&streams->mutex, NULL);
    *out = streams;
    for (uint32_t i = 0; i < streams->host->spread; i++) {
        struct stream_shard *home = &streams->shards[i];
        home->streams = streams;
        home->index = i;
        TRY(shard_open(host, SHARD_FIRST_FOR_EVENTS + i, &tenant, home, &home->shard, err));
    }
    return RC_OK;
}

void streams_close(struct streams *streams)
{
    if (!streams) {
        return;
    }
    for (size_t i = 0; i < COUNT_OF(streams->shards); i++) {
        shard_close(streams->shards[i].shard);
    }
    for (struct list_node *node; (node = list_shift(&streams->publications));) {
        struct publication *publication = CONTAINER_OF(node, struct publication, node);
        arena_free(&publication->arena);
        free(publication);
    }
    pthread_mutex_destroy(&streams->mutex);
    free(streams);
}

static struct publication *publication_of(struct streams *streams, uint32_t space)
{
    LIST_EACH (node, &streams->publications) {
        struct publication *known = CONTAINER_OF(node, struct publication, node);
        if (known->list.space == space) {
            return known;
        }
    }
    struct publication *added = NEW(struct publication);
    list_append(&streams->publications, &added->node);
    return added;
}

void streams_publish(struct streams *streams, const struct hub_list *list)
{
    pthread_mutex_lock(&streams->mutex);
    struct publication *publication = publication_of(streams, list->space);
    struct arena *arena = &publication->arena;
    arena_free(arena);
    struct hub_definition *hubs = arena_alloc(arena, list->count * sizeof *hubs);
    for (size_t i = 0; i < list->count; i++) {
        hubs[i] = list->hubs[i];
        struct slice groups = slice_of(hubs[i].groups, hubs[i].group_count * sizeof(uint64_t));
        hubs[i].groups = (const void *)arena_copy(arena, groups).ptr;
    }
    publication->list = *list;
    publication->list.hubs = hubs;
    publication->version = atomic_fetch_add(&streams->version, 1) + 1;
    pthread_mutex_unlock(&streams->mutex);
    for (size_t i = 0; i < streams->host->spread; i++) {
        shard_wake(streams->shards[i].shard);
    }
}

enum rc refuse_passive(struct err *err)
{
    return err_set(err, RC_UNAVAILABLE,
                   "the namespace is passive in this region; its partner serves it");
}
