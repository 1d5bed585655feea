#include "documents/search/feed.h"
#include "simulation/clients.h"

struct feed_reader {
    bool has_begun;
    struct feed_place place;
    struct buffer passed;
    const struct region *region;
    write_set latest[KEYS_PER_CONTAINER];  /* The last that it was given, if any. */
    write_set exposed[KEYS_PER_CONTAINER]; /* What the regions that it read had had. */
    write_set expired[KEYS_PER_CONTAINER]; /* Of those, what may have expired when it read. */
};

static struct feed_reader readers[MAX_CONTAINERS][MAX_RANGES];

void feed_readers_begin(void)
{
    memset(readers, 0, sizeof readers);
}

void feed_readers_end(void)
{
    for (size_t i = 0; i < MAX_CONTAINERS; i++) {
        for (size_t j = 0; j < MAX_RANGES; j++) {
            buffer_free(&readers[i][j].passed);
        }
    }
}

static void take_page(struct feed_reader *reader, const struct region *region,
                      const struct container *container, const struct feed_page *page)
{
    struct contents given = contents_of_rows(container, page->rows);
    for (size_t i = 0; i < KEYS_PER_CONTAINER; i++) {
        const struct key *key = &container->keys[i];
        reader->exposed[i] |= region->has.of[key->index];
        WRITE_SET_EACH (write, reader->exposed[i]) {
            reader->expired[i] |=
                model_may_have_expired(key, write, world_latest_ms()) && !world.is_healed
                    ? only(write)
                    : 0;
        }
        if (given.shown[i] != ABSENT) {
            trace("    the feed gives write %d of c%zu/%s", given.shown[i], container->index,
                  key->id);
            check_shown(NULL, region, key, region->has.of[key->index], given.shown[i]);
            reader->latest[i] = only(given.shown[i]);
        }
    }
    tallies[TALLY_FEED_MOVES] += reader->has_begun && reader->region != region;
    reader->has_begun = true;
    reader->region = region;
    reader->place = page->place;
    buffer_set(&reader->passed, page->place.passed);
}

/* Returns RC_OK if there may be more to read, and RC_NO_MESSAGE if it has caught up. */
static enum rc read_page(struct feed_reader *reader, const struct region *region,
                         const struct container *container, size_t ordinal)
{
    struct resource *resource = container_in(region, container);
    if (!resource) {
        return RC_NOT_FOUND;
    }
    struct arena arena = {0};
    struct buffer rows = {0};
    struct feed_page page = {
        .container = resource,
        .places = range_places(&resource->ranges->ranges[ordinal]),
        .start = reader->has_begun ? FEED_FROM_PLACE : FEED_FROM_BEGINNING,
        .max_rows = 1 + any_below(3),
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
    require(rc == RC_OK || rc == RC_UNAVAILABLE || rc == RC_NOT_FOUND, "a feed: %s", err.text);
    if (rc == RC_OK) {
        trace("the feed of c%zu, range %zu, is read in r%u%s", container->index, ordinal,
              region->index, page.caught_up ? ", to its end" : "");
        take_page(reader, region, container, &page);
    }
    buffer_free(&rows);
    arena_free(&arena);
    resource_release(resource);
    return rc == RC_OK && page.caught_up ? RC_NO_MESSAGE : rc;
}

void client_read_feed(const struct region *region, const struct container *container)
{
    size_t ordinal = container->keys[any_below(KEYS_PER_CONTAINER)].range;
    enum rc rc = RC_OK;
    do {
        rc = read_page(&readers[container->index][ordinal], region, container, ordinal);
    } while (rc == RC_OK && !one_in(3));
}

static void read_to_end(struct feed_reader *reader, const struct region *region,
                        const struct container *container, size_t ordinal)
{
    enum rc rc = RC_OK;
    for (size_t pages = 0; rc == RC_OK && pages <= KEYS_PER_CONTAINER; pages++) {
        rc = read_page(reader, region, container, ordinal);
    }
    require(rc == RC_NO_MESSAGE, "r%u does not give the whole feed of c%zu", region->index,
            container->index);
}

void check_whole_feed(const struct region *region, const struct container *container,
                      const struct contents *live)
{
    for (size_t ordinal = 0; ordinal < container->range_count; ordinal++) {
        struct feed_reader reader = {0};
        read_to_end(&reader, region, container, ordinal);
        buffer_free(&reader.passed);
        for (size_t i = 0; i < KEYS_PER_CONTAINER; i++) {
            const struct key *key = &container->keys[i];
            require(reader.latest[i] == (key->range == ordinal ? only(live->shown[i]) : 0),
                    "r%u: the feed and a scan differ on c%zu/%s", region->index, container->index,
                    key->id);
        }
    }
}

void check_feed_readers(const struct region *region, const struct container *container,
                        const struct contents *live)
{
    for (size_t ordinal = 0; ordinal < container->range_count; ordinal++) {
        read_to_end(&readers[container->index][ordinal], region, container, ordinal);
    }
    for (size_t i = 0; i < KEYS_PER_CONTAINER; i++) {
        const struct key *key = &container->keys[i];
        const struct feed_reader *reader = &readers[container->index][key->range];
        /* No region can know to take back a write that none of them has ever had. */
        bool has_met_lost_write = (reader->exposed[i] & ~world_survivors(key)) != 0;
        /* Nor is an item given that had expired, and was saved by a concurrent change of the TTL.
         */
        bool was_saved = (reader->expired[i] & only(live->shown[i])) != 0;
        require(live->shown[i] == ABSENT || was_saved ||
                    reader->latest[i] == only(live->shown[i]) || has_met_lost_write,
                "a feed's reader ends with write %d of c%zu/%s, and not %d",
                first_write(reader->latest[i], 0), container->index, key->id, live->shown[i]);
    }
}
