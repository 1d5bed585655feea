/* filter.c: tests one item against the condition of a patch. */
#include "query/compiled.h"

#include "query/evaluate.h"

enum {
    /* There is no clock to ask, and a write is waiting: this allows some ten million steps. */
    MAX_CLOCK_CHECKS = 2500
};

struct trial {
    struct item_reader reader;
    struct sink sink;
    struct run run;
    const struct json *item;
    size_t clock_checks;
    bool matched;
};

static bool read_item(struct item_reader *reader, struct sink *sink)
{
    struct trial *trial = CONTAINER_OF(reader, struct trial, reader);
    trial->run.item = *trial->item;
    return sink->take(sink, trial->item);
}

static bool want_every_row(struct item_reader *reader, const struct select *select,
                           struct slice rank)
{
    (void)reader;
    (void)select;
    (void)rank;
    return true;
}

static bool note_match(struct sink *sink, const struct json *row)
{
    (void)row;
    CONTAINER_OF(sink, struct trial, sink)->matched = true;
    return false;
}

static bool has_run_too_long(void *context)
{
    struct trial *trial = context;
    return ++trial->clock_checks > MAX_CLOCK_CHECKS;
}

enum rc query_matches(struct query *filter, const struct json *item, uint64_t now_ms, bool *matches,
                      struct err *err)
{
    struct trial trial = {
        .reader = {read_item, want_every_row}, .sink = {note_match}, .item = item};
    run_init(&trial.run, filter->slot_count, now_ms, err);
    trial.run.reader = &trial.reader;
    trial.run.must_stop = has_run_too_long;
    trial.run.clock = &trial;
    select_rows(&trial.run, filter->select, &trial.sink);
    *matches = trial.matched;
    return run_finish(&trial.run);
}
