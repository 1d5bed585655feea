#include "base/report.h"
#include "documents/replica/lookout.h"
#include "replication/feeds.h"

/* Then frames and tasks get a look in. */
enum {
    MAX_STEPS_AT_ONCE = 16
};

enum probe_stage {
    PROBE_NONE,
    PROBE_POLLING,
    PROBE_SENDING
};

struct feeder {
    struct documents *documents;
    struct framer framer;
    struct lookout lookout;
    struct feeds feeds;
    uint64_t unacknowledged_bytes;

    bool has_met;
    bool has_dismissed;
    uint32_t member; /* The follower's. */
    uint64_t member_joined_ms;
    uint64_t catalog_changes; /* As of the last one that was sent. */
    struct buffer catalog_vector;

    enum probe_stage probe;
    uint64_t probe_wall_ms;
    struct region_view probe_view;
};

static void on_watched(struct lookout *lookout, uint32_t shard, const struct shard_watch *watch)
{
    feeds_note_watch(&CONTAINER_OF(lookout, struct feeder, lookout)->feeds, shard, watch);
}

static void on_polled(struct lookout *lookout)
{
    struct feeder *feeder = CONTAINER_OF(lookout, struct feeder, lookout);
    feeds_note_catalog(&feeder->feeds);
    feeds_take_debts(&feeder->feeds);
    feeder->probe = PROBE_SENDING;
}

struct feeder *feeder_new(struct documents *documents, struct link_outlet *outlet)
{
    struct feeder *feeder = NEW(struct feeder);
    feeder->documents = documents;
    feeder->framer.outlet = outlet;
    feeder->lookout = (struct lookout){documents, outlet->executor, on_watched, on_polled};
    feeder->feeds.documents = documents;
    return feeder;
}

static bool has_been_removed(const struct feeder *feeder, const struct topology *topology)
{
    const struct member *known = &topology->members[feeder->member];
    return known->joined_ms > feeder->member_joined_ms ||
           (known->joined_ms == feeder->member_joined_ms && !member_replicates(known));
}

static enum rc take_hello(struct feeder *feeder, struct reader *frame, struct err *err)
{
    struct topology theirs;
    struct topology ours;
    buffer_set(&feeder->catalog_vector, take_sized(frame));
    topology_take(frame, &theirs);
    documents_topology(feeder->documents, &ours);
    if (frame->failed || theirs.account_id != ours.account_id) {
        return err_set(err, RC_FORBIDDEN, "it is not a region of this account");
    }
    if (theirs.own == ours.own && theirs.own_joined_ms == ours.own_joined_ms) {
        return err_set(err, RC_FORBIDDEN, "it is this region itself, or a copy of it");
    }
    feeder->has_met = true;
    feeder->member = theirs.own;
    feeder->member_joined_ms = theirs.own_joined_ms;
    /* It may be new, or have moved. But one that has been removed has no more say. */
    if (!has_been_removed(feeder, &ours) && topology_merge(&ours, &theirs)) {
        return documents_merge_topology(feeder->documents, &theirs, err);
    }
    return RC_OK;
}

static void take_probe(struct feeder *feeder)
{
    feeder->probe = PROBE_POLLING;
    feeder->probe_wall_ms = documents_host(feeder->documents)->wall_ms();
    feeder->probe_view = documents_view(feeder->documents);
    lookout_poll(&feeder->lookout);
}

static void take_about_stream(struct feeder *feeder, enum link_frame kind, struct reader *frame)
{
    struct stream_name stream = stream_name_take(frame);
    if (kind == LINK_SUBSCRIBE) {
        bool wants_copy = take_varint(frame) != 0;
        feeds_subscribe(&feeder->feeds, stream, wants_copy, frame->rest);
    } else if (kind == LINK_ACK) {
        uint64_t bytes = take_varint(frame);
        feeder->unacknowledged_bytes -= min_u64(bytes, feeder->unacknowledged_bytes);
        feeds_note_vector(&feeder->feeds, stream, frame->rest);
    } else {
        feeds_unsubscribe(&feeder->feeds, stream);
    }
}

