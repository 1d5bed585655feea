/* restore.c: `holdfast restore`. */
#include "cli/backup/work.h"
#include "cli/quantity.h"

#include <inttypes.h>

static const struct command_option options[] = {
    {"data", "DIR", "the new data directory; with --container, the running server's"},
    {"store", "URL", "restore into this empty PostgreSQL database; repeatable", true},
    {"at", "TIME", "documents as they were then, such as 2027-01-04T22:00:00Z"},
    {"keys-from", "DIR", "take the keys and the authority of this data directory"},
    {"container", "DB/CONTAINER", "restore only this container, into a running server"},
    {"as", "DB/CONTAINER", "the name that it gets there, which must be free"},
    KEY_FILE_OPTION,
    {"json", NULL, "print the summary as a JSON object"},
    {0},
};

static const char NOTES[] =
    "SRC is a directory that `holdfast backup` has written to. Nothing is ever overwritten.\n"
    "A restored region is the only one of a new account, and has new keys unless --keys-from is\n"
    "given. After --at its outboxes are paused, until `holdfast outbox resume`.";

static enum rc read_wish(const struct arguments *arguments, struct restore_wish *out,
                         struct err *err)
{
    const char *at = argument(arguments, "at");
    const char *container = argument(arguments, "container");
    *out = (struct restore_wish){NEVER};
    if (at && quantity_parse_time(slice_from(at), &out->at_ms, err) != RC_OK) {
        return err_wrap(err, "--at");
    }
    if ((container != NULL) != (argument(arguments, "as") != NULL)) {
        return err_set(err, RC_USAGE, "--container and --as go together");
    }
    if (!container) {
        return argument(arguments, "data")
                   ? RC_OK
                   : err_set(err, RC_USAGE, "give --data DIR, the new data directory");
    }
    if (argument(arguments, "store") || argument(arguments, "keys-from")) {
        return err_set(err, RC_USAGE, "--store and --keys-from are for a whole region");
    }
    return remote_split_container(container, &out->database, &out->container, err);
}

static size_t count_paused(const struct restore_plan *plan)
{
    struct resource_list all = directory_list(&plan->catalog.resources, ANY_PARENT);
    size_t count = 0;
    for (size_t i = 0; i < all.count; i++) {
        count += all.members[i]->outbox.is_paused ? 1 : 0;
    }
    resource_list_free(&all);
    return count;
}

static void print_summary(const struct work *work, const struct restore_plan *plan,
                          uint64_t item_count)
{
    uint64_t rest_ms = plan->series->files[plan->last].taken_ms;
    struct buffer json = {0};
    struct buffer text = {0};
    buffer_printf(&json, "{\"seconds\":%.3f", work_seconds(work));
    write_time_member(&json, "documentsAt", plan->moment_ms);
    buffer_printf(&text, "Restored in %.1f s, with documents as of ", work_seconds(work));
    clock_write_iso_date(&text, plan->moment_ms);
    if (plan->container) {
        buffer_printf(&json, ",\"items\":%" PRIu64 "}", item_count);
        buffer_printf(&text, ". Items: %" PRIu64 ".", item_count);
    } else {
        size_t paused = count_paused(plan);
        write_time_member(&json, "messagesAt", rest_ms);
        buffer_printf(&json, ",\"pausedOutboxes\":%zu}", paused);
        buffer_text(&text, " and messages as of ");
        clock_write_iso_date(&text, rest_ms);
        buffer_byte(&text, '.');
        if (paused > 0) {
            buffer_printf(&text, "\nOutboxes that wait for `holdfast outbox resume`: %zu.", paused);
        }
    }
    work_print(work, &json, &text);
}

static enum rc carry_out(struct work *work, struct restore_plan *plan, struct err *err)
{
    uint64_t item_count = 0;
    TRY(restore_check(plan->series, plan->first, plan->last, &work->watch, err));
    TRY(plan->container ? restore_container(work, plan, &item_count, err)
                        : restore_region(work, plan, err));
    print_summary(work, plan, item_count);
    return RC_OK;
}

static enum rc restore(struct work *work, struct restore_wish wish, struct err *err)
{
    if (!wish.container.ptr) {
        TRY(restore_check_destination(work, err));
    }
    struct series series;
    struct restore_plan plan = {0};
    enum rc rc = series_open(&series, work->arguments->operands[0], work->secret, err);
    if (rc == RC_OK) {
        rc = restore_plan_make(&plan, &series, wish, err);
    }
    if (rc == RC_OK) {
        rc = carry_out(work, &plan, err);
    }
    restore_plan_free(&plan);
    series_close(&series);
    return rc;
}

static enum rc run(const struct arguments *arguments, struct err *err)
{
    struct restore_wish wish;
    TRY(read_wish(arguments, &wish, err));
    struct work work;
    enum rc rc = work_begin(&work, arguments, err);
    if (rc == RC_OK) {
        rc = restore(&work, wish, err);
    }
    work_end(&work);
    return rc;
}

const struct command restore_command = {
    .name = "restore",
    .operands = "SRC",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Make a new region, or one container, from backups.",
    .options = options,
    .notes = NOTES,
    .run = run,
};
