#include "checkpoints/survey.h"

#include "broker/administration.h"
#include "broker/pairing.h"

void survey_init(struct survey *survey, const struct lag_query *query)
{
    *survey = (struct survey){.query = query};
    inbox_init(&survey->inbox);
}

void survey_free(struct survey *survey)
{
    inbox_destroy(&survey->inbox);
    map_clear(&survey->groups);
    arena_free(&survey->arena);
}

static void note_answer(struct shard_op *op)
{
    CONTAINER_OF(op->reply_to, struct survey, inbox.executor)->unanswered--;
}

void survey_expect(struct survey *survey, struct shard_op *op)
{
    op->reply_to = &survey->inbox.executor;
    op->done = note_answer;
    survey->unanswered++;
}

void survey_wait(struct survey *survey)
{
    while (survey->unanswered > 0) {
        inbox_run(&survey->inbox);
    }
}

enum rc survey_check(const struct shard_op *op, struct err *err)
{
    if (op->err.code == RC_OK || op->err.code == RC_NOT_FOUND) {
        return RC_OK;
    }
    *err = op->err;
    return err->code;
}

/* Groups */

/* A hub's groups are listed together, so it is the last one or a new one. */
static struct surveyed_hub *enter_hub(struct survey *survey, const struct namespace *space,
                                      struct slice name)
{
    struct surveyed_hub *hub = survey->hubs.last ? hub_at(survey->hubs.last) : NULL;
    if (!hub || hub->space != space || !slice_equal(hub->open.name.name, name)) {
        hub = ARENA_NEW(&survey->arena, struct surveyed_hub);
        hub->space = space;
        hub->open.name.name = arena_copy(&survey->arena, name);
        hub->open.purpose = FOR_MANAGING;
        list_append(&survey->hubs, &hub->node);
    }
    return hub;
}

static struct surveyed_group *find_group(const struct survey *survey, struct slice path)
{
    struct map_node *node = map_find(&survey->groups, path);
    return node ? CONTAINER_OF(node, struct surveyed_group, by_path) : NULL;
}

static void add_group(struct survey *survey, const struct namespace *space, struct entity_name name)
{
    struct surveyed_group *group = ARENA_NEW(&survey->arena, struct surveyed_group);
    group->hub = enter_hub(survey, space, name.name);
    group->name = arena_copy(&survey->arena, name.subscription);
    list_append(&group->hub->groups, &group->node);

    struct buffer path = {0};
    buffer_lowercase(&path, name.name);
    buffer_byte(&path, '/');
    buffer_lowercase(&path, name.subscription);
    struct surveyed_group *first = find_group(survey, buffer_slice(&path));
    if (first) {
        group->namesake = first->namesake;
        first->namesake = group;
    } else {
        map_add(&survey->groups, &group->by_path, arena_copy(&survey->arena, buffer_slice(&path)));
    }
    buffer_free(&path);
}

static bool passes(struct slice name, struct slice filter)
{
    return !filter.ptr || slice_equal_nocase(name, filter);
}

static enum rc list_groups(struct survey *survey, const struct namespace *space, struct err *err)
{
    struct list_op list = {.kind = ENTITY_CONSUMER_GROUP, .page.capacity = SIZE_MAX};
    survey_expect(survey, &list.op);
    broker_list(space->broker, &list);
    survey_wait(survey);
    for (size_t i = 0; list.op.err.code == RC_OK && i < list.page.count; i++) {
        struct entity_name name = list.entities[i].name;
        if (passes(name.name, survey->query->hub) &&
            passes(name.subscription, survey->query->group)) {
            add_group(survey, space, name);
        }
    }
    arena_free(&list.arena);
    return survey_check(&list.op, err);
}

static enum rc learn_facts_of_hubs(struct survey *survey, struct err *err)
{
    LIST_EACH (node, &survey->hubs) {
        struct surveyed_hub *hub = hub_at(node);
        survey_expect(survey, &hub->open.op);
        broker_open_entity(hub->space->broker, &hub->open);
    }
    survey_wait(survey);
    LIST_EACH (node, &survey->hubs) {
        struct open_op *open = &hub_at(node)->open;
        TRY(survey_check(&open->op, err));
        if (open->op.err.code != RC_OK || open->kind != ENTITY_HUB) {
            open->hub.partition_count = 0; /* It has just been deleted. */
        }
    }
    return RC_OK;
}

enum rc survey_find_groups(struct survey *survey, struct err *err)
{
    const struct namespaces *namespaces = survey->query->namespaces;
    for (size_t i = 0; i < namespaces->count; i++) {
        const struct namespace *space = &namespaces->items[i];
        TRY(broker_serves(space->broker) ? list_groups(survey, space, err) : RC_OK);
    }
    return learn_facts_of_hubs(survey, err);
}

/* Marks */

/* NULL if the hub has no such partition. */
static struct partition_marks *marks_of(struct survey *survey, struct surveyed_group *group,
                                        uint64_t partition)
{
    uint32_t partition_count = group->hub->open.hub.partition_count;
    if (partition >= partition_count) {
        return NULL;
    }
    if (!group->marks) {
        group->marks = arena_zeroed(&survey->arena, partition_count * sizeof *group->marks);
    }
    return &group->marks[partition];
}

/* Of several containers or spellings of a host, the one that was written last is the one in use. */
static void keep_if_newer(struct survey *survey, struct partition_marks *marks,
                          const struct mark *mark)
{
    struct mark *kept = mark->is_ownership ? &marks->ownership : &marks->checkpoint;
    if (mark->version > kept->version) {
        *kept = *mark;
        kept->path = SLICE_NONE;
        kept->record = SLICE_NONE;
        kept->authority = SLICE_NONE;
        kept->hub_and_group = SLICE_NONE;
        kept->owner = mark->owner.len > 0 ? arena_copy(&survey->arena, mark->owner) : SLICE_NONE;
    }
}

static void assign_mark(void *context, const struct mark *mark)
{
    struct survey *survey = context;
    struct surveyed_group *first = find_group(survey, mark->hub_and_group);
    const struct namespaces *namespaces = survey->query->namespaces;

    enum likelihood best = UNLIKELY;
    size_t counts[LIKELY + 1] = {0};
    for (const struct surveyed_group *group = first; group; group = group->namesake) {
        enum likelihood likelihood = mark_likelihood(mark, namespaces, group->hub->space);
        counts[likelihood]++;
        best = likelihood > best ? likelihood : best;
    }
    for (struct surveyed_group *group = first; group; group = group->namesake) {
        bool is_candidate = mark_likelihood(mark, namespaces, group->hub->space) == best;
        struct partition_marks *marks =
            is_candidate ? marks_of(survey, group, mark->partition) : NULL;
        if (marks && counts[best] == 1) {
            keep_if_newer(survey, marks, mark);
        } else if (marks) {
            /* A guess could hide a backlog. */
            marks->has_shared_checkpoint |= !mark->is_ownership;
        }
    }
}

enum rc survey_find_marks(struct survey *survey, struct err *err)
{
    return marks_visit(survey->query->checkpoints, assign_mark, survey, err);
}
