/* opening.c: has ranges loaded by their owner, and told of their container's settings. */
#include "documents/forms.h"
#include "documents/state.h"
#include "documents/writer.h"

enum {
    WHOLE_PERCENT = 100
};

static enum rc open_range(struct shard_op *op, struct turn *turn)
{
    struct opening_op *opening = CONTAINER_OF(op, struct opening_op, op);
    struct range *range = opening->range;
    TRY(range_open(range, opening->container, turn, &op->err));
    opening->follows_policy = range_wants_index(range, range->index, &opening->container->settings);
    return RC_OK;
}

static void prepare(struct opening_op *opening)
{
    opening->op.apply = open_range;
    opening->op.form = &range_forms[FORM_OPEN_RANGE];
}

void range_submit_opening(struct opening_op *opening)
{
    prepare(opening);
    shard_submit(opening->range->home->shard, &opening->op);
}

static enum rc open_and_wait(struct opening_op *opening, struct err *err)
{
    prepare(opening);
    if (shard_call(opening->range->home->shard, &opening->op) != RC_OK) {
        *err = opening->op.err;
    }
    return opening->op.err.code;
}

enum rc documents_open_range(struct range *range, const struct resource *container, struct err *err)
{
    return open_and_wait(&(struct opening_op){.container = container, .range = range}, err);
}

enum rc documents_index_progress(const struct resource *container, unsigned *percent,
                                 struct err *err)
{
    struct range_set *set = container->ranges;
    size_t current = 0;
    for (size_t i = 0; i < set->count; i++) {
        struct opening_op opening = {.container = container, .range = &set->ranges[i]};
        TRY(open_and_wait(&opening, err));
        current += opening.follows_policy ? 1 : 0;
    }
    *percent = (unsigned)(current * WHOLE_PERCENT / max_u64(set->count, 1));
    return RC_OK;
}

/* If it failed, so did the shard, which announces again once it has loaded. */
static void end_announcement(struct shard_op *op)
{
    struct opening_op *opening = CONTAINER_OF(op, struct opening_op, op);
    resource_release((struct resource *)opening->container);
    free(opening);
}

void range_announce(struct range *range, const struct resource *container)
{
    struct opening_op *opening = NEW(struct opening_op);
    opening->op.done = end_announcement;
    opening->op.reply_to = pool_executor(range->home->documents->host->writers);
    opening->container = resource_share((struct resource *)container);
    opening->range = range;
    range_submit_opening(opening);
}

void documents_announce(const struct resource *container)
{
    for (size_t i = 0; i < container->ranges->count; i++) {
        struct range *range = &container->ranges->ranges[i];
        if (shard_stamp(range->home->shard) != 0) {
            range_announce(range, container);
        }
    }
}

bool container_needs_upkeep(const struct resource *resource)
{
    return resource->ranges && (resource->settings.default_ttl != TTL_UNSET ||
                                range_may_expire(&resource->ranges->ranges[0]));
}

/* One that has never been opened can do without, unless it has items to expire. */
static bool lacks_settings(const struct range *range, const struct resource *container)
{
    uint64_t known = range->state.settings_version;
    return known < container->position && (known > 0 || container_needs_upkeep(container));
}

void range_shard_announce_all(struct range_shard *home)
{
    struct resource_list all = documents_list(home->documents, ANY_PARENT);
    for (size_t i = 0; i < all.count; i++) {
        const struct resource *resource = all.members[i];
        for (size_t ordinal = 0; resource->ranges && ordinal < resource->ranges->count; ordinal++) {
            struct range *range = &resource->ranges->ranges[ordinal];
            if (range->home == home && lacks_settings(range, resource)) {
                range_announce(range, resource);
            }
        }
    }
    resource_list_free(&all);
}
