#include "replication/intakes.h"

#include "base/random.h"
#include "base/report.h"

static const uint64_t REST_MS = 250;
static const size_t KEPT_MEMORY = 64 * KIB;

enum {
    /* What the sender had from a copy usually comes by another link. If not, a copy is the way. */
    LACKS_BEFORE_COPY = 12,
    /* So that the ops of many ranges do not keep the region's own writes waiting. */
    MAX_OPS_OUT = 64
};

struct intake {
    struct map_node by_range;
    struct list_node node;
    struct list *queue; /* That it is in; NULL while it waits for pieces. */
    struct intakes *intakes;

    struct resource *container;
    struct range *range;
    struct stream_name stream; /* Its number is 0 while it has no subscription. */
    size_t lacks;              /* Failures in a row for want of earlier writes. */
    uint64_t rest_until_ms;
    bool is_cancelled; /* These two while its op is out. */
    bool is_dropped;

    struct buffer taking; /* The op has these, from `taken` on. */
    size_t taken;
    struct buffer waiting;
    size_t owed_bytes;

    struct range_merge merge;
    struct buffer held;
    struct buffer resume;
};

static struct intake *intake_in_map(struct map_node *node)
{
    return node ? CONTAINER_OF(node, struct intake, by_range) : NULL;
}

static struct intake *intake_in_list(struct list_node *node)
{
    return CONTAINER_OF(node, struct intake, node);
}

static void move_to(struct intake *intake, struct list *queue)
{
    if (intake->queue) {
        list_remove(intake->queue, &intake->node);
    }
    if (queue) {
        list_append(queue, &intake->node);
    }
    intake->queue = queue;
}

static size_t bytes_left(const struct intake *intake)
{
    return intake->taking.len - intake->taken + intake->waiting.len;
}

/* The range's own origin is left open, so that its writes are not sent back to it. */
static void put_vector(struct buffer *out, const struct intake *intake)
{
    struct buffer vector = {0};
    buffer_set(&vector, buffer_slice(&intake->held));
    vector_raise(&vector, (struct version_name){intake->merge.origin, VECTOR_ALL_NUMBERS});
    buffer_append(out, buffer_slice(&vector));
    buffer_free(&vector);
}

/* `intake` is NULL for pieces that were thrown away. */
static void acknowledge(struct intakes *intakes, const struct intake *intake, size_t bytes)
{
    struct stream_name stream = intake ? intake->stream : (struct stream_name){0};
    struct buffer *out = frame_begin_about(intakes->framer, LINK_ACK, stream);
    put_varint(out, bytes);
    if (intake) {
        put_vector(out, intake);
    }
    frame_send(intakes->framer);
}

static void pay(struct intake *intake, size_t bytes)
{
    if (intake->owed_bytes > 0) {
        intake->owed_bytes -= min_u64(bytes, intake->owed_bytes);
        intake->intakes->owing -= intake->owed_bytes == 0 ? 1 : 0;
    }
}

static void unsubscribe(struct intake *intake)
{
    struct intakes *intakes = intake->intakes;
    if (intake->stream.number != 0) {
        frame_begin_about(intakes->framer, LINK_UNSUBSCRIBE, intake->stream);
        frame_send(intakes->framer);
        acknowledge(intakes, NULL, bytes_left(intake));
        intakes->unsubscribed++;
        intakes->lapses++;
    }
    pay(intake, SIZE_MAX);
    intake->stream.number = 0;
    intake->is_cancelled = false;
    intake->taken = 0;
    buffer_free(&intake->taking);
    buffer_free(&intake->waiting);
    buffer_free(&intake->held);
    buffer_free(&intake->resume);
}

static void rest(struct intake *intake)
{
    unsubscribe(intake);
    intake->rest_until_ms = intake->intakes->now_ms + REST_MS;
    move_to(intake, &intake->intakes->resting);
}

static void drop(struct intake *intake)
{
    unsubscribe(intake);
    intake->intakes->unsubscribed--;
    move_to(intake, NULL);
    map_remove(&intake->intakes->by_range, &intake->by_range);
    resource_release(intake->container);
    free(intake);
}

static void subscribe(struct intake *intake)
{
    struct intakes *intakes = intake->intakes;
    random_fill(&intake->stream.number, sizeof intake->stream.number);
    intake->stream.number |= 1;
    intakes->unsubscribed--;
    struct buffer *out = frame_begin_about(intakes->framer, LINK_SUBSCRIBE, intake->stream);
    put_varint(out, intake->lacks >= LACKS_BEFORE_COPY);
    put_vector(out, intake);
    frame_send(intakes->framer);
}

static void take_outcome(struct intake *intake)
{
    const struct range_merge *merge = &intake->merge;
    buffer_set(&intake->held, merge->held);
    if (intake->stream.number == 0) {
        subscribe(intake);
    } else {
        buffer_set(&intake->resume, merge->resume);
        intake->lacks = 0;
        intake->taken += merge->taken;
        pay(intake, merge->taken);
        acknowledge(intake->intakes, intake, merge->taken);
    }
    move_to(intake, bytes_left(intake) > 0 ? &intake->intakes->due : NULL);
}

