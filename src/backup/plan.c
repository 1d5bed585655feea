#include "backup/plan.h"

static const size_t NO_PLACE = SIZE_MAX;

/* What the backups have of one shard or range. */
struct source {
    struct map_node node;
    struct range_id id;
    size_t whole_at;  /* The copy to start from; NO_PLACE for a range that starts empty. */
    size_t writes_at; /* The last backup that has its writes. */
    bool has_gap;
    bool is_dropped;
    bool is_wanted;
};

static struct source *source_at(struct map_node *node)
{
    return node ? CONTAINER_OF(node, struct source, node) : NULL;
}

static struct source *find_source(const struct restore_plan *plan, struct range_id id)
{
    return source_at(map_find(&plan->sources, KEY_OF(id)));
}

static struct source *enter_source(struct restore_plan *plan, struct range_id id)
{
    struct source *source = find_source(plan, id);
    if (!source) {
        source = ARENA_NEW(&plan->arena, struct source);
        *source = (struct source){.id = id, .whole_at = NO_PLACE, .writes_at = NO_PLACE};
        map_add(&plan->sources, &source->node, KEY_OF(source->id));
    }
    return source;
}

/* A range's writes come before its copy, in a backup that has both. */
static void note_part(struct restore_plan *plan, size_t place, const struct backup_part *part)
{
    struct source *source = enter_source(plan, part->id);
    /* A range's copy is good from its last write on. One with none may have been rolled back. */
    bool is_in_time = plan->writes_until_ms == NEVER || place < plan->last ||
                      (part->end.position > 0 && part->end.committed_ms <= plan->writes_until_ms);
    if (part->kind == RANGE_WRITES) {
        source->writes_at = place;
        source->is_dropped = part->end.position == NEVER;
    } else if (part->kind == WHOLE_SHARD) {
        source->whole_at = place;
        source->is_wanted = !plan->container && part->id.shard != SHARD_CATALOG;
    } else if (part->kind == WHOLE_RANGE && is_in_time) {
        source->whole_at = place;
        source->has_gap = false;
    } else if (part->kind == WHOLE_RANGE && source->writes_at != place) {
        source->has_gap = true;
    }
}

static enum rc refuse_moment(uint64_t at_ms, const char *why, uint64_t bound_ms, struct err *err)
{
    struct buffer text = {0};
    buffer_text(&text, "the backups do not cover ");
    clock_write_iso_date(&text, at_ms);
    buffer_printf(&text, ": %s ", why);
    clock_write_iso_date(&text, bound_ms);
    err_set(err, RC_NOT_FOUND, "%.*s", SLICE_ARG(buffer_slice(&text)));
    buffer_free(&text);
    return RC_NOT_FOUND;
}

static enum rc refuse_gap(const struct restore_plan *plan, const char *subject, struct err *err)
{
    const struct series_file *last = &plan->series->files[plan->last];
    refuse_moment(plan->moment_ms, "changes are missing after the backup of", last[-1].taken_ms,
                  err);
    return err_wrap(err, "%s", subject);
}

static enum rc choose_files(struct restore_plan *plan, uint64_t at_ms, struct err *err)
{
    const struct series *series = plan->series;
    const struct series_file *files = series->files;
    plan->last = series->count - 1;
    if (at_ms == NEVER) {
        TRY(series_check_end(series, err));
        plan->moment_ms = files[plan->last].taken_ms;
        return series_find_full(series, plan->last, &plan->first, err);
    }
    if (at_ms < files[0].taken_ms) {
        TRY(series_check_start(series, err));
        return refuse_moment(at_ms, "they begin at", files[0].taken_ms, err);
    }
    if (at_ms > files[plan->last].taken_ms) {
        TRY(series_check_end(series, err));
        return refuse_moment(at_ms, "take another, as they end at", files[plan->last].taken_ms,
                             err);
    }
    while (plan->last > 0 && files[plan->last - 1].taken_ms >= at_ms) {
        plan->last--;
    }
    plan->moment_ms = at_ms;
    if (files[plan->last].taken_ms == at_ms) {
        return series_find_full(series, plan->last, &plan->first, err);
    }
    plan->writes_until_ms = at_ms;
    return series_find_full(series, plan->last - 1, &plan->first, err);
}

