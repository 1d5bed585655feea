#include "documents/replica/exchange.h"
#include "replication/link.h"
#include "simulation/world.h"

struct frame {
    struct list_node node;
    uint64_t arrives_ms;
    size_t len;
    char bytes[];
};

/* What would be one thread and one socket. It has a feeder or a follower, until that has ended. */
struct end {
    struct link *link;
    struct region *region;
    struct end *other;
    struct feeder *feeder;
    struct follower *follower;

    struct link_outlet outlet;
    struct executor executor;
    struct alarm alarm;
    struct list tasks;
    struct task pump; /* Runs them, even while some other end is blocked. */
    bool is_pump_queued;
    bool is_working;
    struct list frames; /* On their way here. */
};

struct link {
    struct end feeding;
    struct end following;
    bool is_broken;
    uint64_t breaks_at_ms; /* No more frames arrive while this is set. */
    uint64_t cut_until_ms;
    uint64_t delay_ms;
};

static struct {
    struct link links[MAX_SITES][MAX_SITES];         /* By follower, and then by feeder. */
    uint64_t stalled_until_ms[MAX_SITES][MAX_SITES]; /* By sender, and then by receiver. */
} network;

static bool is_running(const struct end *end)
{
    return end->feeder || end->follower;
}

static void wake(struct end *end)
{
    if (is_running(end)) {
        runtime_set_alarm(&end->alarm, one_in(8) ? any_below(4) : 0);
    }
}

static void break_link(struct link *link)
{
    if (!link->is_broken && is_running(&link->following)) {
        trace("r%u stops following r%u", link->following.region->index,
              link->feeding.region->index);
    }
    link->is_broken = true;
    wake(&link->feeding);
    wake(&link->following);
}

static void pump(struct task *task)
{
    struct end *end = CONTAINER_OF(task, struct end, pump);
    end->is_pump_queued = false;
    if (!end->is_working) {
        tasks_run(&end->tasks);
    }
    wake(end);
}

static void post(struct executor *executor, struct list *tasks)
{
    struct end *end = CONTAINER_OF(executor, struct end, executor);
    require(is_running(end), "an op comes back to the end of a link that has been freed");
    list_splice(&end->tasks, tasks);
    if (!end->is_pump_queued) {
        end->is_pump_queued = true;
        executor_post(runtime_executor(), &end->pump, pump);
    }
}

static struct frame *frame_of(struct list_node *node)
{
    return node ? CONTAINER_OF(node, struct frame, node) : NULL;
}

static void send_frame(struct link_outlet *outlet, struct slice bytes)
{
    struct end *from = CONTAINER_OF(outlet, struct end, outlet);
    struct end *to = from->other;
    if (from->link->is_broken) {
        return;
    }
    if (bytes.ptr[0] != LINK_PROBE && bytes.ptr[0] != LINK_ECHO) {
        world.busy_ms = max_u64(world.busy_ms, runtime_now_ms());
    }
    struct frame *frame = mem_alloc(sizeof *frame + bytes.len);
    frame->len = bytes.len;
    memcpy(frame->bytes, bytes.ptr, bytes.len);
    frame->arrives_ms = max_u64(runtime_now_ms() + any_below(from->link->delay_ms + 1),
                                network.stalled_until_ms[from->region->index][to->region->index]);
    list_append(&to->frames, &frame->node);
    runtime_set_alarm(&to->alarm, frame->arrives_ms - runtime_now_ms());
}

/* A bit for each kind of piece in a feeder's frame. */
static unsigned pieces_in(struct slice frame)
{
    struct reader reader = {.rest = frame};
    unsigned kinds = 0;
    if (take_varint(&reader) == LINK_PIECES) {
        take_varint(&reader); /* The range. */
        take_varint(&reader); /* The stream. */
        while (reader.rest.len > 0 && !reader.failed) {
            kinds |= 1U << piece_take(&reader).kind;
        }
    }
    return kinds;
}

/* It may have the link break once the follower has had time to store a part. */
static void watch_copies(const struct end *end, struct slice frame)
{
    unsigned kinds = pieces_in(frame);
    bool ends_copy = kinds & 1U << PIECE_COPY_END;
    bool is_in_copy = kinds & (1U << PIECE_COPY_BEGIN | 1U << PIECE_COPY);
    if (is_in_copy) {
        trace("r%u gets %s of a copy from r%u", end->region->index, ends_copy ? "the end" : "part",
              end->other->region->index);
    }
    tallies[TALLY_COPIES] += ends_copy;
    if (kinds == 1U << PIECE_COPY && !world.is_healed && (world.dooms_copy || one_in(2))) {
        tallies[TALLY_BROKEN_COPIES]++;
        end->link->breaks_at_ms = runtime_now_ms() + 1 + any_below(10);
    }
}

static enum rc take_frames(struct end *end, struct err *err)
{
    enum rc rc = RC_OK;
    while (rc == RC_OK && end->link->breaks_at_ms == 0 && end->frames.first &&
           frame_of(end->frames.first)->arrives_ms <= runtime_now_ms()) {
        struct frame *frame = frame_of(list_shift(&end->frames));
        struct slice bytes = slice_of(frame->bytes, frame->len);
        if (end->follower) {
            watch_copies(end, bytes);
        }
        rc = end->feeder ? feeder_take(end->feeder, bytes, err)
                         : follower_take(end->follower, bytes, err);
        free(frame);
    }
    return rc;
}

