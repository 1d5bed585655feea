#include "replication/feeds.h"

/* A range in mid-copy serves no reads, so few are begun at a time. */
enum {
    MAX_COPIES = 4
};

enum stage {
    STAGE_STARTING, /* From the follower's vector. It comes back here after a copy, too. */
    STAGE_COPYING,
    STAGE_FOLLOWING
};

struct feed {
    struct map_node by_range;
    struct list_node node;
    struct list *queue; /* That it is in; NULL while it has nothing to do. */

    struct stream_name stream;
    struct resource *container; /* These two are NULL while it is unknown. */
    struct range *range;
    struct buffer vector;
    bool wants_copy;

    enum stage stage;
    struct buffer next_name; /* These two while it copies. */
    struct buffer copied_vector;
    uint64_t position; /* It has been sent through here. */
    struct log_end end;

    bool is_owing;
    uint64_t owed_position;
};

static struct feed *feed_in_map(struct map_node *node)
{
    return node ? CONTAINER_OF(node, struct feed, by_range) : NULL;
}

static struct feed *feed_in_list(struct list_node *node)
{
    return CONTAINER_OF(node, struct feed, node);
}

static struct feed *find(const struct feeds *feeds, uint32_t range)
{
    return feed_in_map(map_find(&feeds->by_range, KEY_OF(range)));
}

static struct feed *find_stream(const struct feeds *feeds, struct stream_name stream)
{
    struct feed *feed = find(feeds, stream.range);
    return feed && feed->stream.number == stream.number ? feed : NULL;
}

static void move_to(struct feed *feed, struct list *queue)
{
    if (feed->queue) {
        list_remove(feed->queue, &feed->node);
    }
    if (queue) {
        list_append(queue, &feed->node);
    }
    feed->queue = queue;
}

static void stir(struct feeds *feeds, struct feed *feed)
{
    if (!feed->queue || feed->queue == &feeds->unreported) {
        move_to(feed, &feeds->ready);
    }
}

static void release_debt(struct feeds *feeds, struct feed *feed)
{
    feeds->owing -= feed->is_owing ? 1 : 0;
    feed->is_owing = false;
}

static void leave_copy(struct feeds *feeds, struct feed *feed)
{
    feeds->copies -= feed->stage == STAGE_COPYING ? 1 : 0;
    feed->stage = STAGE_STARTING;
    buffer_free(&feed->next_name);
    buffer_free(&feed->copied_vector);
}

static void drop(struct feeds *feeds, struct feed *feed)
{
    if (!feed) {
        return;
    }
    release_debt(feeds, feed);
    leave_copy(feeds, feed);
    move_to(feed, NULL);
    map_remove(&feeds->by_range, &feed->by_range);
    resource_release(feed->container);
    buffer_free(&feed->vector);
    buffer_free(&feed->end.held);
    free(feed);
}

/* Those that wait look for their start again, since the follower may have had a copy elsewhere. */
static void admit_copies(struct feeds *feeds)
{
    if (feeds->copies < MAX_COPIES && feeds->awaiting_copy.first) {
        move_to(feed_in_list(feeds->awaiting_copy.first), &feeds->ready);
    }
}

static void look_up(struct feeds *feeds, struct feed *feed)
{
    struct resource *container =
        documents_find(feeds->documents, feed->stream.range >> ORDINAL_BITS);
    size_t ordinal = feed->stream.range % MAX_RANGES_PER_CONTAINER;
    if (container && container->ranges && ordinal < container->ranges->count) {
        feed->container = container;
        feed->range = &container->ranges->ranges[ordinal];
        move_to(feed, &feeds->ready);
    } else {
        resource_release(container);
    }
}

void feeds_subscribe(struct feeds *feeds, struct stream_name stream, bool wants_copy,
                     struct slice vector)
{
    drop(feeds, find(feeds, stream.range));
    struct feed *feed = NEW(struct feed);
    feed->stream = stream;
    feed->wants_copy = wants_copy;
    buffer_set(&feed->vector, vector);
    map_add(&feeds->by_range, &feed->by_range, KEY_OF(feed->stream.range));
    move_to(feed, &feeds->unknown);
    look_up(feeds, feed);
    admit_copies(feeds);
}

void feeds_unsubscribe(struct feeds *feeds, struct stream_name stream)
{
    drop(feeds, find_stream(feeds, stream));
    admit_copies(feeds);
}

void feeds_note_vector(struct feeds *feeds, struct stream_name stream, struct slice vector)
{
    struct feed *feed = find_stream(feeds, stream);
    if (feed) {
        vector_join(&feed->vector, vector);
    }
}

void feeds_note_catalog(struct feeds *feeds)
{
    LIST_EACH (node, &feeds->unknown) {
        look_up(feeds, feed_in_list(node));
    }
}

