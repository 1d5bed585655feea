#include "store/postgres_preview.h"

#define FETCH(direction)                                                                       \
    "SELECT place, key, value"                                                                 \
    "  FROM unnest($1::bytea[], $2::bytea[]) WITH ORDINALITY AS spans (first, ending, place)," \
    "    LATERAL (SELECT key, value FROM holdfast.index"                                       \
    "      WHERE key >= first AND key < ending ORDER BY key " direction " LIMIT $3) AS found"  \
    "  ORDER BY place, key"

static const char FETCH_FIRST[] = FETCH("ASC");
static const char FETCH_LAST[] = FETCH("DESC");

/* Its rows are in ascending order. If they are as many as can be, the span may have more. */
struct previewed_span {
    struct map_node node;
    struct slice end;
    bool descending;
    bool is_fetched;
    size_t row_count;
    struct slice keys[STORE_PREVIEWED_ROWS];
    struct slice values[STORE_PREVIEWED_ROWS];
};

static enum rc fill(struct pg_preview *preview, struct pg_link *link, struct buffer bounds[2],
                    struct previewed_span **added, size_t count, struct err *err)
{
    struct pg_bigint room;
    struct slice parameters[] = {buffer_slice(&bounds[0]), buffer_slice(&bounds[1]),
                                 pg_bigint(&room, STORE_PREVIEWED_ROWS)};
    const char *statement = added[0]->descending ? FETCH_LAST : FETCH_FIRST;
    PGresult *result = NULL;
    TRY(pg_run(link, statement, parameters, COUNT_OF(parameters), &result, err));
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
                         struct store_preview wanted, struct err *err)
{
    struct previewed_span **added = mem_zeroed(wanted.count, sizeof(struct previewed_span *));
    size_t added_count = 0;
    struct buffer bounds[2] = {0};
    pg_array_start(&bounds[0]);
    pg_array_start(&bounds[1]);
    for (size_t i = 0; i < wanted.count && map_count(&preview->spans) < STORE_PREVIEWED_SPANS;
         i++) {
        struct key_span keys = wanted.spans[i];
        struct map_node *known = map_find(&preview->spans, keys.first);
        if (known &&
            CONTAINER_OF(known, struct previewed_span, node)->descending != wanted.descending) {
            map_remove(&preview->spans, known);
            known = NULL;
        }
        if (!known) {
            struct previewed_span *span = ARENA_NEW(&preview->arena, struct previewed_span);
            span->end = arena_copy(&preview->arena, keys.end);
            span->descending = wanted.descending;
            map_add(&preview->spans, &span->node, arena_copy(&preview->arena, keys.first));
            added[added_count++] = span;
            pg_array_add(&bounds[0], keys.first);
            pg_array_add(&bounds[1], keys.end);
        }
    }
    enum rc rc = added_count > 0 ? fill(preview, link, bounds, added, added_count, err) : RC_OK;
    buffer_free(&bounds[0]);
    buffer_free(&bounds[1]);
    free(added);
    return rc;
}

void pg_preview_scan(const struct pg_preview *preview, struct pg_page *page)
{
    const struct store_scan *scan = page->request;
    struct map_node *node = map_find(&preview->spans, scan->span.first);
    if (!node || scan->family != FAMILY_INDEX) {
        return;
    }
    const struct previewed_span *span = CONTAINER_OF(node, struct previewed_span, node);
    bool is_whole = span->row_count < STORE_PREVIEWED_ROWS;
    if (!span->is_fetched || !slice_equal(span->end, scan->span.end) ||
        (!is_whole && span->descending != scan->descending)) {
        return;
    }
    bool wanted = true;
    size_t row = 0;
    for (size_t i = 0; i < span->row_count && wanted; i++) {
        row = scan->descending ? span->row_count - 1 - i : i;
        wanted = scan->visit(scan->context, span->keys[row], span->values[row]);
    }
    page->is_last = is_whole || !wanted;
    if (!page->is_last) {
        pg_page_go_past(page, span->keys[row]);
    }
}

void pg_preview_free(struct pg_preview *preview)
{
    map_clear(&preview->spans);
    arena_free(&preview->arena);
}
