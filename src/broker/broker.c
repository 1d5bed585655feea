/* broker.c: a namespace as the tenant of its shard. */
#include "base/random.h"
#include "broker/bodies.h"
#include "broker/chores.h"
#include "broker/dispatch.h"
#include "broker/entity.h"
#include "broker/forms.h"
#include "broker/hubs.h"
#include "broker/lane.h"
#include "broker/probe.h"
#include "broker/rules.h"
#include "broker/session.h"
#include "broker/spent.h"
#include "broker/standing.h"
#include "broker/transcribing.h"
#include "shard/lineage.h"

static const size_t KEPT_RECORD_MEMORY = 64 * KIB;

/* A topic has a lower number than its subscriptions, and so comes first. */
static bool load_definition(struct broker *broker, struct slice key, struct slice record)
{
    struct entity_definition definition;
    if (!definition_decode(record, &definition)) {
        return false;
    }
    const struct entity *entity = entity_add(broker, key_last_number(key), &definition);
    return entity_kind_has_parent(entity->kind) == (entity->topic != NULL);
}

static bool load_state(struct broker *broker, struct slice key, struct slice record)
{
    struct entity *entity = NULL;
    struct err err;
    if (entity_numbered(broker, key_last_number(key), &entity, &err) != RC_OK ||
        !entity_decode_state(entity, record)) {
        return false;
    }
    if (entity->lanes[SUBQUEUE_ACTIVE].shelves[MESSAGE_READY].count > 0 &&
        !entity->settings.requires_session) {
        entity->expiry_check_ms = 0;
    }
    for (enum subqueue subqueue = 0; subqueue < SUBQUEUES; subqueue++) {
        lane_stir(&entity->lanes[subqueue]);
    }
    return true;
}

struct loading {
    enum key_kind kind;
    const char *what;
    bool (*load)(struct broker *broker, struct slice key, struct slice record);
    struct turn *turn;
};

static bool load_record(void *context, struct slice key, struct slice record)
{
    const struct loading *loading = context;
    bool loaded = loading->load(loading->turn->tenant, key, record);
    if (!loaded) {
        struct err err;
        turn_corrupt(loading->turn, loading->what, &err);
    }
    return loaded;
}

static enum rc load_records(struct loading loading, struct range_id range, struct err *err)
{
    struct short_key prefix = key_of_kind(range, loading.kind);
    struct store_scan scan = {
        .family = FAMILY_DATA,
        .span = key_span_of(&loading.turn->arena, key_slice(&prefix)),
        .visit = load_record,
        .context = &loading,
    };
    return turn_scan_committed(loading.turn, &scan, err);
}

static enum rc load_definitions(struct turn *turn, struct err *err)
{
    struct broker *broker = turn->tenant;
    struct short_key key = key_of_kind(broker_range(broker), KEY_NAMESPACE);
    struct reader record = {0};
    broker->hubs_changed = true;
    access_note_reload(&broker->access);
    TRY(turn_get(turn, FAMILY_DATA, key_slice(&key), &record.rest, err));
    broker->last_entity_number = record.rest.ptr ? take_varint(&record) : 0;
    if (record.failed) {
        return turn_corrupt(turn, "a namespace", err);
    }
    return load_records((struct loading){KEY_ENTITY, "an entity", load_definition, turn},
                        broker_range(broker), err);
}

static void leave_gap(struct entity *entity)
{
    const struct pair_standing *standing = &entity->broker->standing;
    uint64_t next = moved_to_era(entity->next_sequence, standing->gap_era);
    if (entity->number <= standing->gap_through && next != entity->next_sequence) {
        entity->next_sequence = next;
        entity_touch(entity, true);
    }
}

static enum rc load_entities(struct turn *turn, struct err *err)
{
    struct broker *broker = turn->tenant;
    const struct loading in_order[] = {
        {KEY_ENTITY_STATE, "an entity's counts", load_state, turn},
        {KEY_RULE, "a rule", rule_load, turn},
        {KEY_DROPPED_SUBSCRIPTION, "a deleted subscription", bodies_load_dropped, turn},
    };
    TRY(load_definitions(turn, err));
    for (size_t i = 0; i < COUNT_OF(in_order); i++) {
        TRY(load_records(in_order[i], broker_range(broker), err));
    }
    struct map_node *node = map_first(&broker->entities_by_number);
    for (; node; node = map_next(node)) {
        struct entity *entity = CONTAINER_OF(node, struct entity, by_number);
        leave_gap(entity);
        chores_plan(entity, turn);
        if (entity->kind == ENTITY_CONSUMER_GROUP && entity_counts(entity).active > 0 &&
            !turn->snapshot) {
            atomic_store(&broker->has_returns, true);
        }
    }
    return RC_OK;
}

static enum rc load_as_it_stands(struct turn *turn, struct err *err)
{
    struct broker *broker = turn->tenant;
    broker->loaded_ms = turn->now_ms;
    TRY(standing_load(turn, err));
    TRY(transcript_load(turn, err));
    probe_queue_add(broker);
    TRY(load_records((struct loading){KEY_ENTITY_STATE, "the probe's counts", load_state, turn},
                     range_of_entity(broker, PROBE_QUEUE), err));
    chores_plan(broker->probe_queue, turn);
    broker->must_publish = !broker->is_serving;
    TRY(broker->is_serving ? load_entities(turn, err) : RC_OK);
    broker->has_news = false;
    return RC_OK;
}

