/* partitions.c: describes one partition of a hub, or a page of them. The broker is asked for the
 * consumer group, and then the streams for each partition. */
#include "servicebus/atom/elements.h"
#include "servicebus/atom/reply.h"
#include "servicebus/events/partition.h"

#include <inttypes.h>

struct probe {
    struct watch_op watch;
    struct job *job;
};

struct job {
    const struct atom_call *call;
    struct page page;
    struct open_op group;
    struct probe *probes; /* One for each partition of the page. */
    size_t unanswered;
    struct err outcome;
};

static bool wants_list(const struct job *job)
{
    return job->call->resource.kind == RESOURCE_PARTITIONS;
}

static void write_position(struct buffer *out, const char *name, int64_t position)
{
    buffer_printf(out, "<%s>%" PRId64 "</%s>", name, position, name);
}

/* As over AMQP, an empty partition begins at its last event, which is -1 before the first. */
static void write_description(struct buffer *out, const struct partition_state *state)
{
    bool is_empty = state->first == state->next;
    int64_t last = (int64_t)state->next - 1;
    element_open_description(out, "PartitionDescription");
    write_position(out, "BeginSequenceNumber", is_empty ? last : (int64_t)state->first);
    write_position(out, "EndSequenceNumber", last);
    write_position(out, "LastEnqueuedOffset", last);
    element_write_date(out, "LastEnqueuedTimeUtc", state->last_enqueued_ms);
    buffer_text(out, "</PartitionDescription>");
}

static void write_entry(const struct job *job, const struct watch_op *watch)
{
    char *id = mem_printf("%" PRIu32, watch->partition.index);
    struct entry_head head = {
        .entity = job->group.name,
        .part = slice_from(id),
        .title = slice_from(id),
        .created_ms = job->group.hub.created_ms,
        .updated_ms = job->group.hub.created_ms,
    };
    atom_open_entry(job->call, &head);
    write_description(&job->call->exchange->body, &watch->state);
    atom_close_entry(job->call);
    free(id);
}

static void finish(struct job *job)
{
    if (wants_list(job)) {
        atom_open_feed(job->call, "Partitions", &job->page);
    }
    for (size_t i = 0; job->outcome.code == RC_OK && i < job->page.count; i++) {
        write_entry(job, &job->probes[i].watch);
    }
    if (wants_list(job)) {
        atom_reply_with_feed(job->call, &job->outcome);
    } else {
        atom_reply_with_entry(job->call, &job->outcome);
    }
}

static void on_probed(struct shard_op *op)
{
    struct job *job = CONTAINER_OF(op, struct probe, watch.op)->job;
    if (op->err.code != RC_OK) {
        job->outcome = op->err;
    }
    if (--job->unanswered == 0) {
        finish(job);
    }
}

static enum rc fill_page(struct job *job)
{
    const struct hub_facts *hub = &job->group.hub;
    struct page *page = &job->page;
    if (!wants_list(job)) {
        struct partition_id wanted;
        TRY(partition_named(hub, job->call->resource.part, &wanted, &job->outcome));
        *page = (struct page){.skip = wanted.index, .capacity = 1};
    }
    size_t remaining = hub->partition_count - min_u64(page->skip, hub->partition_count);
    page->count = min_u64(remaining, page->capacity);
    page->more = remaining > page->count;
    return RC_OK;
}

static void probe_page(struct job *job)
{
    const struct hub_facts *hub = &job->group.hub;
    job->probes = arena_zeroed(&job->call->exchange->arena, job->page.count * sizeof *job->probes);
    job->unanswered = job->page.count;
    for (size_t i = 0; i < job->page.count; i++) {
        struct probe *probe = &job->probes[i];
        probe->job = job;
        probe->watch.partition = (struct partition_id){
            .hub = hub->number,
            .space = hub->space,
            .index = (uint32_t)(job->page.skip + i),
        };
        atom_prepare(job->call, &probe->watch.op, on_probed);
        streams_watch(job->call->grant.space->streams, &probe->watch);
    }
}

static void on_group_found(struct shard_op *op)
{
    struct job *job = CONTAINER_OF(op, struct job, group.op);
    job->outcome = op->err;
    if (op->err.code == RC_OK && fill_page(job) == RC_OK && job->page.count > 0) {
        probe_page(job);
    } else {
        finish(job);
    }
}

enum rc atom_describe_partitions(struct atom_call *call, struct err *err)
{
    struct job *job = ARENA_NEW(&call->exchange->arena, struct job);
    job->call = call;
    job->group.name = call->resource.entity;
    job->group.purpose = FOR_MANAGING;
    TRY(atom_read_page(call, &job->page, err));
    broker_open_entity(atom_prepare(call, &job->group.op, on_group_found), &job->group);
    return RC_OK;
}
