/* select.c: runs a select by pushing each combination of its sources through WHERE, GROUP BY, the
 * selection and DISTINCT. Every stage returns false once no more is wanted. */
#include "query/evaluate.h"

#include "query/aggregate.h"
#include "query/function.h"
#include "query/set.h"

struct group {
    struct json *keys;
    struct accumulator accumulators[];
};

struct pipeline {
    struct run *run;
    const struct select *select;
    struct sink *sink;
    struct scratch *kept; /* For groups and distinct rows. */
    struct value_set groups;
    struct group *only_group; /* Without GROUP BY. */
    struct value_set distinct_rows;
};

static uint32_t key_count(const struct select *select)
{
    return select->group_keys ? select->group_keys->count : 0;
}

/* Rows that come from the container wait to be ranked. Those from inside one item are passed on as
 * they first appear. */
static bool take_distinct_row(struct pipeline *pipeline, const struct json *row)
{
    struct run *run = pipeline->run;
    bool added = false;
    struct set_entry *entry =
        set_add(run, pipeline->kept, &pipeline->distinct_rows, row, 1, &added);
    if (!added) {
        return true;
    }
    if (!pipeline->select->reads_items) {
        return pipeline->sink->take(pipeline->sink, row);
    }
    struct json *copy = scratch_alloc(run, pipeline->kept, sizeof *copy);
    *copy = scratch_copy_value(run, pipeline->kept, row);
    entry->data = copy;
    return true;
}

static bool project(struct pipeline *pipeline)
{
    const struct select *select = pipeline->select;
    struct json row = evaluate(pipeline->run, select->value);
    if (pipeline->run->rc != RC_OK || !value_is_defined(&row)) {
        return pipeline->run->rc == RC_OK;
    }
    if (select->distinct && select_gathers(select)) {
        return take_distinct_row(pipeline, &row);
    }
    return pipeline->sink->take(pipeline->sink, &row);
}

static struct group *new_group(struct pipeline *pipeline, const struct json *keys)
{
    struct run *run = pipeline->run;
    const struct select *select = pipeline->select;
    size_t size = sizeof(struct group) + select->aggregate_count * sizeof(struct accumulator);
    struct group *group = memset(scratch_alloc(run, pipeline->kept, size), 0, size);
    group->keys = scratch_alloc(run, pipeline->kept, key_count(select) * sizeof *keys);
    for (uint32_t i = 0; keys && i < key_count(select); i++) {
        group->keys[i] = scratch_copy_value(run, pipeline->kept, &keys[i]);
    }
    return group;
}

static struct group *find_group(struct pipeline *pipeline)
{
    struct run *run = pipeline->run;
    const struct select *select = pipeline->select;
    if (!select->group_keys) {
        return pipeline->only_group;
    }
    struct json *keys = &run->slots[select->first_key_slot];
    size_t count = 0;
    for (const struct expr *key = select->group_keys->first; key; key = key->next) {
        keys[count++] = evaluate(run, key);
    }
    bool added = false;
    struct set_entry *entry = set_add(run, pipeline->kept, &pipeline->groups, keys, count, &added);
    if (added) {
        entry->data = new_group(pipeline, keys);
    }
    return entry->data;
}

static bool accumulate(struct pipeline *pipeline)
{
    struct run *run = pipeline->run;
    struct accumulator *accumulator = find_group(pipeline)->accumulators;
    for (const struct expr *call = pipeline->select->aggregates; call;
         call = call->next_aggregate) {
        struct json value = evaluate(run, call->first);
        aggregate_add(run, pipeline->kept, call->function->variant, accumulator++, &value);
    }
    return run->rc == RC_OK;
}

static bool passes_filter(struct run *run, const struct select *select)
{
    if (!select->filter || (select->outermost && run->item_passes_filter)) {
        return true;
    }
    struct json verdict = evaluate(run, select->filter);
    return value_is_true(&verdict);
}

/* Every source has its value. */
static bool take_combination(struct pipeline *pipeline)
{
    struct run *run = pipeline->run;
    const struct select *select = pipeline->select;
    /* Nothing outlives a row of the outermost select, so a large JOIN needs little memory. */
    struct scratch *outer = run->scratch;
    if (select->outermost) {
        run->scratch = &run->for_row;
    }
    bool wants_more = true;
    if (passes_filter(run, select)) {
        wants_more = select_is_grouped(select) ? accumulate(pipeline) : project(pipeline);
    }
    if (select->outermost) {
        scratch_reset(&run->for_row);
        run->scratch = outer;
    }
    return wants_more && run_step(run, 1);
}

struct binding {
    struct sink sink;
    struct pipeline *pipeline;
    const struct source *source;
};

