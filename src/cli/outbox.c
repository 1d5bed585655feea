/* outbox.c: `holdfast outbox`. */
#include "cli/confirm.h"
#include "cli/pages.h"
#include "cli/rows.h"

#include <inttypes.h>

static const struct command_option options[] = {
    DATA_OPTION,
    {"to", "LIST", "for enable: the queues, topics and hubs that records may go to"},
    {"namespace", "NAME", "for enable: their namespace, if not the default one"},
    {"all", NULL, "for retry and discard: every parked record"},
    {"yes", NULL, "for discard: do not ask"},
    {"json", NULL, "print JSON"},
    {0},
};

enum {
    ACTION_OPERAND,
    CONTAINER_OPERAND,
    RECORD_OPERAND,
    MAX_OPERANDS
};

enum {
    RECORDS_PER_CALL = 256 /* Their ids go in its URL. */
};

struct order {
    const struct arguments *arguments;
    struct remote remote;
    struct container_call call; /* It names the container. */
    bool as_json;
    uint64_t settled;
};

static enum rc post(struct order *order, struct container_call call, struct err *err)
{
    struct arena arena = {0};
    struct json rows;
    call.changes = true;
    call.action = order->arguments->operands[ACTION_OPERAND];
    enum rc rc = operations_call_container(&order->remote.operations, call, &arena, &rows, err);
    if (rc == RC_OK && rows.count > 0) {
        order->settled += (uint64_t)json_get(&rows.items[0], SLICE("settled"))->number;
    }
    arena_free(&arena);
    return rc;
}

static enum rc show(struct order *order, struct err *err)
{
    struct json rows;
    TRY(operations_call_container(&order->remote.operations, order->call, &order->remote.arena,
                                  &rows, err));
    return rows_print(&rows, order->as_json, err);
}

static enum rc switch_over(struct order *order, struct err *err)
{
    struct container_call call = order->call;
    call.targets = argument(order->arguments, "to");
    call.space = argument(order->arguments, "namespace");
    TRY(post(order, call, err));
    return show(order, err);
}

static enum rc list_parked(struct order *order, struct err *err)
{
    order->call.action = "parked";
    return pages_print(&order->remote, order->call, "record", order->as_json, err);
}

/* The ids have commas between them. Those that are no longer parked are passed over. */
static enum rc settle_listed(struct order *order, struct slice ids, struct err *err)
{
    struct container_call call = order->call;
    call.id_name = "record";
    call.id = ids;
    return post(order, call, err);
}

static enum rc settle_one(struct order *order, struct slice id, struct err *err)
{
    TRY(settle_listed(order, id, err));
    return order->settled > 0 ? RC_OK : err_set(err, RC_NOT_FOUND, "no parked record has this id");
}

static enum rc note_ids(void *ids, const struct json *page, struct err *err)
{
    (void)err;
    for (uint32_t i = 0; i < page->count; i++) {
        buffer_append(ids, json_get_string(&page->items[i], "record"));
        buffer_byte(ids, ',');
    }
    return RC_OK;
}

/* They are listed first, since one that is retried may be parked again at once. */
static enum rc settle_all(struct order *order, struct err *err)
{
    struct buffer ids = {0};
    struct container_call listing = order->call;
    listing.action = "parked";
    enum rc rc = pages_take(&order->remote, listing, "record", note_ids, &ids, err);
    for (struct slice rest = buffer_slice(&ids); rest.len > 0 && rc == RC_OK;) {
        struct slice first = rest;
        for (size_t i = 0; i < RECORDS_PER_CALL && rest.len > 0; i++) {
            slice_cut(&rest, ',');
        }
        rc = settle_listed(order, slice_head(first, first.len - rest.len - 1), err);
    }
    buffer_free(&ids);
    return rc;
}

static enum rc settle(struct order *order, const char *outcome, struct err *err)
{
    const struct arguments *arguments = order->arguments;
    TRY(argument(arguments, "all")
            ? settle_all(order, err)
            : settle_one(order, slice_from(arguments->operands[RECORD_OPERAND]), err));
    if (order->as_json) {
        printf("{\"%s\":%" PRIu64 "}\n", outcome, order->settled);
    } else {
        printf("Parked records %s: %" PRIu64 "\n", outcome, order->settled);
    }
    return RC_OK;
}

static enum rc retry(struct order *order, struct err *err)
{
    return settle(order, "retried", err);
}

static enum rc discard(struct order *order, struct err *err)
{
    bool is_all = argument(order->arguments, "all") != NULL;
    TRY(confirm(order->arguments, is_all ? "discard every parked record" : "discard the record",
                err));
    return settle(order, "discarded", err);
}

static const struct action {
    const char *name;
    const char *operands;
    const char *help;
    enum rc (*run)(struct order *order, struct err *err);
    bool takes_record;
} actions[] = {
    {"enable", "", "relay its records to the entities in --to, and to no others", switch_over},
    {"disable", "", "leave $outbox and $inbox in items from now on", switch_over},
    {"pause", "", "go on taking records, and relay none", switch_over},
    {"resume", "", "relay them again, as is needed after a restore with --at", switch_over},
    {"status", "", "count the records that are waiting and parked", show},
    {"parked", "", "list the records that could not be delivered", list_parked},
    {"retry", "RECORD", "send a parked record again, after those that are waiting", retry, true},
    {"discard", "RECORD", "give a parked record up", discard, true},
};

DEFINE_ACTION_AT(actions)

static enum rc check_usage(const struct arguments *arguments, const struct action *action,
                           struct err *err)
{
    bool enables = strcmp(action->name, "enable") == 0;
    if (enables != (argument(arguments, "to") != NULL) ||
        (!enables && argument(arguments, "namespace"))) {
        return err_set(err, RC_USAGE,
                       "enable needs --to, and no other action takes that or --namespace");
    }
    if (argument(arguments, "yes") && action->run != discard) {
        return err_set(err, RC_USAGE, "only discard takes --yes; no other action asks");
    }
    size_t choices = (arguments->operand_count > RECORD_OPERAND ? 1U : 0U) +
                     (argument(arguments, "all") ? 1U : 0U);
    if (choices != (action->takes_record ? 1 : 0)) {
        return err_set(err, RC_USAGE, "usage: holdfast outbox %s DB/CONTAINER%s", action->name,
                       action->takes_record ? " RECORD, or --all" : "");
    }
    return RC_OK;
}

static enum rc run(const struct arguments *arguments, struct err *err)
{
    size_t index = 0;
    TRY(command_find_action(arguments, &index, err));
    const struct action *action = &actions[index];
    TRY(check_usage(arguments, action, err));
    struct order order = {arguments, .call.resource = "outbox",
                          .as_json = argument(arguments, "json") != NULL};
    TRY(remote_split_container(arguments->operands[CONTAINER_OPERAND], &order.call.database,
                               &order.call.container, err));
    enum rc rc = remote_locate(arguments, &order.remote, err);
    if (rc == RC_OK) {
        rc = action->run(&order, err);
    }
    arena_free(&order.remote.arena);
    return rc;
}

const struct command outbox_command = {
    .name = "outbox",
    .operands = "ACTION DB/CONTAINER [RECORD]",
    .min_operands = RECORD_OPERAND,
    .max_operands = MAX_OPERANDS,
    .summary = "Relay the messages that are written with a container's items.",
    .options = options,
    .action_at = action_at,
    .run = run,
};