void feeds_note_watch(struct feeds *feeds, uint32_t shard, const struct shard_watch *watch)
{
    struct map_node *node = watch->is_complete ? NULL : map_first(&feeds->by_range);
    for (; node; node = map_next(node)) {
        struct feed *feed = feed_in_map(node);
        if (feed->stage == STAGE_FOLLOWING && feed->range->id.shard == shard) {
            feed->stage = STAGE_STARTING;
            stir(feeds, feed);
        }
    }
    struct reader ranges = {.rest = watch->ranges};
    for (struct watched_range seen; watched_range_take(&ranges, &seen);) {
        struct feed *feed = find(feeds, seen.number);
        if (feed && feed->stage == STAGE_FOLLOWING && seen.position > feed->end.position) {
            feed->end.position = seen.position;
            buffer_set(&feed->end.held, seen.held);
            feed->end.is_whole = seen.is_whole;
            stir(feeds, feed);
        }
    }
}

void feeds_take_debts(struct feeds *feeds)
{
    LIST_EACH (node, &feeds->unreported) {
        stir(feeds, feed_in_list(node));
    }
    struct list *queues[] = {&feeds->ready, &feeds->awaiting_copy};
    for (size_t i = 0; i < COUNT_OF(queues); i++) {
        LIST_EACH (node, queues[i]) {
            struct feed *feed = feed_in_list(node);
            feeds->owing += feed->is_owing ? 0 : 1;
            feed->is_owing = true;
            feed->owed_position = feed->end.position;
        }
    }
}

static enum rc start(struct feeds *feeds, struct feed *feed, struct buffer *pieces, struct err *err)
{
    TRY(exchange_find_start(feed->range, buffer_slice(&feed->vector), &feed->end, &feed->position,
                            err));
    feed->owed_position = feed->end.position;
    if (feed->position != NEVER && !feed->wants_copy) {
        feed->stage = STAGE_FOLLOWING;
    } else if (feeds->copies < MAX_COPIES) {
        feeds->copies++;
        feed->stage = STAGE_COPYING;
        feed->wants_copy = false;
        buffer_set(&feed->copied_vector, buffer_slice(&feed->end.held));
        piece_put(pieces, PIECE_COPY_BEGIN, SLICE_NONE);
    } else {
        move_to(feed, &feeds->awaiting_copy);
    }
    return RC_OK;
}

/* Each part is from a later moment than the last, and all show what was there at the beginning. */
static enum rc copy(struct feeds *feeds, struct feed *feed, struct buffer *pieces, struct err *err)
{
    TRY(exchange_read_copy(feed->range, buffer_slice(&feed->vector), &feed->next_name, pieces,
                           err));
    if (feed->next_name.len == 0) {
        piece_put(pieces, PIECE_COPY_END, buffer_slice(&feed->copied_vector));
        vector_join(&feed->vector, buffer_slice(&feed->copied_vector));
        leave_copy(feeds, feed);
    }
    return RC_OK;
}

static enum rc follow(struct feeds *feeds, struct feed *feed, struct buffer *pieces,
                      struct err *err)
{
    struct slice vector = buffer_slice(&feed->vector);
    struct slice held = buffer_slice(&feed->end.held);
    size_t start = pieces->len;
    if (vector_includes(vector, held)) {
        feed->position = feed->end.position;
    }
    enum rc rc = RC_OK;
    if (feed->position < feed->end.position) {
        rc = exchange_read_log(feed->range, vector, &feed->position, feed->end.position, pieces,
                               err);
    }
    if (rc == RC_NOT_FOUND) {
        feed->stage = STAGE_STARTING;
        return RC_OK;
    }
    TRY(rc);
    if (feed->position == feed->end.position) {
        /* A report alone is not worth a frame until the next probe. */
        bool reports = pieces->len > start || feed->is_owing;
        if (reports) {
            piece_put(pieces, PIECE_REPORT, feed->end.is_whole ? held : SLICE_NONE);
        }
        move_to(feed, reports ? NULL : &feeds->unreported);
    }
    if (feed->position >= feed->owed_position) {
        release_debt(feeds, feed);
    }
    return RC_OK;
}

struct stream_name feeds_next(const struct feeds *feeds)
{
    return feed_in_list(feeds->ready.first)->stream;
}

enum rc feeds_step(struct feeds *feeds, struct buffer *pieces, struct err *err)
{
    static enum rc (*const steps[])(struct feeds *, struct feed *, struct buffer *,
                                    struct err *) = {
        [STAGE_STARTING] = start, [STAGE_COPYING] = copy, [STAGE_FOLLOWING] = follow};
    struct feed *feed = feed_in_list(feeds->ready.first);
    move_to(feed, &feeds->ready);
    enum rc rc = steps[feed->stage](feeds, feed, pieces, err);
    if (rc != RC_OK) {
        drop(feeds, feed);
    }
    admit_copies(feeds);
    return rc;
}

void feeds_free(struct feeds *feeds)
{
    for (struct feed *feed; (feed = feed_in_map(map_first(&feeds->by_range)));) {
        drop(feeds, feed);
    }
}
