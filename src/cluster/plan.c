#include "cluster/plan.h"

#include "shard/keys.h"

/* Each is spread by itself, so that no node gets all the items while another has all the events. */
enum load_class {
    CLASS_ITEMS,
    CLASS_EVENTS,
    CLASS_OTHER,
    LOAD_CLASSES
};

struct load {
    size_t of_class[LOAD_CLASSES];
    size_t total;
};

struct planning {
    const struct roster_view *view;
    const bool *is_silent;
    struct load *loads; /* By the nodes' places in the view. */
};

static enum load_class class_of(uint32_t shard)
{
    enum shard_use use = shard_use_of(shard);
    if (use == SHARD_FOR_ITEMS) {
        return CLASS_ITEMS;
    }
    return use == SHARD_FOR_EVENTS ? CLASS_EVENTS : CLASS_OTHER;
}

int compare_shards(const void *a, const void *b)
{
    uint32_t left = *(const uint32_t *)a;
    uint32_t right = *(const uint32_t *)b;
    return compare_u64(left, right);
}

const struct roster_node *view_node(const struct roster_view *view, uint64_t number)
{
    for (size_t i = 0; i < view->node_count; i++) {
        if (view->nodes[i].number == number) {
            return &view->nodes[i];
        }
    }
    return NULL;
}

const struct roster_lease *find_lease(const struct roster_lease *leases, size_t count,
                                      uint32_t shard)
{
    return count > 0 ? bsearch(&shard, leases, count, sizeof *leases, compare_shards) : NULL;
}

bool node_offers(const struct roster_node *node, uint32_t shard)
{
    return node && node->offer_count > 0 &&
           bsearch(&shard, node->offers, node->offer_count, sizeof shard, compare_shards);
}

static struct roster_lease *list_shards(const struct roster_view *view, struct arena *arena,
                                        size_t *count)
{
    struct buffer named = {0};
    for (size_t i = 0; i < view->lease_count; i++) {
        buffer_append(&named, slice_of(&view->leases[i].shard, sizeof(uint32_t)));
    }
    for (size_t i = 0; i < view->node_count; i++) {
        const struct roster_node *node = &view->nodes[i];
        buffer_append(&named, slice_of(node->offers, node->offer_count * sizeof(uint32_t)));
    }
    uint32_t *shards = (void *)buffer_slice(&named).ptr;
    size_t named_count = named.len / sizeof *shards;
    qsort(shards, named_count, sizeof *shards, compare_shards);
    struct roster_lease *leases = arena_alloc(arena, named_count * sizeof *leases);
    *count = 0;
    for (size_t i = 0; i < named_count; i++) {
        if (i == 0 || shards[i] != shards[i - 1]) {
            const struct roster_lease *known =
                find_lease(view->leases, view->lease_count, shards[i]);
            leases[(*count)++] = known ? *known : (struct roster_lease){shards[i]};
        }
    }
    buffer_free(&named);
    return leases;
}

static struct load *load_of(const struct planning *planning, const struct roster_node *node)
{
    return &planning->loads[node - planning->view->nodes];
}

static void give(struct planning *planning, struct roster_lease *lease,
                 const struct roster_node *to)
{
    lease->node = to->number;
    load_of(planning, to)->of_class[class_of(lease->shard)]++;
    load_of(planning, to)->total++;
}

static bool is_lighter(const struct load *a, const struct load *b, enum load_class class)
{
    if (a->of_class[class] != b->of_class[class]) {
        return a->of_class[class] < b->of_class[class];
    }
    return a->total < b->total;
}

/* NULL if no node will have the shard. */
static const struct roster_node *lightest_for(const struct planning *planning, uint32_t shard)
{
    const struct roster_node *best = NULL;
    for (size_t i = 0; i < planning->view->node_count; i++) {
        const struct roster_node *node = &planning->view->nodes[i];
        if (!planning->is_silent[i] && node_offers(node, shard) &&
            (!best ||
             is_lighter(load_of(planning, node), load_of(planning, best), class_of(shard)))) {
            best = node;
        }
    }
    return best;
}

static void even_out(struct planning *planning, struct roster_lease *lease)
{
    const struct roster_node *owner = view_node(planning->view, lease->node);
    const struct roster_node *lightest = lightest_for(planning, lease->shard);
    enum load_class class = class_of(lease->shard);
    if (owner && lightest &&
        load_of(planning, owner)->of_class[class] >
            load_of(planning, lightest)->of_class[class] + 1) {
        load_of(planning, owner)->of_class[class]--;
        load_of(planning, owner)->total--;
        give(planning, lease, lightest);
    }
}

struct roster_lease *plan_leases(const struct roster_view *view, const bool *is_silent,
                                 struct arena *arena, size_t *count)
{
    struct planning planning = {view, is_silent,
                                arena_zeroed(arena, view->node_count * sizeof(struct load))};
    struct roster_lease *leases = list_shards(view, arena, count);
    for (size_t i = 0; i < *count; i++) {
        const struct roster_node *owner = view_node(view, leases[i].node);
        leases[i].node = 0;
        if (node_offers(owner, leases[i].shard)) {
            give(&planning, &leases[i], owner);
        }
    }
    for (size_t i = 0; i < *count; i++) {
        const struct roster_node *taker =
            leases[i].node == 0 ? lightest_for(&planning, leases[i].shard) : NULL;
        if (taker) {
            give(&planning, &leases[i], taker);
        }
    }
    /* From the end, so that the default namespace, whose locks a move would end, is the last to go.
     */
    for (size_t i = *count; i > 0; i--) {
        even_out(&planning, &leases[i - 1]);
    }
    return leases;
}
