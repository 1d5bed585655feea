#include "library/processor/ledger.h"

#include "library/processor/trees.h"

enum {
    MAX_CHANGES = 2
};

static const struct json *list_in(const struct json *object, struct slice name)
{
    static const struct json empty = {JSON_ARRAY};
    const struct json *list = json_get(object, name);
    return list->type == JSON_ARRAY ? list : &empty;
}

bool item_has_ledger(const struct json *item)
{
    return json_get(item, SLICE(INBOX))->type == JSON_OBJECT;
}

uint64_t item_marked_seconds(const struct json *item)
{
    const struct json *times = list_in(json_get(item, SLICE(INBOX)), SLICE("times"));
    uint64_t seconds = 0;
    if (times->count > 0) {
        slice_to_u64(times->items[times->count - 1].text, &seconds);
    }
    return seconds;
}

bool item_has_marker(const struct json *item, struct slice marker)
{
    const struct json *markers = list_in(json_get(item, SLICE(INBOX)), SLICE("ids"));
    for (uint32_t i = markers->count; i > 0; i--) {
        if (slice_equal(markers->items[i - 1].text, marker)) {
            return true;
        }
    }
    return false;
}

const struct json *item_records(const struct json *item)
{
    return list_in(item, SLICE(OUTBOX));
}

static void append(struct buffer *list, struct json value)
{
    buffer_append(list, slice_of(&value, sizeof value));
}

void ledger_add_marker(struct ledger *ledger, struct slice marker, uint64_t now_seconds)
{
    append(&ledger->markers, tree_string(marker));
    append(&ledger->times, (struct json){JSON_NUMBER, .number = (double)now_seconds});
}

void ledger_add_record(struct ledger *ledger, const struct json *record)
{
    append(&ledger->records, *record);
}

void ledger_take_over(struct ledger *ledger, const struct json *item, uint64_t since_seconds)
{
    const struct json *inbox = json_get(item, SLICE(INBOX));
    const struct json *markers = list_in(inbox, SLICE("ids"));
    const struct json *times = list_in(inbox, SLICE("times"));
    for (uint32_t i = 0; i < min_u64(markers->count, times->count); i++) {
        if (times->items[i].type == JSON_NUMBER &&
            times->items[i].number >= (double)since_seconds) {
            append(&ledger->markers, markers->items[i]);
            append(&ledger->times, times->items[i]);
        }
    }
    const struct json *records = item_records(item);
    for (uint32_t i = 0; i < records->count; i++) {
        ledger_add_record(ledger, &records->items[i]);
    }
}

void ledger_free(struct ledger *ledger)
{
    buffer_free(&ledger->markers);
    buffer_free(&ledger->times);
    buffer_free(&ledger->records);
}

uint32_t cargo_marker_count(struct cargo cargo)
{
    return list_in(&cargo.inbox, SLICE("ids"))->count;
}

static struct json array_of(const struct buffer *list, struct arena *arena)
{
    return tree_array((const void *)list->data, list->len / sizeof(struct json), arena);
}

struct cargo ledger_cargo(const struct ledger *ledger, struct arena *arena)
{
    bool has_records = ledger->records.len > 0;
    if (ledger->markers.len == 0 && !has_records) {
        return (struct cargo){0};
    }
    const struct json_member inbox[] = {
        {SLICE("ids"), array_of(&ledger->markers, arena)},
        {SLICE("times"), array_of(&ledger->times, arena)},
        {SLICE("sending"), {JSON_BOOLEAN, .boolean = has_records}},
    };
    return (struct cargo){tree_object(inbox, COUNT_OF(inbox), arena),
                          has_records ? array_of(&ledger->records, arena) : (struct json){0}};
}

struct json item_with_cargo(const struct json *item, struct cargo cargo, struct arena *arena)
{
    struct json_member *members = arena_alloc(arena, (item->count + 2) * sizeof *members);
    uint32_t count = 0;
    for (uint32_t i = 0; i < item->count; i++) {
        struct slice name = item->members[i].name;
        if (!slice_is(name, INBOX) && !slice_is(name, OUTBOX)) {
            members[count++] = item->members[i];
        }
    }
    members[count++] = (struct json_member){SLICE(INBOX), cargo.inbox};
    members[count++] = (struct json_member){SLICE(OUTBOX), cargo.outbox};
    return (struct json){JSON_OBJECT, count, .members = members};
}

/* Removes the path if the value is undefined. */
static struct json change_to(struct slice path, struct json value, struct arena *arena)
{
    const struct json_member change[] = {
        {SLICE("op"), tree_string(value.type == JSON_UNDEFINED ? SLICE("remove") : SLICE("set"))},
        {SLICE("path"), tree_string(path)},
        {SLICE("value"), value},
    };
    return tree_object(change, COUNT_OF(change), arena);
}

struct json cargo_as_patch(struct cargo cargo, struct arena *arena)
{
    struct json changes[MAX_CHANGES];
    size_t count = 0;
    if (cargo.inbox.type != JSON_UNDEFINED) {
        changes[count++] = change_to(SLICE("/" INBOX), cargo.inbox, arena);
    }
    if (cargo.outbox.type != JSON_UNDEFINED) {
        changes[count++] = change_to(SLICE("/" OUTBOX), cargo.outbox, arena);
    }
    return tree_array(changes, count, arena);
}

/* A relay that has been enabled since would refuse an $inbox of this shape. */
struct json records_as_patch(const struct ledger *left, bool server_relays, struct arena *arena)
{
    struct json is_sending = {JSON_BOOLEAN, .boolean = left->records.len > 0};
    const struct json changes[] = {
        change_to(SLICE("/" OUTBOX), ledger_cargo(left, arena).outbox, arena),
        server_relays ? change_to(SLICE("/" INBOX), (struct json){0}, arena)
                      : change_to(SLICE("/" INBOX "/sending"), is_sending, arena),
    };
    return tree_array(changes, COUNT_OF(changes), arena);
}

struct json patch_to_drop_ledger(struct arena *arena)
{
    struct json change = change_to(SLICE("/" INBOX), (struct json){0}, arena);
    return tree_array(&change, 1, arena);
}