static enum rc read_catalog(void *context, size_t place, struct backup_reader *reader,
                            struct err *err)
{
    struct restore_plan *plan = context;
    struct history_steps steps = {plan->writes_until_ms};
    if (place < plan->last) {
        return history_read(&plan->catalog, reader, err);
    }
    if (plan->writes_until_ms == NEVER) {
        TRY(history_read(&plan->catalog, reader, err));
        return history_catch_up(&plan->catalog, err);
    }
    TRY(history_catch_up(&plan->catalog, err));
    TRY(history_follow(&plan->catalog, reader, &steps, err));
    return steps.has_gap || reader->summary.parent_id == 0 ? refuse_gap(plan, "the catalog", err)
                                                           : RC_OK;
}

/* Goes through all the backups, for the last time that the container was there. */
struct deletion_search {
    struct restore_plan *plan;
    struct restore_wish wish;
    size_t place;
    bool is_there;
};

static void look_for_container(void *context, uint64_t now_ms)
{
    struct deletion_search *search = context;
    struct restore_plan *plan = search->plan;
    struct resource *found =
        history_find_container(&plan->catalog, search->wish.database, search->wish.container);
    if (found) {
        resource_release(plan->container);
        plan->container = resource_share(found);
    } else if (search->is_there) {
        plan->last = search->place;
        plan->moment_ms = now_ms;
    }
    search->is_there = found != NULL;
}

static enum rc search_backup(void *context, size_t place, struct backup_reader *reader,
                             struct err *err)
{
    struct deletion_search *search = context;
    struct history *catalog = &search->plan->catalog;
    struct history_steps steps = {NEVER, look_for_container, search, .has_gap = true};
    search->place = place;
    TRY(reader->summary.parent_id == 0 || place == 0
            ? history_read(catalog, reader, err)
            : history_follow(catalog, reader, &steps, err));
    if (steps.has_gap) {
        TRY(history_catch_up(catalog, err));
        look_for_container(search, reader->summary.taken_ms);
    }
    return RC_OK;
}

static enum rc find_deleted(struct restore_plan *plan, struct restore_wish wish, struct err *err)
{
    struct deletion_search search = {plan, wish};
    TRY(series_walk(plan->series, (struct series_walk){0, plan->last, search_backup, &search},
                    err));
    if (!plan->container) {
        return RC_OK;
    }
    /* The image is now the latest, so it is read again as far as that backup. */
    TRY(series_find_full(plan->series, plan->last - 1, &plan->first, err));
    return series_walk(plan->series,
                       (struct series_walk){plan->first, plan->last, read_catalog, plan}, err);
}

static enum rc choose_container(struct restore_plan *plan, struct restore_wish wish,
                                struct err *err)
{
    struct resource *found = history_find_container(&plan->catalog, wish.database, wish.container);
    if (found) {
        plan->container = resource_share(found);
    } else if (wish.at_ms == NEVER) {
        TRY(find_deleted(plan, wish, err));
    }
    if (!plan->container) {
        return err_set(err, RC_NOT_FOUND, "the backups have no container '%.*s/%.*s'%s",
                       SLICE_ARG(wish.database), SLICE_ARG(wish.container),
                       wish.at_ms == NEVER ? "" : " at that time");
    }
    directory_clear(&plan->catalog.resources);
    directory_put(&plan->catalog.resources, plan->container);
    return RC_OK;
}

static enum rc note_parts(void *context, size_t place, struct backup_reader *reader,
                          struct err *err)
{
    (void)err;
    struct restore_plan *plan = context;
    plan->spread = reader->summary.spread;
    for (size_t i = 0; i < reader->summary.part_count; i++) {
        note_part(plan, place, &reader->summary.parts[i]);
    }
    return RC_OK;
}

/* Of a container that has been deleted, only a last part shows that no write is missing. */
static enum rc want_ranges(struct restore_plan *plan, const struct resource *container,
                           bool is_deleted, struct err *err)
{
    for (size_t i = 0; container->ranges && i < container->ranges->count; i++) {
        struct source *source = enter_source(plan, container->ranges->ranges[i].id);
        if (source->has_gap || (is_deleted && !source->is_dropped)) {
            refuse_gap(plan, container->settings.name.ptr, err);
            return err_wrap(err, "a container");
        }
        source->is_wanted = true;
    }
    return RC_OK;
}