static enum rc load(struct turn *turn, struct err *err)
{
    struct broker *broker = turn->tenant;
    random_fill(&broker->load, sizeof broker->load);
    return load_as_it_stands(turn, err);
}

static void begin(struct turn *turn)
{
    transcript_trim(turn);
    spent_sweep(turn);
    chores_do_due(turn);
}

/* Dispatching one lane may stir others, which then get their turn too. */
static void dispatch_stirred(struct broker *broker, struct turn *turn)
{
    struct list unfinished = {0};
    chores_allow(turn);
    for (struct list_node *node; (node = list_shift(&broker->stirred));) {
        struct lane *lane = CONTAINER_OF(node, struct lane, stirred_node);
        if (dispatch_to_waiting(lane, turn) && dispatch_to_target(lane, turn)) {
            lane->stirred = false;
        } else {
            list_append(&unfinished, node);
        }
    }
    /* The first has had the allowance. Next turn, another will. */
    if (unfinished.count > 1) {
        list_append(&unfinished, list_shift(&unfinished));
    }
    broker->stirred = unfinished;
}

static void seal_entity(struct entity *entity, struct turn *turn)
{
    sessions_seal(entity, turn);
    for (enum subqueue subqueue = 0; subqueue < SUBQUEUES; subqueue++) {
        lane_seal(&entity->lanes[subqueue]);
    }
    chores_plan(entity, turn);
    if (entity->changed) {
        entity_store_state(entity, turn);
    }
    entity->touched = false;
    entity->changed = false;
}

static void seal(struct turn *turn)
{
    struct broker *broker = turn->tenant;
    dispatch_stirred(broker, turn);
    bodies_seal(broker, turn);
    for (struct list_node *node; (node = list_shift(&broker->touched));) {
        seal_entity(CONTAINER_OF(node, struct entity, touched_node), turn);
    }
    spent_seal(turn);
    transcript_seal(turn);
    standing_seal(turn);
    turn->has_news = broker->has_news;
    broker->has_news = false;
    buffer_reset(&broker->record, KEPT_RECORD_MEMORY);
    chores_set_alarm(turn);
}

static void forget_entities(struct turn *turn, const struct err *cause)
{
    struct broker *broker = turn->tenant;
    for (struct map_node *node; (node = map_first(&broker->entities_by_number));) {
        entity_remove(CONTAINER_OF(node, struct entity, by_number), turn, cause);
    }
    broker->has_news = false;
}

static void forget_everything(struct turn *turn, const struct err *cause)
{
    struct broker *broker = turn->tenant;
    forget_entities(turn, cause);
    if (broker->probe_queue) {
        entity_remove(broker->probe_queue, turn, cause);
    }
    bodies_unload(broker);
    spent_unload(broker);
    heap_free(&broker->lock_expiries);
    heap_free(&broker->session_expiries);
    heap_free(&broker->wakes);
    log_free(&broker->transcript);
    buffer_free(&broker->record);
    buffer_free(&broker->key_sets);
}

static void unload(struct turn *turn)
{
    forget_everything(turn, &turn->failure);
}

/* Locks and waiting receivers end here, as they do in a restart. */
static enum rc reload(struct turn *turn, struct err *err)
{
    refuse_passive(err);
    forget_everything(turn, err);
    turn_wake_at(turn, turn->now_ms);
    return load_as_it_stands(turn, err);
}

/* A side that does not serve reads its definitions only for this. */
static enum rc publish(struct turn *turn, struct err *err)
{
    struct broker *broker = turn->tenant;
    TRY(broker->must_publish ? load_definitions(turn, err) : RC_OK);
    if (broker->is_serving || broker->must_publish) {
        access_publish(broker);
        hubs_publish(broker, turn);
    }
    if (broker->must_publish) {
        broker->must_publish = false;
        forget_entities(turn, err);
    }
    standing_publish(broker);
    return RC_OK;
}

static void committed(struct turn *turn)
{
    const struct broker *broker = turn->tenant;
    struct err err;
    if ((broker->must_reload && reload(turn, &err) != RC_OK) || publish(turn, &err) != RC_OK) {
        turn_fail(turn, &err);
    }
}

/* Only what is published is kept. */
static enum rc follow(struct turn *turn, struct err *err)
{
    enum rc rc = load(turn, err);
    if (rc == RC_OK) {
        rc = publish(turn, err);
    }
    unload(turn);
    return rc;
}

static const struct tenant_type tenant = {
    .load = load,
    .begin = begin,
    .seal = seal,
    .committed = committed,
    .unload = unload,
    .follow = follow,
    .forms = broker_forms,
    .form_count = BROKER_FORMS,
};

enum rc broker_open(const struct shard_host *host, uint32_t shard, struct streams *streams,
                    struct broker **out, struct err *err)
{
    struct broker *broker = NEW(struct broker);
    broker->host = host;
    broker->streams = streams;
    broker->number = shard;
    access_init(&broker->access);
    if (shard_open(host, shard, &tenant, broker, &broker->shard, err) != RC_OK) {
        broker_close(broker);
        return err->code;
    }
    *out = broker;
    return RC_OK;
}

void broker_close(struct broker *broker)
{
    if (broker) {
        shard_close(broker->shard);
        access_destroy(&broker->access);
        free(broker);
    }
}
