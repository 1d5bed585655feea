/* search.c: sets a search up: which part of the container it is about, and where it starts. */
#include "documents/index/sort_key.h"
#include "documents/search/plan.h"

/* What the request and the condition say of the partition key, level by level. */
struct known_key {
    struct json values[PARTITION_MAX_PATHS];
    size_t levels;
    size_t from_condition; /* How many of the condition's parts say no more than this. */
};

static bool can_be_key(const struct json *value)
{
    return value && value->text.len <= PARTITION_MAX_VALUE_SIZE;
}

static bool same_value(const struct json *a, const struct json *b)
{
    struct buffer keys[2] = {0};
    sort_key_put(&keys[0], a, SIZE_MAX);
    sort_key_put(&keys[1], b, SIZE_MAX);
    bool same = slice_equal(buffer_slice(&keys[0]), buffer_slice(&keys[1]));
    buffer_free(&keys[0]);
    buffer_free(&keys[1]);
    return same;
}

static struct known_key find_key(const struct search_request *request)
{
    const struct partition_scheme *scheme = &request->container->settings.partitioning;
    struct conjuncts conjuncts = conjuncts_of(&query_needs(request->query)->condition);
    struct known_key key = {0};
    for (; key.levels < scheme->path_count; key.levels++) {
        const struct json *fixed = conjuncts_fix(conjuncts, scheme->paths[key.levels]);
        const struct json *value =
            key.levels < request->scope.key_levels ? &request->scope.key[key.levels] : fixed;
        if (!can_be_key(value)) {
            break;
        }
        key.values[key.levels] = *value;
        key.from_condition += fixed && same_value(fixed, value) ? 1 : 0;
    }
    return key;
}

static enum rc narrow_to_key(const struct search_request *request, const struct known_key *key,
                             struct arena *arena, struct key_span *out, struct err *err)
{
    const struct partition_scheme *scheme = &request->container->settings.partitioning;
    *out = request->scope.places;
    if (key->levels == 0) {
        return RC_OK;
    }
    struct partition partition;
    TRY(partition_from_values(scheme, key->values, key->levels, &partition, err));
    places_narrow(out, key_span_of(arena, partition_slice(&partition)));

    static const struct slice id_step = SLICE_INIT("id");
    const struct json *id = conjuncts_fix(conjuncts_of(&query_needs(request->query)->condition),
                                          (struct query_path){&id_step, 1});
    if (key->levels == scheme->path_count && id && id->type == JSON_STRING &&
        id->text.len <= ITEM_MAX_ID_SIZE) {
        struct slice place = key_join(arena, partition_slice(&partition), id->text);
        places_narrow(out, (struct key_span){place, key_join(arena, place, SLICE("\0"))});
    }
    return RC_OK;
}

enum rc search_places(const struct search_request *request, struct arena *arena,
                      struct key_span *out, struct err *err)
{
    struct known_key key = find_key(request);
    return narrow_to_key(request, &key, arena, out, err);
}

/* A large partition is best read through the index of its key, as if the query had named it. */
static void add_key_conditions(struct search *search, const struct search_request *request)
{
    const struct partition_scheme *scheme = &request->container->settings.partitioning;
    struct conjuncts own = conjuncts_of(&search->needs->condition);
    struct condition *parts =
        arena_alloc(&search->arena, (own.count + request->scope.key_levels) * sizeof *parts);
    size_t count = 0;
    for (; count < own.count; count++) {
        parts[count] = own.parts[count];
    }
    for (size_t level = 0; level < request->scope.key_levels; level++) {
        const struct json *value = &request->scope.key[level];
        if (value->type != JSON_UNDEFINED && value->type < JSON_ARRAY &&
            !conjuncts_fix(own, scheme->paths[level])) {
            parts[count++] = (struct condition){CONDITION_EQUAL, .path = scheme->paths[level],
                                                .low = {*value, true}};
        }
    }
    search->own_conjuncts = own.count;
    search->conjuncts = (struct conjuncts){parts, count};
}

