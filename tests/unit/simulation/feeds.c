#include "documents/search/feed.h"
#include "simulation/clients.h"

enum feed_mode {
    LATEST_VERSIONS,
    ALL_VERSIONS,
    FEED_MODES
};

/* What a reader has met of one key. */
struct feed_memory {
    write_set latest;  /* The last that it was given; until then, any from before it began. */
    write_set exposed; /* What the regions that it read had had. */
    write_set expired; /* Of those, what may have expired by then. */
};

struct feed_reader {
    const struct container *container;
    size_t ordinal;
    enum feed_mode mode;

    const struct region *region; /* Where it last read; NULL until it has begun. */
    struct feed_place place;
    struct buffer passed;
    struct feed_memory keys[KEYS_PER_CONTAINER];
};

static struct feed_reader readers[MAX_CONTAINERS * MAX_RANGES * FEED_MODES];

static struct feed_reader *reader_of(const struct key *key, enum feed_mode mode)
{
    struct feed_reader *reader =
        &readers[(key->container->index * MAX_RANGES + key->range) * FEED_MODES + mode];
    reader->container = key->container;
    reader->ordinal = key->range;
    reader->mode = mode;
    return reader;
}

static void forget(struct feed_reader *reader)
{
    buffer_free(&reader->passed);
    *reader = (struct feed_reader){reader->container, reader->ordinal, reader->mode};
}

void feed_readers_end(void)
{
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        forget(&readers[i]);
    }
}

static void take_row(struct feed_reader *reader, const struct region *region,
                     const struct json *row)
{
    const struct json *item = reader->mode == ALL_VERSIONS ? json_get(row, SLICE("current")) : row;
    bool is_deletion = item->count == 0;
    size_t place = key_of_row(is_deletion ? json_get(row, SLICE("metadata")) : item);
    const struct key *key = &reader->container->keys[place];
    int write = is_deletion ? ABSENT : identify_row(key, item);
    trace("    it gives write %d of c%zu/%s", write, key->container->index, key->id);
    if (reader->mode == LATEST_VERSIONS) {
        check_shown(NULL, region, key, region->has.of[key->index], write);
    }
    reader->keys[place].latest = only(write);
}

static void note_exposure(struct feed_reader *reader, const struct region *region)
{
    for (size_t i = 0; i < KEYS_PER_CONTAINER; i++) {
        const struct key *key = &reader->container->keys[i];
        struct feed_memory *memory = &reader->keys[i];
        memory->exposed |= region->has.of[key->index];
        if (!reader->region && reader->mode == ALL_VERSIONS) {
            memory->latest = memory->exposed;
        }
        WRITE_SET_EACH (write, world.is_healed ? 0 : memory->exposed) {
            memory->expired |=
                model_may_have_expired(key, write, world_latest_ms()) ? only(write) : 0;
        }
    }
}

static void take_page(struct feed_reader *reader, const struct region *region,
                      const struct feed_page *page)
{
    trace("the feed of c%zu, range %zu, mode %d, is read in r%u%s", reader->container->index,
          reader->ordinal, reader->mode, region->index, page->caught_up ? ", to its end" : "");
    note_exposure(reader, region);
    struct json rows = parse_rows(page->rows, page->arena);
    for (size_t i = 0; i < rows.count; i++) {
        take_row(reader, region, &rows.items[i]);
    }
    tallies[TALLY_FEED_MOVES] += reader->region && reader->region != region;
    reader->region = region;
    reader->place = page->place;
    buffer_set(&reader->passed, page->place.passed);
}

