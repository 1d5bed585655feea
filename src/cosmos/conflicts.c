/* conflicts.c: the conflict feed. As in Azure, it is empty unless the container's policy is Custom.
 */
#include "documents/replica/conflicts.h"

#include "cosmos/paging.h"

static void write_rid(struct buffer *out, const struct resource *container, uint64_t child)
{
    struct rid rid = resource_rid(container);
    rid.child = child;
    rid_write(out, rid, RID_CHILD);
}

static void write_conflict(struct buffer *out, const struct resource *container,
                           const struct conflict *conflict)
{
    const struct version *loser = &conflict->loser;
    bool creates = version_name_compare(loser->created, loser->name) == 0;
    buffer_text(out, "{\"id\":\"");
    write_rid(out, container, conflict->number);
    buffer_printf(out,
                  "\",\"resourceType\":\"document\",\"operationType\":\"%s\",\"resourceId\":\"",
                  creates ? "create" : "replace");
    write_rid(out, container, item_number(conflict->range, loser));
    buffer_text(out, "\",\"content\":");
    struct buffer content = {0};
    item_write_json(&content, container, conflict->range, loser);
    json_write_string(out, buffer_slice(&content));
    buffer_free(&content);
    json_write_name(out, "conflict_lsn");
    buffer_decimal(out, conflict->record.position);
    buffer_text(out, ",\"_rid\":\"");
    write_rid(out, container, conflict->number);
    buffer_text(out, "\",\"_self\":\"");
    resource_write_self(out, container);
    buffer_text(out, "conflicts/");
    write_rid(out, container, conflict->number);
    buffer_text(out, "/\",\"_etag\":\"\\\"");
    etag_write(out, loser->name, conflict->range->id.range);
    buffer_text(out, "\\\"\",\"_ts\":");
    buffer_decimal(out, conflict->record.written_ms / SECOND_MS);
    buffer_byte(out, '}');
}

struct conflict_listing {
    const struct resource *container;
    struct key_span places;
    source_visitor visit;
    void *visitor;
    struct buffer text;
};

static bool is_in_scope(const struct conflict_listing *listing, const struct conflict *conflict)
{
    struct arena arena = {0};
    struct json item;
    struct partition partition;
    struct err err;
    bool is_wanted = item_parse(&conflict->loser, &arena, &item, &err) != RC_OK ||
                     partition_of_item(&listing->container->settings.partitioning, &item,
                                       &partition, &err) != RC_OK ||
                     places_hold(listing->places, partition_slice(&partition));
    arena_free(&arena);
    return is_wanted;
}

static bool visit_conflict(void *context, const struct conflict *conflict)
{
    struct conflict_listing *listing = context;
    char position[sizeof conflict->number];
    binary_store(position, conflict->number, sizeof position);
    struct source_item item = {slice_of(position, sizeof position)};
    if (is_in_scope(listing, conflict)) {
        listing->text.len = 0;
        write_conflict(&listing->text, listing->container, conflict);
        item.text = buffer_slice(&listing->text);
    }
    return listing->visit(listing->visitor, &item);
}

static enum rc visit_conflicts(void *context, struct slice from, size_t expected,
                               source_visitor visit, void *visitor, struct err *err)
{
    (void)expected;
    struct call *call = context;
    struct scope scope;
    TRY(call_scope(call, &scope));
    struct conflict_listing listing = {call_container(call), scope.places, visit, visitor};
    enum rc rc = RC_OK;
    if (listing.container->settings.conflicts.has_feed) {
        uint64_t number = take_fixed(&(struct reader){from}, sizeof number);
        rc = conflicts_list_all(listing.container, number, visit_conflict, &listing, err);
    }
    buffer_free(&listing.text);
    return rc;
}

enum rc conflicts_query(struct call *call)
{
    return call_list(call, "Conflicts", visit_conflicts);
}

static enum rc read_or_dismiss(struct call *call)
{
    const struct resource *container = call_container(call);
    struct rid rid;
    if (!container->settings.conflicts.has_feed ||
        !rid_parse(call->address.segments[SEGMENT_CHILD], RID_CHILD, &rid) ||
        rid.container != container->number) {
        return err_set(&call->err, RC_NOT_FOUND, "no conflict has this id");
    }
    if (call->verb == VERB_DELETE) {
        return conflict_dismiss(container, rid.child, &call->err);
    }
    struct conflict conflict;
    TRY(conflict_read(container, rid.child, &call->exchange->arena, &conflict, &call->err));
    write_conflict(&call->exchange->body, container, &conflict);
    return RC_OK;
}

static enum rc reply(struct call *call)
{
    call_reply_status(call, call->verb == VERB_DELETE ? HTTP_STATUS_NO_CONTENT : HTTP_STATUS_OK);
    return call_reply_end(call);
}

enum rc conflict_serve(struct call *call)
{
    return call_on_searcher(call, read_or_dismiss, reply);
}
