/* pursuit.c: the thread that dials one other region, follows it, and dials again. */
#include "base/report.h"
#include "base/thread.h"
#include "regions/state.h"

enum {
    FIRST_REDIAL_MS = 20,
    LONGEST_REDIAL_MS = 500
};

/* A region that cannot be followed is reported once that has lasted this long. */
static const uint64_t COMPLAIN_AFTER_MS = 2 * SECOND_MS;

struct chase {
    struct pursuit *pursuit;
    struct member member;
    struct link_state state;
    size_t next_address;
    uint64_t pause_ms;
    uint64_t lost_ms; /* When it was last in touch. */
    bool has_complained;
};

static bool should_follow(const struct pursuit *pursuit)
{
    struct regions *regions = pursuit->regions;
    struct region_view view = documents_view(regions->documents);
    return !regions->is_stopping && view.state != MEMBER_REMOVED &&
           view_has_peer(view, pursuit->member) && documents_node_follows(regions->documents);
}

/* A region that joins serves once it has had all that some other did. Failing, it tries again. */
static void activate_if_caught_up(struct chase *chase)
{
    struct documents *documents = chase->pursuit->regions->documents;
    if (documents_view(documents).state != MEMBER_JOINING || !chase->state.has_caught_up) {
        return;
    }
    struct topology topology;
    struct err err;
    documents_topology(documents, &topology);
    topology.members[topology.own].state = MEMBER_ACTIVE;
    documents_merge_topology(documents, &topology, &err);
}

static void note_contact(struct chase *chase)
{
    chase->pause_ms = FIRST_REDIAL_MS;
    chase->lost_ms = clock_steady_ms();
    if (chase->has_complained) {
        report(SEVERITY_INFO, "following the region '%s' again", chase->member.name);
        chase->has_complained = false;
    }
}

static enum rc follow(struct chase *chase, struct err *err)
{
    struct pursuit *pursuit = chase->pursuit;
    struct regions *regions = pursuit->regions;
    struct wire *wire = &pursuit->wire;
    TRY(check_not_isolated(regions, err));
    TRY(wire_dial(&wire->trunk, slice_from(chase->member.addresses), &chase->next_address,
                  regions->dialing_tls, err));
    trunk_send(&wire->trunk, WIRE_FOLLOW, REPLICATION_VERSION, 0);
    wire_carry(wire, follower_as_end(follower_new(regions->documents, pursuit->member,
                                                  &chase->state, &wire->outlet)));
    while (should_follow(pursuit)) {
        TRY(wire_drive(wire, err));
        if (chase->state.is_connected) {
            note_contact(chase);
        }
        activate_if_caught_up(chase);
    }
    return RC_OK;
}

/* What was known of the link counts for nothing under a new member, or after another node's turn.
 */
static void start_afresh(struct chase *chase)
{
    struct pursuit *pursuit = chase->pursuit;
    chase->lost_ms = clock_steady_ms();
    chase->state = (struct link_state){.probing_since_ms = chase->lost_ms};
    documents_post_link(pursuit->regions->documents, pursuit->member, chase->state);
}

static void try_following(struct chase *chase)
{
    struct pursuit *pursuit = chase->pursuit;
    struct topology topology;
    documents_topology(pursuit->regions->documents, &topology);
    if (topology.members[pursuit->member].joined_ms != chase->member.joined_ms) {
        start_afresh(chase);
    }
    chase->member = topology.members[pursuit->member];
    struct err err;
    enum rc rc = follow(chase, &err);
    wire_end(&pursuit->wire);
    bool has_lasted = clock_steady_ms() - chase->lost_ms >= COMPLAIN_AFTER_MS;
    if (rc != RC_OK && !chase->has_complained && (has_lasted || rc == RC_FORBIDDEN)) {
        report(SEVERITY_WARNING, "cannot follow the region '%s': %s", chase->member.name, err.text);
        chase->has_complained = true;
    }
}

static void *run(void *context)
{
    struct pursuit *pursuit = context;
    struct chase chase = {pursuit, .pause_ms = FIRST_REDIAL_MS};
    pthread_setname_np(pthread_self(), "follower");
    thread_become_unhurried();
    while (!pursuit->regions->is_stopping) {
        if (should_follow(pursuit)) {
            try_following(&chase);
        } else {
            start_afresh(&chase);
        }
        trunk_idle(&pursuit->wire.trunk, pursuit->regions->is_stopping ? 0 : (int)chase.pause_ms);
        chase.pause_ms = min_u64(2 * chase.pause_ms, LONGEST_REDIAL_MS);
    }
    return NULL;
}

void pursuit_start(struct regions *regions, uint32_t member)
{
    struct pursuit *pursuit = &regions->pursuits[member];
    *pursuit = (struct pursuit){regions, member, .is_started = true};
    wire_init(&pursuit->wire, &regions->conditions);
    thread_start(&pursuit->thread, run, pursuit);
}

void pursuits_stop(struct regions *regions)
{
    for (size_t i = 0; i < MAX_REGIONS; i++) {
        if (regions->pursuits[i].is_started) {
            trunk_cut(&regions->pursuits[i].wire.trunk);
        }
    }
    for (size_t i = 0; i < MAX_REGIONS; i++) {
        if (regions->pursuits[i].is_started) {
            pthread_join(regions->pursuits[i].thread, NULL);
            wire_destroy(&regions->pursuits[i].wire);
        }
    }
}