static void on_merged(struct shard_op *op)
{
    struct intake *intake = CONTAINER_OF(op, struct intake, merge.op);
    struct arena results = intake->merge.arena;
    if (op->err.code == RC_INVALID) {
        report(SEVERITY_ERROR, "cannot take in another region's writes: %s", op->err.text);
    }
    intake->lacks += op->err.code == RC_OUT_OF_ORDER ? 1 : 0;
    if (intake->is_dropped) {
        drop(intake);
    } else if (op->err.code != RC_OK || intake->is_cancelled) {
        rest(intake);
    } else {
        take_outcome(intake);
    }
    arena_free(&results);
}

static void submit(struct intake *intake)
{
    struct intakes *intakes = intake->intakes;
    if (intake->taken == intake->taking.len) {
        struct buffer spare = intake->taking;
        buffer_reset(&spare, KEPT_MEMORY);
        intake->taking = intake->waiting;
        intake->waiting = spare;
        intake->taken = 0;
    }
    struct range_merge *merge = &intake->merge;
    *merge = (struct range_merge){
        .op = {.reply_to = intakes->framer->outlet->executor, .done = on_merged},
        .container = intake->container,
        .range = intake->range,
        .member = intakes->member,
        .subscription = intake->stream.number,
        .pieces = slice_after(buffer_slice(&intake->taking), intake->taken),
    };
    merge->held = arena_copy(&merge->arena, buffer_slice(&intake->held));
    merge->resume = arena_copy(&merge->arena, buffer_slice(&intake->resume));
    move_to(intake, &intakes->out);
    range_merge_submit(merge);
}

static void take_up(struct intakes *intakes, struct resource *container, struct range *range)
{
    struct intake *intake = intake_in_map(map_find(&intakes->by_range, KEY_OF(range->id.range)));
    if (intake) {
        return;
    }
    intake = NEW(struct intake);
    intake->intakes = intakes;
    intake->container = resource_share(container);
    intake->range = range;
    intake->stream.range = range->id.range;
    map_add(&intakes->by_range, &intake->by_range, KEY_OF(intake->stream.range));
    intakes->unsubscribed++;
    intakes->lapses++;
    move_to(intake, &intakes->due);
}

void intakes_follow_catalog(struct intakes *intakes)
{
    for (struct map_node *node = map_first(&intakes->by_range), *next; node; node = next) {
        struct intake *intake = intake_in_map(node);
        next = map_next(node);
        intake->is_dropped = atomic_load(&intake->range->set->dropped);
        if (intake->is_dropped && intake->queue != &intakes->out) {
            drop(intake);
        }
    }
    struct resource_list all = documents_list(intakes->documents, ANY_PARENT);
    for (size_t i = 0; i < all.count; i++) {
        struct range_set *set = all.members[i]->ranges;
        for (size_t ordinal = 0; set && ordinal < set->count; ordinal++) {
            take_up(intakes, all.members[i], &set->ranges[ordinal]);
        }
    }
    resource_list_free(&all);
}

static struct intake *find_stream(const struct intakes *intakes, struct stream_name stream)
{
    struct intake *intake = intake_in_map(map_find(&intakes->by_range, KEY_OF(stream.range)));
    return intake && stream.number != 0 && intake->stream.number == stream.number ? intake : NULL;
}

void intakes_take_pieces(struct intakes *intakes, struct stream_name stream, struct slice pieces)
{
    struct intake *intake = find_stream(intakes, stream);
    if (!intake) {
        acknowledge(intakes, NULL, pieces.len);
        return;
    }
    buffer_append(&intake->waiting, pieces);
    if (!intake->queue) {
        move_to(intake, &intakes->due);
    }
}

void intakes_take_refusal(struct intakes *intakes, struct stream_name stream)
{
    struct intake *intake = find_stream(intakes, stream);
    if (intake && intake->queue == &intakes->out) {
        intake->is_cancelled = true;
        intakes->lapses++;
    } else if (intake) {
        rest(intake);
    }
}

void intakes_take_debts(struct intakes *intakes)
{
    struct list *queues[] = {&intakes->due, &intakes->out};
    for (size_t i = 0; i < COUNT_OF(queues); i++) {
        LIST_EACH (node, queues[i]) {
            struct intake *intake = intake_in_list(node);
            intakes->owing += intake->owed_bytes == 0 && bytes_left(intake) > 0 ? 1 : 0;
            intake->owed_bytes = bytes_left(intake);
        }
    }
}

void intakes_work(struct intakes *intakes, uint64_t now_ms, uint64_t *due_ms)
{
    intakes->now_ms = now_ms;
    while (intakes->resting.first) {
        struct intake *intake = intake_in_list(intakes->resting.first);
        if (intake->rest_until_ms > now_ms) {
            *due_ms = min_u64(*due_ms, intake->rest_until_ms);
            break;
        }
        move_to(intake, &intakes->due);
    }
    while (intakes->due.first && intakes->out.count < MAX_OPS_OUT) {
        submit(intake_in_list(intakes->due.first));
    }
}

void intakes_free(struct intakes *intakes)
{
    for (struct intake *intake; (intake = intake_in_map(map_first(&intakes->by_range)));) {
        drop(intake);
    }
}
