#include "broker/chores.h"

#include "broker/arrival.h"
#include "broker/bodies.h"
#include "broker/duplicates.h"
#include "broker/entity.h"
#include "broker/entries.h"
#include "broker/lane.h"
#include "broker/session.h"
#include "broker/settling.h"

enum {
    CHORES_PER_ALLOWANCE = 4096,
    TIMER_ROWS = 128,
    EXPIRY_ROWS = 64,
};
static const size_t BYTES_PER_ALLOWANCE = 8 * MIB;

static size_t bytes_used(const struct turn *turn)
{
    return turn->batch.bytes + turn->other_bytes;
}

void chores_allow(struct turn *turn)
{
    struct broker *broker = turn->tenant;
    broker->chores_left = CHORES_PER_ALLOWANCE;
    broker->chore_byte_limit = bytes_used(turn) + BYTES_PER_ALLOWANCE;
}

bool chore_begin(struct turn *turn)
{
    struct broker *broker = turn->tenant;
    if (broker->chores_left == 0 || bytes_used(turn) >= broker->chore_byte_limit ||
        turn_has_failed(turn)) {
        return false;
    }
    broker->chores_left--;
    return true;
}

struct held_message *lane_first_unexpired(struct lane *lane, struct turn *turn, size_t wanted)
{
    struct held_message *first = lane_first(lane, turn, wanted);
    while (first && entry_has_expired(&first->entry, turn)) {
        if (!chore_begin(turn)) {
            return NULL;
        }
        struct entry entry = message_take(first, turn);
        entry_expire(lane->entity, turn, &entry);
        first = lane_first(lane, turn, max_u64(wanted, EXPIRY_ROWS));
    }
    return first;
}

/* Those that are locked are looked at when their locks end. */
static void expire_from_head(struct entity *entity, struct turn *turn)
{
    struct lane *lane = &entity->lanes[SUBQUEUE_ACTIVE];
    lane_first_unexpired(lane, turn, 1);
    const struct held_message *first = lane_first(lane, turn, 1);
    entity->expiry_check_ms = first ? first->entry.expires_ms : NEVER;
}

/* As in Azure, it arrives anew and gets a new number. */
static void enqueue_scheduled(struct entity *entity, struct turn *turn, const struct entry *entry)
{
    struct slice message = body_read(entity, turn, entry);
    if (message.ptr) {
        struct arrival arrival;
        arrival_read(&arrival, entity, message);
        arrival.born = entry->born;
        entry_destroy(entity, turn, entry);
        arrival_enqueue(&arrival, turn, entity->next_sequence++);
    }
}

static enum message_state timer_state(struct row timer)
{
    return take_below(&(struct reader){timer.value}, MESSAGE_STATES);
}

static uint64_t timer_due_ms(struct row timer)
{
    return key_last_number(slice_head(timer.key, timer.key.len - sizeof(uint64_t)));
}

/* Fetches what those that are due will read, in two trips to the store instead of two for each. */
static void prefetch_due(struct entity *entity, struct turn *turn, struct rows timers)
{
    const struct lane *lane = &entity->lanes[SUBQUEUE_ACTIVE];
    struct buffer keys = {0};
    size_t due = 0;
    for (; due < timers.count && timer_due_ms(timers.items[due]) <= turn->now_ms; due++) {
        struct row timer = timers.items[due];
        struct slice key = entry_key(lane, turn, timer_state(timer), key_last_number(timer.key));
        buffer_append(&keys, slice_of(&key, sizeof key));
    }
    struct err err;
    turn_prefetch_listed(turn, &keys, &err);

    uint64_t bodies[TIMER_ROWS];
    size_t count = 0;
    for (size_t i = 0; i < due; i++) {
        struct entry entry;
        if (timer_state(timers.items[i]) == MESSAGE_SCHEDULED &&
            entry_get(lane, turn, MESSAGE_SCHEDULED, key_last_number(timers.items[i].key),
                      &entry)) {
            bodies[count++] = entry.body;
        }
    }
    bodies_prefetch(entity, turn, bodies, count);
}

static void ring_timer(struct entity *entity, struct turn *turn, struct row timer)
{
    uint64_t sequence = key_last_number(timer.key);
    enum message_state state = timer_state(timer);
    const struct held_message *held = message_held(entity, sequence);
    struct entry entry;
    if (held && held->locked) {
        /* It expires when its lock ends. The timer stays in case the lock is lost in a restart. */
        entity->passed_timer_ms = min_u64(entity->passed_timer_ms, held->entry.timer_ms);
    } else if (!entry_get(&entity->lanes[SUBQUEUE_ACTIVE], turn, state, sequence, &entry)) {
        record_delete(turn, timer.key);
    } else if (state == MESSAGE_SCHEDULED) {
        enqueue_scheduled(entity, turn, &entry);
    } else {
        entry_expire(entity, turn, &entry);
    }
}

