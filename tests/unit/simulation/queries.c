#include "documents/replica/conflicts.h"
#include "documents/search/search.h"
#include "simulation/clients.h"
#include "support/check.h"

static int write_with_etag(const struct key *key, struct slice etag)
{
    for (int i = 0; i < key->write_count; i++) {
        if (etag_matches(etag, key->writes[i].name,
                         range_number(key->container->number, key->range))) {
            return i;
        }
    }
    violation("c%zu/%s has an ETag that no write was given", key->container->index, key->id);
}

struct json parse_rows(struct buffer *rows, struct arena *arena)
{
    struct json parsed;
    buffer_byte(rows, ']');
    assert_ok(json_parse(buffer_slice(rows), arena, &parsed, &test_err));
    return parsed;
}

size_t key_of_row(const struct json *row)
{
    return (size_t)(json_get_string(row, "id").ptr[0] - 'a');
}

int identify_row(const struct key *key, const struct json *row)
{
    int write = write_with_etag(key, json_get_string(row, "_etag"));
    require(json_get(row, SLICE("serial"))->number == key->writes[write].serial,
            "write %d of c%zu/%s has another's body", write, key->container->index, key->id);
    return write;
}

static struct contents contents_of_rows(const struct container *container, struct buffer *rows)
{
    struct contents contents;
    struct arena arena = {0};
    struct json parsed = parse_rows(rows, &arena);
    for (size_t i = 0; i < KEYS_PER_CONTAINER; i++) {
        contents.shown[i] = ABSENT;
    }
    for (const struct json *row = parsed.items; row < parsed.items + parsed.count; row++) {
        const struct key *key = &container->keys[key_of_row(row)];
        require(contents.shown[key_of_row(row)] == ABSENT, "c%zu/%s comes twice in one page",
                container->index, key->id);
        contents.shown[key_of_row(row)] = identify_row(key, row);
    }
    arena_free(&arena);
    return contents;
}

bool never(void *context UNUSED)
{
    return false;
}

/* Takes one page, which has all the rows. */
static bool run_query(const struct region *region, const struct resource *resource, const char *sql,
                      struct buffer *rows)
{
    struct arena arena = {0};
    struct search_request request = {.container = resource};
    struct query_page page = {.max_rows = 2 * (size_t)KEYS_PER_CONTAINER,
                              .max_bytes = 4 * MIB,
                              .should_pause = never,
                              .must_stop = never,
                              .rows = rows};
    struct search_report report;
    struct err err;
    assert_ok(query_compile(slice_from(sql), &(struct json){0}, &arena, &request.query, &test_err));
    buffer_set(rows, SLICE("["));
    enum rc rc = documents_search(region->documents, &request, &page, &report, &err);
    require(rc == RC_OK || rc == RC_UNAVAILABLE || rc == RC_NOT_FOUND, "%s: %s", sql, err.text);
    buffer_free(&report.path_indexes);
    buffer_free(&report.composite_indexes);
    buffer_free(&page.next);
    arena_free(&arena);
    return rc == RC_OK;
}

static const struct write *write_shown(const struct container *container,
                                       const struct contents *contents, size_t key)
{
    return contents->shown[key] == ABSENT ? NULL
                                          : &container->keys[key].writes[contents->shown[key]];
}

static void check_unique_keys(const struct region *region, const struct container *container,
                              const struct contents *contents)
{
    for (size_t i = 0; container->has_unique_key && i < KEYS_PER_CONTAINER; i++) {
        for (size_t j = 0; j < i; j++) {
            const struct write *a = write_shown(container, contents, i);
            const struct write *b = write_shown(container, contents, j);
            require(!a || !b || a->unique_value != b->unique_value ||
                        container->keys[i].partition[0] != container->keys[j].partition[0],
                    "r%u shows c%zu/%s and %s with the same unique value", region->index,
                    container->index, container->keys[i].id, container->keys[j].id);
        }
    }
}

static void check_pair(const struct region *region, const struct container *container,
                       const struct contents *contents)
{
    const struct write *a = write_shown(container, contents, SHARED_KEYS);
    const struct write *b = write_shown(container, contents, SHARED_KEYS + 1);
    /* The rest of it may have died with the sender of a copy. And a writer that was restored may
     * conflict with its own lost batch, which is then collected item by item. */
    const struct key *pair = &container->keys[SHARED_KEYS];
    bool is_excused =
        (pair[0].orphaned | pair[1].orphaned) != 0 ||
        ((pair[0].pardoned & pair[0].collected) | (pair[1].pardoned & pair[1].collected)) != 0;
    require(is_excused || (a && b ? a->serial == b->serial : a == b),
            "r%u shows part of a batch in c%zu", region->index, container->index);
}

struct indexed_query {
    const char *sql;
    int lowest_rank;
    int highest_rank;
    bool counts;
};

