#include "simulation/history.h"

#include "simulation/clients.h"

static const uint64_t TENDING_INTERVAL_MS = 100;

static void tend(struct alarm *alarm)
{
    membership_tend();
    network_tend();
    runtime_set_alarm(alarm, TENDING_INTERVAL_MS);
}

/* The first region has items from when it was alone, which the others can get only by a copy. */
static void found_account(void)
{
    struct region *first = region_add();
    containers_begin();
    for (size_t count = 1 + any_below(2); world.container_count < count;) {
        containers_create();
    }
    for (size_t writes = world.has_large_items ? 8 : any_below(8); writes > 0; writes--) {
        client_write(first, &any_container()->keys[any_below(SHARED_KEYS)]);
        runtime_run_for(1);
    }
    for (size_t count = 3 + (one_in(2) ? 0 : any_below(3)); world.region_count < count;) {
        membership_join();
    }
    network_tend();
    runtime_run_for(one_in(4) ? 0 : 500);
}

void history_run(uint64_t seed, bool traces)
{
    struct alarm tending = {.ring = tend};
    runtime_begin(seed, traces);
    memset(&world, 0, sizeof world);
    world.ranges_per_container = one_in(2) ? 1 : 1 + any_below(MAX_RANGES);
    world.has_large_items = one_in(20);
    network_begin();
    sessions_begin();
    runtime_set_alarm(&tending, 0);

    found_account();
    events_run();
    verdict_reach();

    runtime_cancel_alarm(&tending);
    REGION_EACH (region) {
        network_isolate(region, 0);
    }
    REGION_EACH (region) {
        region_free(region);
    }
    runtime_run_for(SECOND_MS);
    feed_readers_end();
    runtime_end();
}