static void ring_timers(struct entity *entity, struct turn *turn)
{
    size_t prefix_len = part_prefix(entity->broker, entity->number, PART_TIMER).len;
    entity_touch(entity, true);
    for (bool more = true; more;) {
        struct slice first =
            timer_key(entity, turn, entity->timers_from_ms, entity->timers_from_sequence);
        struct rows rows =
            rows_read(turn, span_from(&turn->arena, first, prefix_len), TIMER_ROWS, VIEW_CURRENT);
        prefetch_due(entity, turn, rows);
        for (size_t i = 0; i < rows.count; i++) {
            entity->timers_from_ms = timer_due_ms(rows.items[i]);
            entity->timers_from_sequence = key_last_number(rows.items[i].key);
            if (entity->timers_from_ms > turn->now_ms || !chore_begin(turn)) {
                return;
            }
            ring_timer(entity, turn, rows.items[i]);
        }
        more = rows.more;
    }
    entity->timers_from_ms = NEVER;
}

/* As in Azure, forwarding counts as a receiver that is always there. */
static bool is_in_use(const struct entity *entity)
{
    bool in_use = map_count(&entity->sessions) > 0 || entity->settings.forward_to.len > 0 ||
                  entity->lanes[SUBQUEUE_ACTIVE].shelves[MESSAGE_SCHEDULED].count > 0;
    for (enum subqueue subqueue = 0; subqueue < SUBQUEUES; subqueue++) {
        const struct lane *lane = &entity->lanes[subqueue];
        in_use |= lane->waiting.count > 0 || lane->held.count > lane->available.count;
    }
    LIST_EACH (node, &entity->subscriptions) {
        in_use = in_use || is_in_use(subscription_at(node));
    }
    return in_use;
}

/* Time for which the server was down does not count: nobody could have used the entity. */
static uint64_t idle_due_ms(const struct entity *entity)
{
    if (entity->settings.idle_ms == NEVER) {
        return NEVER;
    }
    return max_u64(entity->accessed_ms, entity->broker->loaded_ms) + entity->settings.idle_ms;
}

static void wake(struct entity *entity, struct turn *turn)
{
    if (idle_due_ms(entity) <= turn->now_ms) {
        if (!is_in_use(entity)) {
            entity_delete(entity, turn);
            return;
        }
        entity_access(entity, turn);
    }
    entity_touch(entity, false);
    if (duplicates_due_ms(entity) <= turn->now_ms) {
        duplicates_forget_old(entity, turn);
    }
    if (entity->timers_from_ms <= turn->now_ms) {
        ring_timers(entity, turn);
    }
    if (entity->expiry_check_ms <= turn->now_ms) {
        expire_from_head(entity, turn);
    }
}

static struct heap_node *first_due(const struct heap *heap, const struct turn *turn)
{
    struct heap_node *first = heap_lowest(heap);
    return first && first->key <= turn->now_ms ? first : NULL;
}

/* Locks all expire at once, whatever the allowance, so that no op of this turn can use one late. */
static void expire_locks(struct broker *broker, struct turn *turn)
{
    for (struct heap_node *due; (due = first_due(&broker->lock_expiries, turn));) {
        message_settle(CONTAINER_OF(due, struct held_message, heap_node), turn, SETTLE_ABANDON,
                       SLICE_NONE);
    }
    for (struct heap_node *due; (due = first_due(&broker->session_expiries, turn));) {
        session_unlock(CONTAINER_OF(due, struct session, lock_expiry), turn, true);
    }
}

void chores_do_due(struct turn *turn)
{
    struct broker *broker = turn->tenant;
    chores_allow(turn);
    bodies_sweep_dropped(broker, turn);
    expire_locks(broker, turn);
    chores_allow(turn);
    for (struct heap_node *due; (due = first_due(&broker->wakes, turn)) && chore_begin(turn);) {
        heap_remove(&broker->wakes, due);
        wake(CONTAINER_OF(due, struct entity, wake), turn);
    }
}

void chores_plan(struct entity *entity, const struct turn *turn)
{
    if (entity->new_timer_ms <= entity->timers_from_ms) {
        entity->timers_from_ms = entity->new_timer_ms;
        entity->timers_from_sequence = 0;
    }
    entity->new_timer_ms = NEVER;
    if (map_count(&entity->held) == 0) {
        entity->passed_timer_ms = NEVER;
    }
    uint64_t due_ms = min_u64(min_u64(entity->timers_from_ms, entity->expiry_check_ms),
                              min_u64(duplicates_due_ms(entity), idle_due_ms(entity)));
    if (due_ms == NEVER) {
        heap_remove(&entity->broker->wakes, &entity->wake);
    } else {
        /* One that is behind goes after those that are due already, so that each gets its turn. */
        heap_set(&entity->broker->wakes, &entity->wake, max_u64(due_ms, turn->now_ms));
    }
}

void chores_set_alarm(struct turn *turn)
{
    const struct broker *broker = turn->tenant;
    const struct heap *heaps[] = {&broker->lock_expiries, &broker->session_expiries,
                                  &broker->wakes};
    for (size_t i = 0; i < COUNT_OF(heaps); i++) {
        const struct heap_node *first = heap_lowest(heaps[i]);
        turn_wake_at(turn, first ? first->key : NEVER);
    }
    if (broker->stirred.count > 0 || broker->dropped_subscriptions.count > 0) {
        turn_wake_at(turn, turn->now_ms);
    }
}