static void check_indexed_query(const struct region *region, const struct container *container,
                                const struct resource *resource, const struct contents *scanned,
                                const struct indexed_query *query)
{
    struct contents expected = *scanned;
    size_t count = 0;
    for (size_t i = 0; i < KEYS_PER_CONTAINER; i++) {
        const struct write *write = write_shown(container, scanned, i);
        if (write && write->rank >= query->lowest_rank && write->rank <= query->highest_rank) {
            count++;
        } else {
            expected.shown[i] = ABSENT;
        }
    }
    struct buffer rows = {0};
    uint64_t commits = region->faults.commits;
    if (run_query(region, resource, query->sql, &rows) && commits == region->faults.commits) {
        uint64_t counted = 0;
        struct contents found = query->counts ? expected : contents_of_rows(container, &rows);
        bool agrees = query->counts ? slice_to_u64(slice_after(buffer_slice(&rows), 1), &counted) &&
                                          counted == count
                                    : memcmp(&found, &expected, sizeof found) == 0;
        require(agrees, "r%u: '%s' on c%zu differs from a scan: %.*s", region->index, query->sql,
                container->index, SLICE_ARG(buffer_slice(&rows)));
        tallies[TALLY_QUERIES]++;
    }
    buffer_free(&rows);
}

static void check_indexes(const struct region *region, const struct container *container,
                          const struct resource *resource, const struct contents *scanned)
{
#define ROWS "SELECT c.id, c.serial, c._etag FROM c "
    static const struct indexed_query queries[] = {
        {ROWS "WHERE c.rank = 0", 0, 0},
        {ROWS "WHERE c.rank >= 2", 2, INT_MAX},
        {ROWS "ORDER BY c.rank DESC", 0, INT_MAX},
        {"SELECT VALUE COUNT(1) FROM c WHERE c.rank >= 1", 1, INT_MAX, true},
    };
    uint64_t commits = region->faults.commits;
    for (size_t i = 0; i < COUNT_OF(queries) && commits == region->faults.commits; i++) {
        if (world.is_healed || one_in(COUNT_OF(queries))) {
            check_indexed_query(region, container, resource, scanned, &queries[i]);
        }
    }
}

static bool may_query(struct session *session, const struct container *container,
                      const struct resource *resource)
{
    for (size_t i = 0; session && i < container->range_count; i++) {
        if (!session_may_read(session, container, resource, &resource->ranges->ranges[i])) {
            return false;
        }
    }
    return true;
}

static bool scan(struct session *session, const struct region *region,
                 const struct container *container, const struct resource *resource,
                 struct contents *out)
{
    struct buffer rows = {0};
    bool is_answered =
        may_query(session, container, resource) && run_query(region, resource, ROWS, &rows);
    if (is_answered) {
        *out = contents_of_rows(container, &rows);
    }
    buffer_free(&rows);
    return is_answered;
}

bool client_query(struct session *session, const struct region *region,
                  const struct container *container, struct contents *out)
{
    struct resource *resource = container_in(region, container);
    if (session) {
        session->is_busy = true;
    }
    bool is_answered = resource && scan(session, region, container, resource, out);
    for (size_t i = 0; is_answered && i < KEYS_PER_CONTAINER; i++) {
        const struct key *key = &container->keys[i];
        check_shown(session, region, key, region->has.of[key->index], out->shown[i]);
    }
    for (size_t i = 0; is_answered && session && i < container->range_count; i++) {
        session_take_marks(session, container, &resource->ranges->ranges[i]);
    }
    if (session) {
        session->is_busy = false;
    }
    if (is_answered) {
        check_unique_keys(region, container, out);
        check_pair(region, container, out);
        check_indexes(region, container, resource, out);
    }
    resource_release(resource);
    return is_answered;
}

static bool take_first(void *first, const struct conflict *conflict)
{
    *(struct conflict *)first = *conflict;
    return false;
}

void client_dismiss_conflict(const struct region *region, struct container *container)
{
    struct resource *resource = container_in(region, container);
    struct key *any = &container->keys[any_below(SHARED_KEYS)];
    struct conflict found = {0};
    struct err err;
    if (resource) {
        /* A range's ordinal is the lowest number that a conflict in it can have. */
        conflicts_list_all(resource, any->range, take_first, &found, &err);
    }
    for (size_t i = 0; found.range && i < KEYS_PER_CONTAINER; i++) {
        struct key *key = &container->keys[i];
        bool is_in_range = key->range == found.range->ordinal;
        key->dismissed |= is_in_range ? only(model_find(key, found.loser.name)) : 0;
    }
    if (found.range && conflict_dismiss(resource, found.number, &err) == RC_OK) {
        trace("r%u dismisses a conflict of c%zu", region->index, container->index);
        tallies[TALLY_DISMISSALS]++;
    }
    resource_release(resource);
}
