#include "broker/bodies.h"

#include "broker/chores.h"
#include "broker/entity.h"
#include "broker/entries.h"
#include "broker/spent.h"
#include "broker/transcribing.h"
#include "message/edits.h"

enum {
    SWEEP_ROWS = 512
};

/* The entries that have let go of one shared body in this turn. It lives in the turn's arena. */
struct released_body {
    struct map_node node;
    struct {
        uint64_t owner;
        uint64_t number;
    } body;
    uint64_t size;
    uint64_t shares;
};

struct dropped_subscription {
    struct list_node node;
    uint64_t number;
    uint64_t topic;
    struct buffer swept_to;
};

struct short_key body_key_of(const struct broker *broker, uint64_t owner, uint64_t number)
{
    struct short_key key = key_numbered(range_of_entity(broker, owner), KEY_BODY, owner);
    key_add(&key, number, sizeof number);
    return key;
}

static struct slice body_key(const struct entity *owner, struct turn *turn, uint64_t number)
{
    struct short_key key = body_key_of(owner->broker, owner->number, number);
    return arena_copy(&turn->arena, key_slice(&key));
}

static struct slice shares_key(struct turn *turn, uint64_t owner, uint64_t number)
{
    return numbered_key(turn, part_prefix(turn->tenant, owner, PART_BODY_SHARES), number);
}

void body_store(struct entity *owner, struct turn *turn, const struct entry *entry,
                struct slice message, size_t shares)
{
    batch_put(&turn->batch, FAMILY_BODIES, body_key(owner, turn, entry->body), message);
    if (entry->shares_body) {
        put_varint(&owner->broker->record, shares);
        record_store(turn, shares_key(turn, owner->number, entry->body));
    }
    owner->bytes += message.len;
    owner->broker->new_arrivals += entry->born == transcript_birth(owner->broker) &&
                                   entry->hops == 0 && owner->number != PROBE_QUEUE;
    entity_touch(owner, true);
}

struct slice body_read(const struct entity *owner, struct turn *turn, const struct entry *entry)
{
    struct slice message = SLICE_NONE;
    struct err err;
    turn_get(turn, FAMILY_BODIES, body_key(owner, turn, entry->body), &message, &err);
    if (!message.ptr) {
        turn_corrupt(turn, "a message's body", &err);
    }
    return message;
}

bool body_is_at_hand(const struct entity *owner, struct turn *turn, const struct entry *entry)
{
    struct short_key key = body_key_of(owner->broker, owner->number, entry->body);
    return turn_has_at_hand(turn, FAMILY_BODIES, key_slice(&key));
}

void bodies_prefetch(const struct entity *owner, struct turn *turn, const uint64_t *numbers,
                     size_t count)
{
    struct slice *keys = arena_alloc(&turn->arena, count * sizeof *keys);
    for (size_t i = 0; i < count; i++) {
        keys[i] = body_key(owner, turn, numbers[i]);
    }
    struct err err;
    turn_prefetch(turn, FAMILY_BODIES, keys, count, &err);
}

struct slice message_with_edits(struct turn *turn, struct slice stored, struct slice edits)
{
    if (edits.len == 0) {
        return stored;
    }
    struct buffer bytes = {0};
    struct amqp_message message;
    struct err checked_when_sent;
    amqp_message_split(stored, &message, &checked_when_sent);
    edits_write_message(&bytes, &message, edits);
    struct slice edited = arena_copy(&turn->arena, buffer_slice(&bytes));
    turn->other_bytes += edited.len;
    buffer_free(&bytes);
    return edited;
}

void bodies_read(const struct entity *owner, struct turn *turn, struct deliveries *deliveries,
                 enum view view)
{
    size_t count = deliveries->count;
    struct slice *keys = arena_alloc(&turn->arena, count * sizeof *keys);
    struct slice *bodies = arena_alloc(&turn->arena, count * sizeof *bodies);
    for (size_t i = 0; i < count; i++) {
        keys[i] = body_key(owner, turn, deliveries->items[i].entry.body);
    }
    struct store_get get = {NULL, FAMILY_BODIES, count, keys, bodies, &deliveries->arena};
    struct err err;
    enum rc rc = (view == VIEW_CURRENT ? turn_get_many : turn_get_committed)(turn, &get, &err);
    for (size_t i = 0; i < count && rc == RC_OK; i++) {
        deliveries->items[i].message = bodies[i];
        rc = bodies[i].ptr ? RC_OK : turn_corrupt(turn, "a message's body", &err);
    }
}

static void delete_body(struct entity *owner, struct turn *turn, uint64_t number, uint64_t size)
{
    spent_add(turn, owner->number, number, size);
    owner->bytes -= size;
    entity_touch(owner, true);
}

void body_release(struct entity *owner, struct turn *turn, const struct entry *entry)
{
    if (!entry->shares_body) {
        delete_body(owner, turn, entry->body, entry->size);
        return;
    }
    struct map *all = &owner->broker->released_bodies;
    struct released_body first = {.body = {owner->number, entry->body}, .size = entry->size};
    struct map_node *node = map_find(all, KEY_OF(first.body));
    if (!node) {
        struct released_body *added = arena_alloc(&turn->arena, sizeof *added);
        *added = first;
        node = &added->node;
        map_add(all, node, KEY_OF(added->body));
    }
    CONTAINER_OF(node, struct released_body, node)->shares++;
}

