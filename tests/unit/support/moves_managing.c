/* The moves that browse, purge, create and delete. */
#include "support/move.h"

static bool submit_peek(struct move *move)
{
    const struct ledger_message *start = one_in(2) ? choose_message(MESSAGE_READY) : NULL;
    move->peek.source = choose_source();
    move->peek.from_sequence = start ? start->sequence : 0;
    move->peek.max_count = 1 + roll_below(10);
    move->results = &move->peek.deliveries.arena;
    SUBMIT(broker_peek, &move->peek, op);
    return true;
}

static enum rc foresee_peek(struct move *move)
{
    return ledger_find_place(move->peek.source, &(struct place){0});
}

static void replay_peek(struct move *move)
{
    audit_peek(&move->peek, &clients.committed, place_of(move->peek.source));
}

const struct move_type peek_move = {"peek", submit_peek, foresee_peek, replay_peek};

static bool submit_purge(struct move *move)
{
    move->purge.source = choose_source();
    if (one_in(2)) {
        move->purge.source.session_lock = 0;
    }
    move->purge.enqueued_before_ms = rig_now_ms + 1 - roll_below(2) * MINUTE_MS;
    move->purge.max_count = 1 + roll_below(6);
    SUBMIT(broker_purge, &move->purge, op);
    return true;
}

static enum rc foresee_purge(struct move *move)
{
    return ledger_find_place(move->purge.source, &(struct place){0});
}

/* It leaves what came in its own turn. */
static void replay_purge(struct move *move)
{
    struct place place = place_of(move->purge.source);
    size_t count = 0;
    struct ledger_message *message = ledger_lowest(&ledger, place, 0);
    while (message && count < move->purge.max_count) {
        if (message_is_available(message, place) && message->placed_turn < ledger.turn &&
            message->enqueued_ms < move->purge.enqueued_before_ms) {
            message->exists = false;
            count++;
        }
        message = ledger_lowest(&ledger, place, message->sequence + 1);
    }
    assert_int_equal(move->purge.count, count);
}

const struct move_type purge_move = {"purge", submit_purge, foresee_purge, replay_purge};

static struct entity_settings settings_of(const struct blueprint *blueprint)
{
    struct entity_settings settings = entity_settings_default(blueprint->kind);
    settings.time_to_live_ms = blueprint->ttl_ms;
    settings.requires_session = blueprint->has_sessions;
    settings.detects_duplicates = blueprint->detects_duplicates;
    settings.duplicate_window_ms = LEDGER_WINDOW_MS;
    settings.dead_letters_expired = blueprint->keeps_expired;
    settings.lock_ms = LEDGER_LOCK_MS;
    settings.max_deliveries = LEDGER_DELIVERIES;
    if (blueprint->forwards) {
        settings.forward_to = slice_from(blueprints[blueprint->target].path);
    }
    return settings;
}

/* What the blueprints' colours stand for. A subscription with none has the default rule. */
static void give_rules(struct entity_op *request, enum role role)
{
    static const struct rule_definition rules[ROLES][2] = {
        [PLAIN_SUBSCRIPTION] =
            {
                {SLICE_INIT("blue"), .kind = FILTER_SQL,
                 .expression = SLICE_INIT("sys.Label = 'blue'")},
                {SLICE_INIT("both"), .kind = FILTER_SQL,
                 .expression = SLICE_INIT("sys.Label <> 'green'")},
            },
        [RED_SUBSCRIPTION] =
            {
                {SLICE_INIT("as is"), .kind = FILTER_CORRELATION,
                 .fields[CORRELATION_LABEL] = SLICE_INIT("red")},
                {SLICE_INIT(LEDGER_ACTING_RULE), .kind = FILTER_SQL,
                 .expression = SLICE_INIT("sys.Label = 'red'"),
                 .action = SLICE_INIT("SET seen = 1")},
            },
        [RELAY_SUBSCRIPTION] =
            {
                {SLICE_INIT("blue"), .kind = FILTER_CORRELATION,
                 .fields[CORRELATION_LABEL] = SLICE_INIT("blue")},
                {SLICE_INIT("none"), .kind = FILTER_FALSE},
            },
    };
    if (rules[role][0].name.ptr) {
        request->rules = rules[role];
        request->rule_count = COUNT_OF(rules[role]);
    }
}

static void submit_administration(struct move *move, enum administration_action action)
{
    const struct blueprint *blueprint = &blueprints[move->role];
    move->entity.action = action;
    move->entity.name = name_at(blueprint->path);
    move->entity.kind = blueprint->kind;
    move->entity.settings = settings_of(blueprint);
    give_rules(&move->entity, move->role);
    move->results = &move->entity.arena;
    SUBMIT(broker_administer, &move->entity, op);
}

static bool submit_create(struct move *move)
{
    move->role = (enum role)roll_below(ROLES);
    for (size_t tries = 0; tries < ROLES && ledger.entities[move->role].exists; tries++) {
        move->role = (move->role + 1) % ROLES;
    }
    submit_administration(move, ADMINISTER_CREATE);
    return true;
}

static enum rc foresee_create(struct move *move)
{
    const struct blueprint *blueprint = &blueprints[move->role];
    if (ledger.entities[move->role].exists) {
        return RC_EXISTS;
    }
    if (blueprint->forwards && !ledger.entities[blueprint->target].exists) {
        return RC_INVALID;
    }
    bool lacks_topic = blueprint->kind == ENTITY_SUBSCRIPTION && !ledger.entities[TOPIC].exists;
    return lacks_topic ? RC_NOT_FOUND : RC_OK;
}

static void replay_create(struct move *move)
{
    assert_true(move->entity.description.number > ledger.entities[move->role].number);
    ledger_create(move->role, move->entity.description.number);
}

const struct move_type create_move = {"create", submit_create, foresee_create, replay_create};

static bool submit_delete(struct move *move)
{
    move->role =
        (enum role)(one_in(3) ? roll_below(ROLES) : TOPIC + 1 + roll_below(ROLES - TOPIC - 1));
    submit_administration(move, ADMINISTER_DELETE);
    return true;
}

static enum rc foresee_delete(struct move *move)
{
    return ledger.entities[move->role].exists ? RC_OK : RC_NOT_FOUND;
}

static void replay_delete(struct move *move)
{
    for (enum role role = 0; role < ROLES; role++) {
        if (role == move->role ||
            (move->role == TOPIC && blueprints[role].kind == ENTITY_SUBSCRIPTION)) {
            ledger_delete(role);
        }
    }
}

const struct move_type delete_move = {"delete", submit_delete, foresee_delete, replay_delete};