enum rc feeder_take(struct feeder *feeder, struct slice bytes, struct err *err)
{
    struct reader frame = {.rest = bytes};
    enum link_frame kind = (enum link_frame)take_below(&frame, LINK_CATALOG);
    if (frame.failed || (kind == LINK_HELLO) == feeder->has_met ||
        (kind == LINK_PROBE && feeder->probe != PROBE_NONE)) {
        return err_set(err, RC_INVALID, "a follower's frame is out of place");
    }
    if (kind == LINK_HELLO) {
        return take_hello(feeder, &frame, err);
    }
    if (kind == LINK_PROBE) {
        take_probe(feeder);
    } else {
        take_about_stream(feeder, kind, &frame);
    }
    return frame.failed ? err_set(err, RC_INVALID, "a follower's frame is malformed") : RC_OK;
}

/* It goes ahead of any report or echo that was made under it. So the follower knows of every member
 * before it collects tombstones, and of every time to live before it goes by this region's clock.
 */
static void send_catalog_if_changed(struct feeder *feeder)
{
    uint64_t changes = documents_catalog_changes(feeder->documents);
    if (changes == feeder->catalog_changes) {
        return;
    }
    struct topology topology;
    documents_topology(feeder->documents, &topology);
    feeder->catalog_changes = changes;
    feeder->has_dismissed = has_been_removed(feeder, &topology);
    if (feeder->has_dismissed) {
        /* Without the keys, which may have been rotated to shut it out. */
        memset(topology.keys, 0, sizeof topology.keys);
        topology_put(frame_begin(&feeder->framer, LINK_DISMISSAL), &topology);
    } else {
        documents_put_catalog(feeder->documents, &feeder->catalog_vector,
                              frame_begin(&feeder->framer, LINK_CATALOG));
    }
    frame_send(&feeder->framer);
    feeds_note_catalog(&feeder->feeds);
}

static void send_next_pieces(struct feeder *feeder)
{
    struct stream_name stream = feeds_next(&feeder->feeds);
    struct buffer *out = frame_begin_about(&feeder->framer, LINK_PIECES, stream);
    size_t start = out->len;
    struct err err;
    if (feeds_step(&feeder->feeds, out, &err) != RC_OK) {
        if (err.code == RC_CORRUPT) {
            report(SEVERITY_ERROR, "cannot read a range for another region: %s", err.text);
        }
        frame_begin_about(&feeder->framer, LINK_REFUSAL, stream);
        frame_send(&feeder->framer);
    } else if (out->len > start) {
        feeder->unacknowledged_bytes += out->len - start;
        frame_send(&feeder->framer);
    }
}

static bool can_send(const struct feeder *feeder)
{
    return feeder->feeds.ready.count > 0 && feeder->unacknowledged_bytes < LINK_WINDOW_BYTES;
}

enum rc feeder_work(struct feeder *feeder, uint64_t now_ms, uint64_t *due_ms, struct err *err)
{
    *due_ms = NEVER;
    if (!feeder->has_met || feeder->has_dismissed) {
        return RC_OK;
    }
    TRY(documents_check_catalog(feeder->documents, err));
    send_catalog_if_changed(feeder);
    if (feeder->has_dismissed) {
        return RC_OK;
    }
    lookout_work(&feeder->lookout, now_ms, due_ms);
    for (size_t steps = 0; steps < MAX_STEPS_AT_ONCE && can_send(feeder); steps++) {
        send_next_pieces(feeder);
    }
    if (feeder->probe == PROBE_SENDING && feeder->feeds.owing == 0) {
        struct buffer *echo = frame_begin(&feeder->framer, LINK_ECHO);
        put_varint(echo, feeder->probe_wall_ms);
        put_varint(echo, feeder->probe_view.state);
        put_varint(echo, feeder->probe_view.peers);
        frame_send(&feeder->framer);
        feeder->probe = PROBE_NONE;
    }
    *due_ms = can_send(feeder) ? now_ms : *due_ms;
    return RC_OK;
}

bool feeder_end(struct feeder *feeder)
{
    if (feeder->lookout.ops_out > 0) {
        return false;
    }
    feeds_free(&feeder->feeds);
    buffer_free(&feeder->framer.frame);
    buffer_free(&feeder->catalog_vector);
    free(feeder);
    return true;
}