static void count_down(struct turn *turn, const struct released_body *released, struct slice key,
                       struct slice record)
{
    struct broker *broker = turn->tenant;
    struct entity *owner = NULL;
    struct err err;
    if (entity_numbered(broker, released->body.owner, &owner, &err) != RC_OK) {
        return;
    }
    uint64_t shares = take_varint(&(struct reader){record});
    if (shares < released->shares) {
        turn_corrupt(turn, "a shared body", &err);
    } else if (shares > released->shares) {
        put_varint(&broker->record, shares - released->shares);
        record_store(turn, key);
    } else {
        record_delete(turn, key);
        delete_body(owner, turn, released->body.number, released->size);
    }
}

void bodies_seal(struct broker *broker, struct turn *turn)
{
    size_t count = map_count(&broker->released_bodies);
    if (count == 0) {
        return;
    }
    struct released_body **released = arena_alloc(&turn->arena, count * sizeof(void *));
    struct slice *keys = arena_alloc(&turn->arena, count * sizeof *keys);
    struct slice *records = arena_alloc(&turn->arena, count * sizeof *records);
    struct map_node *node = map_first(&broker->released_bodies);
    for (size_t i = 0; i < count; i++, node = map_next(node)) {
        released[i] = CONTAINER_OF(node, struct released_body, node);
        keys[i] = shares_key(turn, released[i]->body.owner, released[i]->body.number);
    }
    struct store_get get = {NULL, FAMILY_DATA, count, keys, records, &turn->arena};
    struct err err;
    turn_get_many(turn, &get, &err);
    for (size_t i = 0; i < count && !turn_has_failed(turn); i++) {
        count_down(turn, released[i], keys[i], records[i]);
    }
    map_clear(&broker->released_bodies);
}

static struct slice dropped_key(struct turn *turn, uint64_t subscription)
{
    const struct broker *broker = turn->tenant;
    return numbered_key(turn, key_of_kind(broker_range(broker), KEY_DROPPED_SUBSCRIPTION),
                        subscription);
}

static void add_dropped(struct broker *broker, uint64_t number, uint64_t topic)
{
    struct dropped_subscription *dropped = NEW(struct dropped_subscription);
    struct short_key prefix = part_prefix(broker, number, PART_MESSAGE);
    dropped->number = number;
    dropped->topic = topic;
    buffer_append(&dropped->swept_to, key_slice(&prefix));
    list_append(&broker->dropped_subscriptions, &dropped->node);
}

static void forget_dropped(struct broker *broker, struct dropped_subscription *dropped)
{
    list_remove(&broker->dropped_subscriptions, &dropped->node);
    buffer_free(&dropped->swept_to);
    free(dropped);
}

void bodies_drop_subscription(const struct entity *subscription, struct turn *turn)
{
    put_varint(&subscription->broker->record, subscription->topic->number);
    record_store(turn, dropped_key(turn, subscription->number));
    add_dropped(subscription->broker, subscription->number, subscription->topic->number);
}

bool bodies_load_dropped(struct broker *broker, struct slice key, struct slice record)
{
    struct reader reader = {.rest = record};
    add_dropped(broker, key_last_number(key), take_varint(&reader));
    return !reader.failed;
}

/* Returns true if there may be more. */
static bool sweep_some(struct dropped_subscription *dropped, struct turn *turn)
{
    struct entity *topic = NULL;
    struct err deleted_too;
    if (entity_numbered(turn->tenant, dropped->topic, &topic, &deleted_too) != RC_OK) {
        return false;
    }
    size_t prefix_len = part_prefix(turn->tenant, dropped->number, PART_MESSAGE).len;
    struct key_span span = span_from(&turn->arena, buffer_slice(&dropped->swept_to), prefix_len);
    struct rows rows = rows_read(turn, span, SWEEP_ROWS, VIEW_CURRENT);
    struct entry entry;
    for (size_t i = 0; i < rows.count && entry_decode(turn, rows.items[i].value, &entry); i++) {
        if (!chore_begin(turn)) {
            return true;
        }
        body_release(topic, turn, &entry);
        record_delete(turn, rows.items[i].key);
        dropped->swept_to.len = 0;
        buffer_append(&dropped->swept_to, rows.items[i].key);
    }
    return rows.more;
}

void bodies_sweep_dropped(struct broker *broker, struct turn *turn)
{
    while (broker->dropped_subscriptions.first && chore_begin(turn)) {
        struct dropped_subscription *dropped =
            CONTAINER_OF(broker->dropped_subscriptions.first, struct dropped_subscription, node);
        if (!sweep_some(dropped, turn)) {
            record_delete(turn, dropped_key(turn, dropped->number));
            records_clear(turn, FAMILY_DATA,
                          key_numbered(broker_range(broker), KEY_CONTENT, dropped->number));
            forget_dropped(broker, dropped);
        }
    }
}

void bodies_unload(struct broker *broker)
{
    map_clear(&broker->released_bodies);
    LIST_EACH (node, &broker->dropped_subscriptions) {
        forget_dropped(broker, CONTAINER_OF(node, struct dropped_subscription, node));
    }
}
