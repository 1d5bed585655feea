/* partners.c: keeps each paired namespace in touch with its partner, from the node that has its
 * shard. A passive side follows. One that serves, and is not being followed, keeps asking whether
 * it still should. */
#include "base/report.h"
#include "base/thread.h"
#include "pairing/link.h"
#include "regions/state.h"

enum {
    RETRY_MS = 250
};

static const uint64_t COMPLAIN_AFTER_MS = 2 * SECOND_MS;

struct liaison {
    struct regions *regions;
    struct side side;
    pthread_t thread;
    struct wire wire;

    /* For its thread. */
    size_t next_address;
    uint64_t failing_since_ms;
    bool has_complained;
};

enum rc side_named(const struct regions *regions, struct slice name, struct side *out,
                   struct err *err)
{
    *out = regions->backend.side;
    out->space = namespace_named(out->namespaces, name);
    if (!out->space) {
        return err_set(err, RC_NOT_FOUND,
                       "there is no namespace '%.*s'; the settings of both regions must list it",
                       SLICE_ARG(name));
    }
    return RC_OK;
}

static enum rc find_partner(const struct topology *topology, uint64_t partner, uint32_t *member,
                            struct err *err)
{
    *member = partner_member(topology, partner);
    if (*member == NO_MEMBER || !member_replicates(&topology->members[topology->own])) {
        return err_set(err, RC_UNAVAILABLE, "one of the pair has been removed from the account");
    }
    return RC_OK;
}

/* The request is a namespace, an action, whether it may overwrite, and a greeting. */
enum rc partner_ask(struct regions *regions, const struct side *side,
                    struct partner_request request, struct pair_terms *theirs, struct err *err)
{
    struct topology topology;
    uint32_t member = 0;
    documents_topology(regions->documents, &topology);
    TRY(check_not_isolated(regions, err));
    TRY(find_partner(&topology, request.partner, &member, err));
    struct buffer question = {0};
    struct buffer answer = {0};
    put_sized(&question, side->space->name);
    put_varint(&question, request.action);
    put_varint(&question, request.overwrites);
    enum rc rc = side_greet(side, &question, err);
    if (rc == RC_OK) {
        rc = call_member(regions, member, CALL_PARTNER, buffer_slice(&question), &answer, err);
    }
    struct reader greeting = {buffer_slice(&answer)};
    struct pair_op meeting = greeting_take(&greeting, PAIR_MEET);
    if (rc == RC_OK && request.action != PAIR_CONSIDER) {
        rc = side_act(side, &meeting, err);
    }
    *theirs = meeting.terms;
    buffer_free(&question);
    buffer_free(&answer);
    return rc;
}

enum rc serve_partner(struct regions *regions, struct reader request, struct buffer *answer,
                      struct err *err)
{
    struct side side;
    TRY(check_not_isolated(regions, err));
    TRY(side_named(regions, take_sized(&request), &side, err));
    enum pair_action action = (enum pair_action)take_below(&request, PAIR_ACTIONS);
    bool overwrites = take_varint(&request) != 0;
    struct pair_op pair = greeting_take(&request, action);
    pair.overwrites = overwrites;
    if (request.failed) {
        return err_set(err, RC_INVALID, "the partner's request is malformed");
    }
    TRY(side_act(&side, &pair, err));
    liaisons_wake(regions);
    return side_greet(&side, answer, err);
}

enum rc partner_meet(struct regions *regions, const struct side *side, struct pair_terms *theirs,
                     struct err *err)
{
    struct pair_op described;
    TRY(side_describe(side, &described, err));
    struct partner_request request = {described.standing.terms.partner, PAIR_MEET};
    return partner_ask(regions, side, request, theirs, err);
}

static bool should_follow(const struct liaison *liaison)
{
    struct broker *broker = liaison->side.space->broker;
    return !liaison->regions->is_stopping && broker_is_here(broker) &&
           broker_role(broker) == ROLE_PASSIVE;
}

static enum rc follow(struct liaison *liaison, uint64_t partner, struct err *err)
{
    struct regions *regions = liaison->regions;
    struct wire *wire = &liaison->wire;
    struct topology topology;
    uint32_t member = 0;
    documents_topology(regions->documents, &topology);
    TRY(check_not_isolated(regions, err));
    TRY(find_partner(&topology, partner, &member, err));
    TRY(wire_dial(&wire->trunk, slice_from(topology.members[member].addresses),
                  &liaison->next_address, regions->dialing_tls, err));
    struct buffer frame = {0};
    put_varint(&frame, REPLICATION_VERSION);
    buffer_append(&frame, liaison->side.space->name);
    trunk_send_bytes(&wire->trunk, WIRE_FOLLOW_PAIR, buffer_slice(&frame));
    buffer_free(&frame);
    wire_carry(wire, pair_follower_new(liaison->side, &wire->outlet));
    while (should_follow(liaison) && view_has_peer(documents_view(regions->documents), member)) {
        TRY(wire_drive(wire, err));
    }
    return RC_OK;
}