static enum rc want_containers(struct restore_plan *plan, struct err *err)
{
    struct directory lasting = {0};
    struct resource_list all = directory_list(&plan->catalog.resources, ANY_PARENT);
    enum rc rc = archive_read_resources(&plan->catalog.image, &lasting, err);
    for (size_t i = 0; i < all.count && rc == RC_OK; i++) {
        rc = want_ranges(plan, all.members[i], !directory_find(&lasting, all.members[i]->number),
                         err);
    }
    resource_list_free(&all);
    directory_clear(&lasting);
    return rc;
}

enum rc restore_plan_make(struct restore_plan *plan, const struct series *series,
                          struct restore_wish wish, struct err *err)
{
    *plan = (struct restore_plan){series, .writes_until_ms = NEVER};
    TRY(choose_files(plan, wish.at_ms, err));
    TRY(series_walk(series, (struct series_walk){plan->first, plan->last, read_catalog, plan},
                    err));
    if (wish.container.ptr) {
        TRY(choose_container(plan, wish, err));
    }
    TRY(series_walk(series, (struct series_walk){plan->first, plan->last, note_parts, plan}, err));
    return want_containers(plan, err);
}

void restore_plan_free(struct restore_plan *plan)
{
    map_clear(&plan->sources);
    arena_free(&plan->arena);
    resource_release(plan->container);
    history_free(&plan->catalog);
}

bool restore_plan_wants(const struct restore_plan *plan, size_t place, enum part_kind kind,
                        struct range_id id)
{
    const struct source *source = find_source(plan, id);
    if (!source || !source->is_wanted) {
        return false;
    }
    if (part_is_whole(kind)) {
        return place == source->whole_at;
    }
    return source->whole_at == NO_PLACE || place > source->whole_at;
}

struct plan_walk {
    const struct restore_plan *plan;
    struct plan_reading reading;
};

static bool is_read(const struct plan_walk *walk, size_t place, enum part_kind kind,
                    struct range_id id)
{
    return (kind == RANGE_WRITES) == walk->reading.of_writes &&
           restore_plan_wants(walk->plan, place, kind, id);
}

static enum rc read_backup(void *context, size_t place, struct backup_reader *reader,
                           struct err *err)
{
    const struct plan_walk *walk = context;
    bool is_wanted = false;
    for (size_t i = 0; i < reader->summary.part_count && !is_wanted; i++) {
        is_wanted =
            is_read(walk, place, reader->summary.parts[i].kind, reader->summary.parts[i].id);
    }
    if (!is_wanted) {
        return RC_OK;
    }
    for (;;) {
        const struct backup_record *record = NULL;
        TRY(backup_reader_next(reader, &record, err));
        if (!record) {
            return RC_OK;
        }
        if (record->kind == RECORD_PART) {
            is_wanted = is_read(walk, place, record->part_kind, record->id);
        }
        if (is_wanted) {
            TRY(walk->reading.take(walk->reading.context, record, err));
        }
    }
}

enum rc restore_plan_read(const struct restore_plan *plan, struct plan_reading reading,
                          struct err *err)
{
    struct plan_walk walk = {plan, reading};
    return series_walk(
        plan->series,
        (struct series_walk){plan->first, plan->last, read_backup, &walk, reading.meter}, err);
}

uint64_t restore_plan_size(const struct restore_plan *plan, bool of_writes)
{
    return series_size(plan->series, plan->first + (of_writes ? 1 : 0), plan->last);
}

void restore_plan_list_shards(const struct restore_plan *plan, struct buffer *out)
{
    uint32_t catalog = SHARD_CATALOG;
    buffer_append(out, KEY_OF(catalog));
    for (uint32_t i = 0; i < plan->spread; i++) {
        uint32_t shard = SHARD_FIRST_FOR_ITEMS + i;
        buffer_append(out, KEY_OF(shard));
    }
    for (struct map_node *node = map_first(&plan->sources); node; node = map_next(node)) {
        const struct source *source = source_at(node);
        if (source->is_wanted && shard_use_of(source->id.shard) != SHARD_FOR_ITEMS) {
            buffer_append(out, KEY_OF(source->id.shard));
        }
    }
}
