/* A list is its time, the size of its bodies, and then each one's owner and number. */
#include "broker/spent.h"

#include "broker/bodies.h"
#include "broker/transcribing.h"

enum {
    LISTS_PER_TURN = 256,
    BODIES_PER_TURN = 4096 /* It goes on to the end of a list. */
};

static bool ships_bodies(const struct broker *broker)
{
    return broker->keeps_transcript && !broker->standing.terms.definitions_only;
}

bool spent_bodies_linger(const struct broker *broker)
{
    return ships_bodies(broker) || broker->spent.oldest != NEVER;
}

static void delete_now(struct turn *turn, uint64_t owner, uint64_t number)
{
    const struct broker *broker = turn->tenant;
    if (number == ALL_BODIES) {
        records_clear(turn, FAMILY_BODIES, key_numbered(broker_range(broker), KEY_BODY, owner));
    } else {
        struct short_key key = body_key_of(broker, owner, number);
        batch_delete(&turn->batch, FAMILY_BODIES, key_slice(&key));
    }
}

void spent_add(struct turn *turn, uint64_t owner, uint64_t number, uint64_t size)
{
    struct broker *broker = turn->tenant;
    if (!ships_bodies(broker) || owner == PROBE_QUEUE) {
        delete_now(turn, owner, number);
        return;
    }
    put_varint(&broker->spent.listed, owner);
    put_varint(&broker->spent.listed, number);
    broker->spent.listed_bytes += size;
}

static struct slice list_key(struct turn *turn, uint64_t position)
{
    return numbered_key(turn, key_of_kind(broker_range(turn->tenant), KEY_SPENT_BODIES), position);
}

/* A passive side that misses a body is copied to anew. */
static uint64_t sweep_due_ms(const struct broker *broker)
{
    const struct spent_bodies *spent = &broker->spent;
    if (!broker->is_serving || spent->oldest == NEVER) {
        return NEVER;
    }
    bool waits = ships_bodies(broker) && spent->oldest > broker->standing.progress.position &&
                 spent->bytes <= TRANSCRIPT_RETENTION.max_bytes;
    return waits ? spent->oldest_ms + TRANSCRIPT_RETENTION.max_age_ms : 0;
}

/* Takes what follows a list's time. Returns how many it has deleted. */
static size_t delete_listed(struct turn *turn, struct reader list)
{
    struct spent_bodies *spent = &((struct broker *)turn->tenant)->spent;
    size_t count = 0;
    spent->bytes -= min_u64(take_varint(&list), spent->bytes);
    for (; list.rest.len > 0; count++) {
        uint64_t owner = take_varint(&list);
        uint64_t number = take_varint(&list);
        if (list.failed) {
            turn_corrupt(turn, "a list of spent bodies", &(struct err){0});
            break;
        }
        delete_now(turn, owner, number);
    }
    return count;
}

void spent_sweep(struct turn *turn)
{
    struct broker *broker = turn->tenant;
    struct spent_bodies *spent = &broker->spent;
    if (sweep_due_ms(broker) > turn->now_ms) {
        return;
    }
    struct key_span span = span_from_numbered(&turn->arena, list_key(turn, spent->oldest));
    struct rows lists = rows_read(turn, span, LISTS_PER_TURN, VIEW_COMMITTED);
    size_t deleted = 0;
    for (size_t i = 0; i < lists.count; i++) {
        struct reader list = {lists.items[i].value};
        spent->oldest = key_last_number(lists.items[i].key);
        spent->oldest_ms = take_varint(&list);
        if (deleted >= BODIES_PER_TURN || sweep_due_ms(broker) > turn->now_ms) {
            return;
        }
        deleted += delete_listed(turn, list);
        record_delete(turn, lists.items[i].key);
    }
    spent->oldest = lists.more ? spent->oldest : NEVER;
}

void spent_seal(struct turn *turn)
{
    struct broker *broker = turn->tenant;
    struct spent_bodies *spent = &broker->spent;
    if (spent->listed.len > 0) {
        put_varint(&broker->record, turn->now_ms);
        put_varint(&broker->record, spent->listed_bytes);
        buffer_append(&broker->record, buffer_slice(&spent->listed));
        record_store(turn, list_key(turn, transcript_birth(broker)));
        if (spent->oldest == NEVER) {
            spent->oldest = transcript_birth(broker);
            spent->oldest_ms = turn->now_ms;
        }
        spent->bytes += spent->listed_bytes;
        spent->listed_bytes = 0;
        spent->listed.len = 0;
    }
    turn_wake_at(turn, sweep_due_ms(broker));
}

void spent_unload(struct broker *broker)
{
    buffer_free(&broker->spent.listed);
    broker->spent = (struct spent_bodies){0};
}
