/* audit.c: `holdfast audit`. */
#include "cli/pages.h"

#include <inttypes.h>

enum {
    DEFAULT_LIMIT = 50,
    PAGE_SIZE = 1000
};

static const struct command_option options[] = {
    DATA_OPTION,
    {"limit", "N", "list at most so many entries (default 50)"},
    {"before", "NUMBER", "list those that are older than this entry"},
    {"json", NULL, "print a JSON array"},
    {0},
};

static const char NOTES[] =
    "Each region has a log of its own, which all its nodes share. An outcome is `unknown`\n"
    "while the action runs, and for good if it may or may not have happened.";

struct listing {
    const struct operations_access *operations;
    int64_t before;
    int64_t limit;
};

static enum rc take_entries(void *source, page_taker take, void *context, struct err *err)
{
    struct listing *listing = source;
    enum rc rc = RC_OK;
    for (bool has_more = true; rc == RC_OK && has_more && listing->limit > 0;) {
        struct arena arena = {0};
        struct json page;
        char *path = mem_printf("/api/audit?before=%" PRId64 "&limit=%" PRIu64, listing->before,
                                min_u64((uint64_t)listing->limit, PAGE_SIZE));
        rc = operations_fetch_list(listing->operations, path, &arena, &page, err);
        has_more = rc == RC_OK && page.count > 0;
        if (has_more) {
            listing->before = (int64_t)json_get_number(&page.items[page.count - 1], "number");
            listing->limit -= page.count;
            rc = take(context, &page, err);
        }
        free(path);
        arena_free(&arena);
    }
    return rc;
}

static enum rc run(const struct arguments *arguments, struct err *err)
{
    struct remote remote;
    struct listing listing = {&remote.operations};
    TRY(argument_number(arguments, "before", (struct number_limits){1, INT64_MAX, INT64_MAX},
                        &listing.before, err));
    TRY(argument_number(arguments, "limit", (struct number_limits){1, INT32_MAX, DEFAULT_LIMIT},
                        &listing.limit, err));
    enum rc rc = remote_locate(arguments, &remote, err);
    if (rc == RC_OK) {
        rc = pages_print_from(take_entries, &listing, argument(arguments, "json") != NULL, err);
    }
    arena_free(&remote.arena);
    return rc;
}

const struct command audit_command = {
    .name = "audit",
    .summary = "List what operators have done, newest first.",
    .options = options,
    .notes = NOTES,
    .run = run,
};
