#include "broker/items.h"

enum {
    /* Shorter runs are fetched by key, all together. */
    MIN_SCANNED_RUN = 32
};

void item_put(struct buffer *out, enum item_action action, enum family family, struct slice key,
              struct slice value)
{
    buffer_byte(out, action);
    buffer_byte(out, family);
    put_sized(out, slice_after(key, KEY_RANGE_SIZE));
    if (action == ITEM_PUT) {
        put_sized(out, value);
    }
}

struct slice body_runs_end(struct body_runs *runs)
{
    if (runs->last.count > 0) {
        put_varint(&runs->encoded, runs->last.owner);
        put_varint(&runs->encoded, runs->last.first);
        put_varint(&runs->encoded, runs->last.count);
        put_varint(&runs->encoded, runs->last.bytes);
        runs->last.count = 0;
    }
    return buffer_slice(&runs->encoded);
}

static bool run_take(struct reader *encoded, struct body_run *out)
{
    out->owner = take_varint(encoded);
    out->first = take_varint(encoded);
    out->count = take_varint(encoded);
    out->bytes = take_varint(encoded);
    return !encoded->failed;
}

static void add(struct body_runs *runs, struct body_run run)
{
    struct body_run *last = &runs->last;
    if (last->count > 0 && run.owner == last->owner && run.first == last->first + last->count) {
        last->count += run.count;
        last->bytes += run.bytes;
    } else {
        body_runs_end(runs);
        *last = run;
    }
}

void body_runs_add_key(struct body_runs *runs, struct slice key, size_t size)
{
    uint64_t owner = binary_load(key.ptr + KEY_PREFIX_SIZE, sizeof owner);
    add(runs, (struct body_run){owner, key_last_number(key), 1, size});
}

uint64_t body_runs_add_all(struct body_runs *runs, struct slice encoded)
{
    struct reader rest = {encoded};
    uint64_t bytes = 0;
    for (struct body_run run; run_take(&rest, &run); bytes += run.bytes) {
        add(runs, run);
    }
    return bytes;
}

struct fetching {
    struct store *store;
    struct range_id range;
    struct buffer *items;
    struct arena arena;
    struct buffer keys; /* Slices, for the short runs. */
    uint64_t missing;
};

static struct slice key_in_run(struct fetching *fetching, struct body_run run, uint64_t place)
{
    struct short_key key = key_numbered(fetching->range, KEY_BODY, run.owner);
    key_add(&key, run.first + place, sizeof run.first);
    return arena_copy(&fetching->arena, key_slice(&key));
}

static bool add_body(void *context, struct slice key, struct slice body)
{
    struct fetching *fetching = context;
    item_put(fetching->items, ITEM_PUT, FAMILY_BODIES, key, body);
    fetching->missing--;
    return true;
}

static enum rc scan_run(struct fetching *fetching, struct body_run run, struct err *err)
{
    struct store_scan scan = {
        .family = FAMILY_BODIES,
        .span = {key_in_run(fetching, run, 0), key_in_run(fetching, run, run.count)},
        .read_once = true,
        .expected_rows = run.count,
        .expected_bytes = run.bytes,
        .visit = add_body,
        .context = fetching,
    };
    return store_scan(fetching->store, &scan, err);
}

static enum rc get_keys(struct fetching *fetching, struct err *err)
{
    const struct slice *keys = (const void *)fetching->keys.data;
    size_t count = fetching->keys.len / sizeof *keys;
    struct slice *bodies = arena_alloc(&fetching->arena, count * sizeof *bodies);
    struct store_get get = {NULL, FAMILY_BODIES, count, keys, bodies, &fetching->arena};
    TRY(store_get(fetching->store, &get, err));
    for (size_t i = 0; i < count && bodies[i].ptr; i++) {
        add_body(fetching, keys[i], bodies[i]);
    }
    return RC_OK;
}

static enum rc fetch_all(struct fetching *fetching, struct reader encoded, struct err *err)
{
    for (struct body_run run; run_take(&encoded, &run);) {
        fetching->missing += run.count;
        if (run.count >= MIN_SCANNED_RUN) {
            TRY(scan_run(fetching, run, err));
            continue;
        }
        for (uint64_t place = 0; place < run.count; place++) {
            struct slice key = key_in_run(fetching, run, place);
            buffer_append(&fetching->keys, slice_of(&key, sizeof key));
        }
    }
    TRY(fetching->keys.len > 0 ? get_keys(fetching, err) : RC_OK);
    return fetching->missing == 0 ? RC_OK : err_set(err, RC_NOT_FOUND, "a body has been deleted");
}

enum rc body_runs_fetch(struct store *store, struct range_id range, struct slice encoded,
                        struct buffer *items, struct err *err)
{
    struct fetching fetching = {store, range, items};
    enum rc rc = fetch_all(&fetching, (struct reader){encoded}, err);
    buffer_free(&fetching.keys);
    arena_free(&fetching.arena);
    return rc;
}