static bool combine(struct pipeline *pipeline, const struct source *source);

static bool bind_value(struct sink *sink, const struct json *value)
{
    const struct binding *binding = CONTAINER_OF(sink, struct binding, sink);
    const struct source *source = binding->source;
    struct run *run = binding->pipeline->run;
    const struct json *values = value;
    uint32_t count = value_is_defined(value);
    if (source->iterates) {
        count = value->type == JSON_ARRAY ? value->count : 0;
        values = count > 0 ? value->items : NULL;
    }
    for (uint32_t i = 0; i < count; i++) {
        run->slots[source->slot] = values[i];
        if (!combine(binding->pipeline, source->next)) {
            return false;
        }
    }
    return run->rc == RC_OK;
}

static bool bind_path(struct sink *sink, const struct json *item)
{
    (void)item; /* The path finds it in the run. */
    const struct binding *binding = CONTAINER_OF(sink, struct binding, sink);
    struct json value = evaluate(binding->pipeline->run, binding->source->expr);
    return bind_value(sink, &value);
}

/* Goes through every combination of this source's values with those of the sources after it. */
static bool combine(struct pipeline *pipeline, const struct source *source)
{
    if (!source) {
        return take_combination(pipeline);
    }
    struct run *run = pipeline->run;
    struct binding binding = {{bind_path}, pipeline, source};
    if (source->expr->select) {
        binding.sink.take = bind_value;
        return select_rows(run, source->expr->select, &binding.sink);
    }
    if (source->reads_container) {
        return run->reader->read(run->reader, &binding.sink);
    }
    return bind_path(&binding.sink, NULL);
}

static bool release_group(struct pipeline *pipeline, const void *data)
{
    struct run *run = pipeline->run;
    const struct select *select = pipeline->select;
    const struct group *group = data;
    for (uint32_t i = 0; i < key_count(select); i++) {
        run->slots[select->first_key_slot + i] = group->keys[i];
    }
    const struct accumulator *accumulator = group->accumulators;
    for (const struct expr *call = select->aggregates; call; call = call->next_aggregate) {
        run->slots[call->slot] = aggregate_result(run, call->function->variant, accumulator++);
    }
    return project(pipeline);
}

static bool release_row(struct pipeline *pipeline, const void *row)
{
    return pipeline->sink->take(pipeline->sink, row);
}

typedef bool (*releaser)(struct pipeline *pipeline, const void *data);

static bool release_as_added(struct pipeline *pipeline, const struct value_set *set,
                             releaser release)
{
    for (const struct set_entry *entry = set_first(set); entry; entry = set_next(entry)) {
        if (!release(pipeline, entry->data)) {
            return false;
        }
        if (pipeline->select->reads_items) {
            scratch_reset(&pipeline->run->for_item);
        }
    }
    return true;
}

static bool release_by_rank(struct pipeline *pipeline, const struct value_set *set,
                            releaser release)
{
    struct run *run = pipeline->run;
    const struct ranked_entry *ranked = set_rank(run, pipeline->kept, set);
    for (size_t i = 0; i < map_count(&set->entries) && run_step(run, 1); i++) {
        struct slice rank = slice_of(ranked[i].rank, RANK_SIZE);
        if (run->reader->start_gathered_row(run->reader, pipeline->select, rank) &&
            !release(pipeline, ranked[i].entry->data)) {
            return false;
        }
        scratch_reset(&run->for_item);
    }
    return run->rc == RC_OK;
}

static bool release_groups(struct pipeline *pipeline)
{
    const struct select *select = pipeline->select;
    if (pipeline->only_group) {
        return release_group(pipeline, pipeline->only_group);
    }
    if (select->reads_items && !select->distinct) {
        return release_by_rank(pipeline, &pipeline->groups, release_group);
    }
    return release_as_added(pipeline, &pipeline->groups, release_group);
}

bool select_rows(struct run *run, const struct select *select, struct sink *sink)
{
    struct pipeline pipeline = {.run = run, .select = select, .sink = sink};
    pipeline.kept = select->reads_items ? &run->gathered : run->scratch;
    if (select->aggregates && !select->group_keys) {
        pipeline.only_group = new_group(&pipeline, NULL);
    }
    bool wants_more = combine(&pipeline, select->sources);
    if (wants_more && select_is_grouped(select)) {
        wants_more = release_groups(&pipeline);
    }
    if (wants_more && select->reads_items && select->distinct) {
        wants_more = release_by_rank(&pipeline, &pipeline.distinct_rows, release_row);
    }
    set_clear(&pipeline.groups);
    set_clear(&pipeline.distinct_rows);
    return wants_more && run->rc == RC_OK;
}
