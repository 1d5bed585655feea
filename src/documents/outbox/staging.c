#include "documents/outbox/staging.h"

#include "documents/outbox/inbox.h"
#include "documents/outbox/records.h"

#include <xxhash.h>

static struct hidden_write make_outgoing(struct workspace *space,
                                         const struct outbox_settings *settings,
                                         struct range *range, const struct item_draft *draft,
                                         const struct json *given)
{
    struct arena *arena = &space->turn->arena;
    struct buffer text = {0};
    json_write(&text, given);
    struct version version = holding_next_version(space, range, NULL, 0, false);
    struct outbox_record record = {
        .space = settings->space,
        .target = json_get_string(given, "to"),
        .partition = XXH3_64bits(draft->partition.bytes, draft->partition.len),
        .written_ms = version.written_ms,
        .text = buffer_slice(&text),
    };
    struct buffer *body = &range->home->scratch;
    body->len = 0;
    outbox_record_put(body, &record);
    buffer_free(&text);
    version.body = arena_copy(arena, buffer_slice(body));
    struct short_key name = outbox_name(&record, version.name);
    return (struct hidden_write){record_address(range, key_slice(&name), arena), version};
}

enum rc effects_make_records(struct workspace *space, const struct outbox_settings *settings,
                             struct range *range, const struct item_draft *draft,
                             struct hidden_write **out, size_t *count, struct err *err)
{
    const struct item_effects *effects = &draft->effects;
    struct hidden_write *writes =
        arena_alloc(&space->turn->arena, effects_count(effects) * sizeof *writes);
    *out = writes;
    *count = 0;
    if (effects->inbox.ptr) {
        struct item_address address =
            inbox_address(space->turn, range,
                          inbox_marker(&draft->partition, effects->inbox, &space->turn->arena));
        struct slice shared;
        TRY(workspace_get(space, address.key, &shared, err));
        if (!shared.ptr) {
            struct version marker = holding_next_version(space, range, NULL, 0, false);
            marker.body = SLICE("seen"); /* A version without one is a tombstone. */
            writes[(*count)++] = (struct hidden_write){address, marker};
        }
    }
    for (size_t i = 0; i < effects->count; i++) {
        writes[(*count)++] = make_outgoing(space, settings, range, draft, &effects->records[i]);
    }
    return RC_OK;
}