static void try_ending(struct end *end)
{
    for (struct frame *frame; (frame = frame_of(list_shift(&end->frames)));) {
        free(frame);
    }
    if (end->is_pump_queued) {
        return;
    }
    if (end->feeder ? feeder_end(end->feeder) : follower_end(end->follower)) {
        end->feeder = NULL;
        end->follower = NULL;
        runtime_cancel_alarm(&end->alarm);
    }
}

static void drive(struct alarm *alarm)
{
    struct end *end = CONTAINER_OF(alarm, struct end, alarm);
    tasks_run(&end->tasks);
    if (end->link->is_broken) {
        try_ending(end);
        return;
    }
    uint64_t now_ms = runtime_now_ms();
    uint64_t due_ms = NEVER;
    struct err err;
    end->is_working = true;
    enum rc rc = take_frames(end, &err);
    if (rc == RC_OK) {
        rc = end->feeder ? feeder_work(end->feeder, now_ms, &due_ms, &err)
                         : follower_work(end->follower, now_ms, &due_ms, &err);
    }
    end->is_working = false;
    uint64_t breaks_at_ms = end->link->breaks_at_ms;
    if (rc != RC_OK) {
        trace("r%u ends a link: %s", end->region->index, err.text);
        require(rc == RC_UNAVAILABLE || rc == RC_FORBIDDEN, "a link fails: %s", err.text);
        break_link(end->link);
    } else if (end->follower && breaks_at_ms != 0 && breaks_at_ms <= now_ms) {
        network_cut(end->region, end->other->region,
                    world.is_healed ? 0 : any_below(2 * SECOND_MS));
        world.interrupted_sender = end->other->region;
    }
    if (breaks_at_ms != 0) {
        due_ms = end->follower ? min_u64(due_ms, breaks_at_ms) : due_ms;
    } else if (end->frames.first) {
        due_ms = min_u64(due_ms, frame_of(end->frames.first)->arrives_ms);
    }
    if (due_ms != NEVER) {
        runtime_set_alarm(&end->alarm, max_u64(due_ms, now_ms) - now_ms);
    }
}

static void prepare_end(struct link *link, struct end *end, struct region *region)
{
    *end = (struct end){
        .link = link,
        .region = region,
        .other = end == &link->feeding ? &link->following : &link->feeding,
        .outlet = {&end->executor, send_frame},
        .executor.post = post,
        .alarm.ring = drive,
    };
}

static void make_link(struct link *link, struct region *follower, struct region *feeder)
{
    static const uint64_t delays_ms[] = {0, 2, 20, 20, 80, 200};
    trace("r%u follows r%u", follower->index, feeder->index);
    link->is_broken = false;
    link->breaks_at_ms = 0;
    link->delay_ms = ANY_OF(delays_ms);
    prepare_end(link, &link->feeding, feeder);
    prepare_end(link, &link->following, follower);
    link->feeding.feeder = feeder_new(feeder->documents, &link->feeding.outlet);
    link->following.follower =
        follower_new(follower->documents, feeder->index, &follower->links[feeder->index],
                     &link->following.outlet);
    wake(&link->following);
}

static bool wants_link(const struct region *follower, const struct region *feeder)
{
    if (follower == feeder || !follower->documents || !feeder->documents) {
        return false;
    }
    struct region_view view = documents_view(follower->documents);
    return view.state != MEMBER_REMOVED && view_has_peer(view, feeder->index);
}

void network_tend(void)
{
    REGION_EACH (follower) {
        REGION_EACH (feeder) {
            struct link *link = &network.links[follower->index][feeder->index];
            if (!wants_link(follower, feeder)) {
                break_link(link);
            } else if (!is_running(&link->feeding) && !is_running(&link->following) &&
                       link->cut_until_ms <= runtime_now_ms()) {
                make_link(link, follower, feeder);
            }
        }
    }
}

void network_begin(void)
{
    memset(&network, 0, sizeof network);
}

void network_wake(const struct region *region)
{
    REGION_EACH (other) {
        wake(&network.links[region->index][other->index].following);
        wake(&network.links[other->index][region->index].feeding);
    }
}

void network_cut(const struct region *follower, const struct region *feeder, uint64_t ms)
{
    struct link *link = &network.links[follower->index][feeder->index];
    link->cut_until_ms = max_u64(link->cut_until_ms, runtime_now_ms() + ms);
    break_link(link);
}

void network_isolate(const struct region *region, uint64_t ms)
{
    REGION_EACH (other) {
        network_cut(region, other, ms);
        network_cut(other, region, ms);
    }
}

void network_open(const struct region *follower, const struct region *feeder)
{
    network.links[follower->index][feeder->index].cut_until_ms = 0;
}

void network_stall(const struct region *from, const struct region *to, uint64_t ms)
{
    trace("frames from r%u to r%u stall for %llu ms", from->index, to->index,
          (unsigned long long)ms);
    network.stalled_until_ms[from->index][to->index] = runtime_now_ms() + ms;
    world.busy_ms = max_u64(world.busy_ms, runtime_now_ms() + ms);
}

void network_heal(void)
{
    trace("the network heals");
    memset(network.stalled_until_ms, 0, sizeof network.stalled_until_ms);
    REGION_EACH (follower) {
        REGION_EACH (feeder) {
            network_open(follower, feeder);
        }
    }
}

void network_detach(const struct region *region)
{
    uint64_t deadline_ms = runtime_now_ms() + SECOND_MS;
    network_isolate(region, 0);
    REGION_EACH (other) {
        while (is_running(&network.links[region->index][other->index].following) ||
               is_running(&network.links[other->index][region->index].feeding)) {
            require(runtime_now_ms() < deadline_ms, "a link takes over a second to end");
            runtime_run_for(10);
        }
    }
}
