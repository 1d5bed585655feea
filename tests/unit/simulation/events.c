#include "simulation/clients.h"
#include "simulation/history.h"

enum {
    EVENTS_PER_HISTORY = 200,
    /* More than a vector keeps apart for one member. */
    RELOADS_TO_FOLD = 14
};

static bool exists(const struct region *region)
{
    return region != NULL;
}

static bool is_up(const struct region *region)
{
    return region->documents != NULL;
}

static bool is_down(const struct region *region)
{
    return !is_up(region);
}

static uint64_t any_while_ms(void)
{
    return any_below(one_in(3) ? 5 * SECOND_MS : SECOND_MS);
}

static void write_item(struct region *region)
{
    client_write(region, any_shared_key());
}

static void write_batch(struct region *region)
{
    client_write_batch(region, any_container());
}

static void write_pair(struct region *region)
{
    (void)region;
    client_write_pair(any_container());
}

static void read_item(struct region *region)
{
    client_read(region, any_shared_key());
}

static void query(struct region *region)
{
    struct session *session = any_session();
    client_query(session, region, any_container(), &(struct contents){0});
}

static void read_feed(struct region *region)
{
    client_read_feed(region, any_container());
}

static void dismiss_conflict(struct region *region)
{
    client_dismiss_conflict(region, any_container());
}

static void change_catalog(struct region *region)
{
    static void (*const changes[])(void) = {containers_create, containers_replace,
                                            containers_replace, containers_delete};
    (void)region;
    ANY_OF(changes)();
}

static void break_link(struct region *region)
{
    const struct region *feeder = any_region(exists);
    network_cut(region, feeder, one_in(2) ? 0 : any_while_ms());
}

static void stall(struct region *region)
{
    const struct region *receiver = any_region(exists);
    network_stall(region, receiver, any_while_ms());
}

static void partition(struct region *region)
{
    uint64_t ms = any_while_ms();
    size_t side = any_below(1U << world.region_count) | 1U << region->index;
    bool is_one_way = one_in(3);
    REGION_EACH (follower) {
        REGION_EACH (feeder) {
            size_t follower_side = side >> follower->index & 1;
            if (follower_side != (side >> feeder->index & 1) && (follower_side || !is_one_way)) {
                network_cut(follower, feeder, ms);
            }
        }
    }
}

static void crash(struct region *region)
{
    tallies[TALLY_RESTARTS]++;
    region_stop(region);
    if (!one_in(4)) {
        region_start(region);
    }
}

static void fail_commit(struct region *region)
{
    trace("r%u's next commit fails", region->index);
    region->faults.next_commit = one_in(2) ? COMMIT_IS_LOST : COMMIT_IS_UNCERTAIN;
}

static void fail_reads(struct region *region)
{
    trace("r%u cannot read for a moment", region->index);
    region->faults.reads_fail = true;
    runtime_run_for(1 + any_below(100));
    region->faults.reads_fail = false;
}

/* Each load of the shard writes under a new origin. */
static void reload_often(struct region *region)
{
    struct key *key = any_shared_key();
    for (size_t i = 0; i < RELOADS_TO_FOLD; i++) {
        region->faults.next_commit = COMMIT_IS_UNCERTAIN;
        client_write(region, &key->container->keys[i % 3]);
        runtime_run_for(1 + any_below(20));
    }
}

static void step_clock(struct region *region)
{
    size_t span_ms = one_in(2) ? MAX_SKEW_MS : 500;
    region_set_skew(region, (int64_t)any_below(2 * span_ms) - (int64_t)span_ms);
}

/* Restored to when it was alone, a region would number containers as if it still were. And restored
 * to when it was joining, it might find no active region to catch up with. */
static bool is_worth_backing_up(const struct region *region)
{
    return region_serves(region) && documents_view(region->documents).peers != 0;
}

static void back_up_or_restore(struct region *region)
{
    if (region->backup && one_in(2)) {
        region_restore(region);
    } else {
        region_back_up(region);
    }
}

static void join(struct region *region)
{
    (void)region;
    if (membership_count() < MAX_MEMBERS) {
        membership_join();
    }
}

static void remove_region(struct region *region)
{
    if (membership_count() <= MIN_MEMBERS) {
        return;
    }
    if (one_in(3)) {
        membership_leave(region);
        return;
    }
    membership_remove(region);
    if (region->is_removed && one_in(2)) {
        region_stop(region);
    }
}

/* Longer than conflicts are kept. */
static void let_a_month_pass(struct region *region)
{
    (void)region;
    trace("a month passes");
    world.leaps_ms += 31 * DAY_MS;
}

static const struct event {
    void (*happen)(struct region *region);
    bool (*suits)(const struct region *region);
    size_t weight;
    bool is_in_every_history;
} EVENTS[] = {
    {write_item, region_serves, 120, true},
    {write_batch, region_serves, 16, true},
    {write_pair, exists, 16, true},
    {read_item, region_serves, 80, true},
    {query, region_serves, 24, true},
    {read_feed, region_serves, 40, true},
    {region_start, is_down, 12, true},
    {dismiss_conflict, region_serves, 4},
    {change_catalog, exists, 8},
    {break_link, exists, 10},
    {stall, exists, 6},
    {partition, exists, 6},
    {crash, is_up, 4},
    {fail_commit, is_up, 10},
    {fail_reads, is_up, 2},
    {reload_often, region_serves, 1},
    {step_clock, exists, 8},
    {back_up_or_restore, is_worth_backing_up, 8},
    {join, exists, 2},
    {remove_region, exists, 2},
    {plot_absence, exists, 2},
    {plot_copy_from_only_holder, region_serves, 8, true},
    {plot_late_rival, region_serves, 1},
    {let_a_month_pass, exists, 1},
};

/* Often no time at all, so that events meet turns and frames that are half done. */
static void let_time_pass(uint64_t pace_ms)
{
    if (one_in(2)) {
        for (size_t steps = any_below(8); steps > 0; steps--) {
            runtime_step();
        }
    } else {
        runtime_run_for(1 + any_below(one_in(40) ? 40 * pace_ms : pace_ms));
    }
}

/* Each history leaves out some kinds of event and has more of others, which reaches corners that an
 * even mixture seldom does. */
void events_run(void)
{
    static const uint64_t paces_ms[] = {10, 40, 120};
    static const size_t factors[] = {0, 0, 1, 1, 3};
    uint64_t pace_ms = ANY_OF(paces_ms);
    size_t weights[COUNT_OF(EVENTS)];
    size_t total = 0;
    for (size_t i = 0; i < COUNT_OF(EVENTS); i++) {
        weights[i] = EVENTS[i].weight * (EVENTS[i].is_in_every_history ? 1 : ANY_OF(factors));
        total += weights[i];
    }
    for (size_t count = 0; count < EVENTS_PER_HISTORY; count++) {
        size_t kind = 0;
        for (size_t draw = any_below(total); draw >= weights[kind]; kind++) {
            draw -= weights[kind];
        }
        struct region *region = any_region(EVENTS[kind].suits);
        if (region) {
            EVENTS[kind].happen(region);
        }
        let_time_pass(pace_ms);
        plot_loss_of_sender();
    }
}