/* Returns RC_OK if there may be more to read, and RC_NO_MESSAGE if it has caught up. */
static enum rc read_page(struct feed_reader *reader, const struct region *region)
{
    struct resource *resource = container_in(region, reader->container);
    if (!resource) {
        return RC_NOT_FOUND;
    }
    struct arena arena = {0};
    struct buffer rows = {0};
    enum feed_start first = reader->mode == ALL_VERSIONS ? FEED_FROM_NOW : FEED_FROM_BEGINNING;
    struct feed_page page = {
        .container = resource,
        .places = range_places(&resource->ranges->ranges[reader->ordinal]),
        .all_versions = reader->mode == ALL_VERSIONS,
        .start = reader->region ? FEED_FROM_PLACE : first,
        .max_rows = 1 + any_below(reader->mode == ALL_VERSIONS ? 12 : 3),
        .max_bytes = 4 * MIB,
        .should_pause = never,
        .place = reader->place,
        .arena = &arena,
        .rows = &rows,
    };
    page.place.passed = arena_copy(&arena, buffer_slice(&reader->passed));
    buffer_byte(&rows, '[');
    struct err err;
    enum rc rc = documents_read_feed(region->documents, &page, &err);
    if (rc == RC_OK) {
        take_page(reader, region, &page);
    } else if (page.all_versions && strstr(err.text, "continuation is older")) {
        forget(reader); /* It has been told, and begins again. */
        rc = RC_OK;
        page.caught_up = false;
    }
    require(rc == RC_OK || rc == RC_UNAVAILABLE || rc == RC_NOT_FOUND, "a feed: %s", err.text);
    buffer_free(&rows);
    arena_free(&arena);
    resource_release(resource);
    return rc == RC_OK && page.caught_up ? RC_NO_MESSAGE : rc;
}

void client_read_feed(const struct region *region, const struct container *container)
{
    const struct key *key = &container->keys[any_below(KEYS_PER_CONTAINER)];
    struct feed_reader *reader = reader_of(key, one_in(3) ? ALL_VERSIONS : LATEST_VERSIONS);
    enum rc rc = RC_OK;
    do {
        rc = read_page(reader, region);
    } while (rc == RC_OK && !one_in(3));
}

static void read_to_end(struct feed_reader *reader, const struct region *region)
{
    enum rc rc = RC_OK;
    for (size_t pages = 0; rc == RC_OK && pages < 1000; pages++) {
        rc = read_page(reader, region);
    }
    require(rc == RC_NO_MESSAGE, "r%u does not give the whole feed of c%zu", region->index,
            reader->container->index);
}

void check_whole_feed(const struct region *region, const struct container *container,
                      const struct contents *live)
{
    for (size_t ordinal = 0; ordinal < container->range_count; ordinal++) {
        struct feed_reader reader = {container, ordinal, LATEST_VERSIONS};
        read_to_end(&reader, region);
        buffer_free(&reader.passed);
        for (size_t i = 0; i < KEYS_PER_CONTAINER; i++) {
            const struct key *key = &container->keys[i];
            require(reader.keys[i].latest == (key->range == ordinal ? only(live->shown[i]) : 0),
                    "r%u: the feed and a scan differ on c%zu/%s", region->index, container->index,
                    key->id);
        }
    }
}

/* No region can know to take back what a write did that none of them has ever had. Through a unique
 * key, that may have been to another item. */
static bool has_met_lost_write(const struct feed_reader *reader, size_t place)
{
    for (size_t i = 0; i < KEYS_PER_CONTAINER; i++) {
        if ((i == place || reader->container->has_unique_key) &&
            (reader->keys[i].exposed & ~world_survivors(&reader->container->keys[i])) != 0) {
            return true;
        }
    }
    return false;
}

/* Expiry is not in a continuation. So it misses an item that had expired and that a concurrent
 * change of TTL saved, or that was hidden by a unique key whose holder had expired elsewhere. */
static bool has_met_expiry(const struct feed_reader *reader, size_t place, int write)
{
    bool may_have_been_hidden = model_may_lose_unique_key(&reader->container->keys[place], write);
    for (size_t i = 0; may_have_been_hidden && i < KEYS_PER_CONTAINER; i++) {
        if (i != place && reader->keys[i].expired != 0) {
            return true;
        }
    }
    return (reader->keys[place].expired & only(write)) != 0;
}

void check_feed_readers(const struct region *region, const struct container *container,
                        const struct contents *live)
{
    for (size_t i = 0; i < KEYS_PER_CONTAINER; i++) {
        const struct key *key = &container->keys[i];
        for (enum feed_mode mode = 0; mode < FEED_MODES && live->shown[i] != ABSENT; mode++) {
            struct feed_reader *reader = reader_of(key, mode);
            read_to_end(reader, region);
            require((reader->keys[i].latest & only(live->shown[i])) != 0 ||
                        has_met_lost_write(reader, i) || has_met_expiry(reader, i, live->shown[i]),
                    "a feed's reader in mode %d ends with write %d of c%zu/%s, and not %d", mode,
                    first_write(reader->keys[i].latest, 0), container->index, key->id,
                    live->shown[i]);
        }
    }
}