static enum rc keep_in_touch(struct liaison *liaison, struct err *err)
{
    struct pair_op described;
    struct pair_terms theirs;
    TRY(side_describe(&liaison->side, &described, err));
    if (described.standing.terms.role == ROLE_PASSIVE) {
        enum rc rc = follow(liaison, described.standing.terms.partner, err);
        wire_end(&liaison->wire);
        return rc;
    }
    bool is_followed = progress_is_live(&described.standing.progress, side_wall_ms(&liaison->side));
    return is_followed ? RC_OK : partner_meet(liaison->regions, &liaison->side, &theirs, err);
}

/* A link that lasted for a while was no failure, however it ended. */
static void try_keeping_in_touch(struct liaison *liaison)
{
    uint64_t began_ms = clock_steady_ms();
    struct err err;
    enum rc rc = keep_in_touch(liaison, &err);
    uint64_t now_ms = clock_steady_ms();
    if (rc == RC_OK || now_ms - began_ms > (WIRE_CONNECT_SECONDS + 1) * SECOND_MS * 2) {
        liaison->failing_since_ms = now_ms;
        liaison->has_complained = false;
    } else if (!liaison->has_complained &&
               now_ms - liaison->failing_since_ms >= COMPLAIN_AFTER_MS) {
        report(SEVERITY_WARNING, "the namespace '%.*s' is out of touch with its partner: %s",
               SLICE_ARG(liaison->side.space->name), err.text);
        liaison->has_complained = true;
    }
}

static void *run(void *context)
{
    struct liaison *liaison = context;
    struct broker *broker = liaison->side.space->broker;
    pthread_setname_np(pthread_self(), "liaison");
    thread_become_unhurried();
    liaison->failing_since_ms = clock_steady_ms();
    while (!liaison->regions->is_stopping) {
        enum pair_role role = broker_role(broker);
        if (role != ROLE_UNPAIRED && broker_is_here(broker)) {
            try_keeping_in_touch(liaison);
        } else {
            liaison->failing_since_ms = clock_steady_ms();
        }
        bool hurries = liaison->regions->is_stopping || role != broker_role(broker);
        trunk_idle(&liaison->wire.trunk, hurries ? 0 : RETRY_MS);
    }
    return NULL;
}

void liaisons_start(struct regions *regions)
{
    const struct namespaces *namespaces = regions->backend.side.namespaces;
    if (regions->liaisons) {
        return;
    }
    regions->liaisons = mem_zeroed(namespaces->count, sizeof *regions->liaisons);
    for (; regions->liaison_count < namespaces->count; regions->liaison_count++) {
        struct liaison *liaison = &regions->liaisons[regions->liaison_count];
        *liaison = (struct liaison){regions, regions->backend.side};
        liaison->side.space = &namespaces->items[regions->liaison_count];
        wire_init(&liaison->wire, &regions->conditions);
        thread_start(&liaison->thread, run, liaison);
    }
}

void liaisons_wake(struct regions *regions)
{
    pthread_mutex_lock(&regions->mutex);
    for (size_t i = 0; i < regions->liaison_count && !regions->is_stopping; i++) {
        trunk_wake(&regions->liaisons[i].wire.trunk);
    }
    pthread_mutex_unlock(&regions->mutex);
}

void liaisons_stop(struct regions *regions)
{
    for (size_t i = 0; i < regions->liaison_count; i++) {
        trunk_cut(&regions->liaisons[i].wire.trunk);
    }
    for (size_t i = 0; i < regions->liaison_count; i++) {
        pthread_join(regions->liaisons[i].thread, NULL);
        wire_destroy(&regions->liaisons[i].wire);
    }
    free(regions->liaisons);
}

void regions_meet_partners(struct regions *regions)
{
    struct side side = regions->backend.side;
    bool has_peers = documents_view(regions->documents).peers != 0;
    for (size_t i = 0; has_peers && i < side.namespaces->count; i++) {
        struct pair_op described;
        struct pair_terms theirs;
        struct err it_serves_meanwhile;
        side.space = &side.namespaces->items[i];
        if (side_describe(&side, &described, &it_serves_meanwhile) == RC_OK &&
            described.standing.terms.role == ROLE_ACTIVE) {
            partner_meet(regions, &side, &theirs, &it_serves_meanwhile);
        }
    }
}
