#include "simulation/clients.h"
#include "simulation/history.h"

/* A log is trimmed by the first write a day after one of its segments has ended. */
void plot_absence(struct region *region)
{
    trace("r%u goes away for days", region->index);
    network_isolate(region, HOUR_MS);
    for (size_t day = 0; day < 3; day++) {
        for (size_t writes = 0; writes < 5; writes++) {
            struct region *writer = any_region(region_serves);
            if (writer) {
                client_write(writer, any_shared_key());
            }
            runtime_run_for(any_below(50));
        }
        world.leaps_ms += day < 2 ? 25 * HOUR_MS : 0;
    }
    network_heal();
}

/* A newcomer can reach only a region that has large items which no other has. */
void plot_copy_from_only_holder(struct region *holder)
{
    size_t newcomer = world.region_count;
    if (!world.has_large_items || membership_count() >= MAX_MEMBERS) {
        return;
    }
    membership_join();
    if (world.region_count == newcomer) {
        return;
    }
    network_isolate(holder, SECOND_MS);
    network_isolate(&world.regions[newcomer], SECOND_MS);
    world.dooms_copy = true;
    for (size_t i = 0; i < SHARED_KEYS; i++) {
        client_do(holder, &world.containers[0].keys[i], ITEM_UPSERT);
    }
    runtime_run_for(10);
    network_open(&world.regions[newcomer], holder);
    for (size_t waits = 0; waits < 40 && !world.interrupted_sender; waits++) {
        runtime_run_for(20);
    }
    world.dooms_copy = false;
}

/* The worst moment to lose a region is while another has a part of what only it had. */
void plot_loss_of_sender(void)
{
    struct region *sender = world.interrupted_sender;
    world.interrupted_sender = NULL;
    if (sender && !one_in(4) && membership_count() > MIN_MEMBERS) {
        membership_remove(sender);
        region_stop(sender);
    }
}

/* A write that is concurrent with a deletion reaches only a go-between before its region is lost.
 */
void plot_late_rival(struct region *doomed)
{
    struct region *deleter = any_region(region_serves);
    struct key *key = any_shared_key();
    if (deleter == doomed || membership_count() <= MIN_MEMBERS) {
        return;
    }
    network_isolate(doomed, 4 * SECOND_MS);
    client_do(deleter, key, ITEM_DELETE);
    client_do(doomed, key, ITEM_UPSERT);
    runtime_run_for(SECOND_MS * 3 / 4);
    REGION_EACH (other) {
        if (other != deleter) {
            network_cut(deleter, other, 3 * SECOND_MS);
            network_open(other, doomed);
        }
    }
    runtime_run_for(SECOND_MS / 4);
    membership_remove(doomed);
}
