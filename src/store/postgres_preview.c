#include "store/postgres_preview.h"

enum {
    MAX_SPANS = 1024,
    ROWS_FETCHED = 16, /* A span that has this many may have more. */
};

static const char FETCH[] =
    "SELECT place, key, value"
    "  FROM unnest($1::bytea[], $2::bytea[]) WITH ORDINALITY AS spans (first, ending, place),"
    "    LATERAL (SELECT key, value FROM holdfast.index"
    "      WHERE key >= first AND key < ending ORDER BY key LIMIT $3) AS found"
    "  ORDER BY place, key";

struct previewed_span {
    struct map_node node;
    struct slice end;
    bool is_fetched;
    size_t row_count;
    struct slice keys[ROWS_FETCHED];
    struct slice values[ROWS_FETCHED];
};

static enum rc fill(struct pg_preview *preview, struct pg_link *link, struct buffer bounds[2],
                    struct previewed_span **added, size_t count, struct err *err)
{
    struct pg_bigint room;
    struct slice parameters[] = {buffer_slice(&bounds[0]), buffer_slice(&bounds[1]),
                                 pg_bigint(&room, ROWS_FETCHED)};
    PGresult *result = NULL;
    TRY(pg_run(link, FETCH, parameters, COUNT_OF(parameters), &result, err));
    for (int row = 0; row < PQntuples(result); row++) {
        struct previewed_span *span = added[pg_bigint_field(result, row, 0) - 1];
        span->keys[span->row_count] = arena_copy(&preview->arena, pg_field(result, row, 1));
        span->values[span->row_count++] = arena_copy(&preview->arena, pg_field(result, row, 2));
    }
    PQclear(result);
    for (size_t i = 0; i < count; i++) {
        added[i]->is_fetched = true;
    }
    return RC_OK;
}

enum rc pg_preview_fetch(struct pg_preview *preview, struct pg_link *link,
                         const struct key_span *spans, size_t count, struct err *err)
{
    struct previewed_span **added = mem_zeroed(count, sizeof(struct previewed_span *));
    size_t added_count = 0;
    struct buffer bounds[2] = {0};
    pg_array_start(&bounds[0]);
    pg_array_start(&bounds[1]);
    for (size_t i = 0; i < count && map_count(&preview->spans) < MAX_SPANS; i++) {
        if (!map_find(&preview->spans, spans[i].first)) {
            struct previewed_span *span = ARENA_NEW(&preview->arena, struct previewed_span);
            span->end = arena_copy(&preview->arena, spans[i].end);
            map_add(&preview->spans, &span->node, arena_copy(&preview->arena, spans[i].first));
            added[added_count++] = span;
            pg_array_add(&bounds[0], spans[i].first);
            pg_array_add(&bounds[1], spans[i].end);
        }
    }
    enum rc rc = added_count > 0 ? fill(preview, link, bounds, added, added_count, err) : RC_OK;
    buffer_free(&bounds[0]);
    buffer_free(&bounds[1]);
    free(added);
    return rc;
}

bool pg_preview_scan(const struct pg_preview *preview, const struct store_scan *scan)
{
    struct map_node *node = map_find(&preview->spans, scan->span.first);
    if (!node || scan->family != FAMILY_INDEX) {
        return false;
    }
    const struct previewed_span *span = CONTAINER_OF(node, struct previewed_span, node);
    if (!span->is_fetched || span->row_count == ROWS_FETCHED ||
        !slice_equal(span->end, scan->span.end)) {
        return false;
    }
    bool wanted = true;
    for (size_t i = 0; i < span->row_count && wanted; i++) {
        size_t row = scan->descending ? span->row_count - 1 - i : i;
        wanted = scan->visit(scan->context, span->keys[row], span->values[row]);
    }
    return true;
}

void pg_preview_free(struct pg_preview *preview)
{
    map_clear(&preview->spans);
    arena_free(&preview->arena);
}
