#include "store/move_strays.h"

#include "base/clock.h"
#include "base/report.h"
#include "store/postgres_text.h"

static const uint64_t PATIENCE_MS = SECOND_MS;

/* The slots of a subscriber's first copy are taken for a move's only beside a move's own. */
static const char DROP_STRAYS[] =
    "WITH idle AS (SELECT slot_name, slot_name ~ '^holdfast_.*_move_' AS is_moves"
    "    FROM pg_replication_slots"
    "    WHERE pg_is_in_recovery() AND database = current_database() AND NOT active)"
    "  SELECT count(pg_drop_replication_slot(slot_name)::text) FROM idle"
    "    WHERE (is_moves OR slot_name ~ '^pg_[0-9]+_sync_')"
    "    AND EXISTS (SELECT FROM idle WHERE is_moves)";

static enum rc keep_waiting(struct pg_link *link, uint64_t waited_ms, struct err *err)
{
    (void)link;
    return waited_ms < PATIENCE_MS ? RC_OK : err_set(err, RC_UNAVAILABLE, "it does not answer");
}

static void drop_at(const struct pg_target *target)
{
    struct err ignored;
    struct pg_link *link = NULL;
    uint64_t dropped = 0;
    if (pg_link_open(target, (struct pg_watch){keep_waiting}, &link, &ignored) == RC_OK &&
        pg_ask_number(link, &dropped, &ignored, "%s", DROP_STRAYS) == RC_OK && dropped > 0) {
        report(SEVERITY_INFO, "dropped the slots that a move had left on %s", target->host->label);
    }
    pg_link_close(link);
}

void strays_drop(const struct pg_store *store)
{
    struct err ignored;
    struct pg_url url;
    bool has_standbys = pg_url_parse(store->url, &url, &ignored) == RC_OK && url.host_count > 1;
    for (size_t host = 0; has_standbys && host < url.host_count; host++) {
        struct pg_target targets[PG_MAX_ADDRESSES];
        size_t count = 0;
        if (pg_url_resolve(&url, &url.hosts[host], targets, &count, &ignored) != RC_OK) {
            continue;
        }
        for (size_t i = 0; i < count; i++) {
            drop_at(&targets[i]);
        }
    }
    pg_url_free(&url);
}