static enum rc set_resume_position(struct search *search, const struct resume_point *resume,
                                   struct err *err)
{
    const struct query_needs *needs = search->needs;
    if (!resume->values) {
        return RC_OK;
    }
    if (resume->count != needs->order_count) {
        return err_set(err, RC_INVALID, "the resumeFilter needs one value for each ORDER BY path");
    }
    struct buffer *position = &search->position;
    for (size_t i = 0; i < resume->count; i++) {
        sort_key_put_part(position, &resume->values[i],
                          needs->order[i].descending != search->descending, SIZE_MAX);
    }
    /* No item has the number 0 or the greatest one. */
    uint64_t number = resume->exclusive == search->descending ? 0 : UINT64_MAX;
    if (resume->has_number) {
        uint64_t step = resume->exclusive ? 1 : 0;
        number = search->descending ? resume->number - step : resume->number + step;
    }
    put_fixed(position, number, TERM_NUMBER_SIZE);
    search->resume_position = arena_copy(&search->arena, buffer_slice(position));
    return RC_OK;
}

static bool needs_system_properties(const struct query_needs *needs)
{
    bool needed = needs->returns_items || needs->parses_whole_items;
    for (size_t i = 0; i < needs->members.count; i++) {
        needed |= item_is_system_property(needs->members.names[i]);
    }
    return needed;
}

static enum rc prepare(struct search *search, const struct search_request *request,
                       struct key_span *places, struct err *err)
{
    const struct query_needs *needs = search->needs;
    TRY(index_policy_check_order(&request->container->settings.indexing, needs->order,
                                 needs->order_count, err));
    search->descending = needs->order_count > 0 && needs->order[needs->order_count - 1].descending;
    search->adds_system_properties = needs_system_properties(needs);
    struct known_key key = find_key(request);
    TRY(narrow_to_key(request, &key, &search->arena, places, err));
    add_key_conditions(search, request);
    search->in_partition = key.levels > 0;
    search->places_satisfy = key.from_condition == search->own_conjuncts;
    return set_resume_position(search, &request->resume, err);
}

enum rc documents_search(struct documents *documents, const struct search_request *request,
                         struct query_page *page, struct search_report *report, struct err *err)
{
    struct search search = {.needs = query_needs(request->query), .page = page, .report = report};
    struct key_span places;
    *report = (struct search_report){0};
    enum rc rc = prepare(&search, request, &places, err);
    if (rc == RC_OK && search.needs->reads_items) {
        rc = reading_open(&search.reading, documents, request->container, places, err);
    }
    if (rc == RC_OK) {
        search.reading.must_stop = page->must_stop;
        search.reading.clock = page->clock;
        page->now_ms = documents_host(documents)->wall_ms();
        struct query_source source = {search_visit, search_count, &search};
        rc = query_run_page(request->query, &source, page, err);
    }
    report->range_count = search.reading.range_count;
    if (report->range_count > 0) {
        report->range = search.reading.ranges[0].range;
        report->position = search.reading.ranges[0].view.position;
    }
    report->costs = search.reading.costs;
    report->descending = search.descending;
    rc = reading_close(&search.reading, rc, err);
    buffer_free(&search.whole_text);
    buffer_free(&search.position);
    arena_free(&search.arena);
    return rc;
}

enum rc documents_find_id(struct documents *documents, const struct resource *container,
                          const struct partition *partition, uint64_t number, struct arena *arena,
                          struct slice *id, struct err *err)
{
    char bytes[TERM_NUMBER_SIZE];
    binary_store(bytes, number, sizeof bytes);
    struct term_span span = {
        terms_starting_with(INDEX_OF_ITEMS, slice_of(bytes, sizeof bytes), arena)};
    struct posting_list found = {0};
    struct reading reading;
    enum rc rc = reading_open(&reading, documents, container,
                              key_span_of(arena, partition_slice(partition)), err);
    if (rc == RC_OK) {
        rc = postings_collect(&reading, &(struct access){&span, 1}, 1, arena, &found, err);
    }
    TRY(reading_close(&reading, rc, err));
    if (found.count == 0) {
        return err_set(err, RC_NOT_FOUND, "no item has this resource id and partition key");
    }
    *id = slice_after(found.postings[0].place, partition->len);
    return RC_OK;
}
