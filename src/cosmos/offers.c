/* offers.c: provisioned throughput. An offer is a view of the database or container that has it. */
#include "cosmos/call.h"

#include <inttypes.h>

enum {
    AUTOSCALE_FLOOR_DIVISOR = 10
};

static uint64_t whole_number(const struct json *value)
{
    uint64_t number = 0;
    return value->type == JSON_NUMBER && slice_to_u64(value->text, &number) ? number : 0;
}

static enum rc read_autoscale(struct call *call, const struct json *settings,
                              struct throughput *out)
{
    static const char *const known[] = {"maxThroughput", NULL};
    struct slice unknown = json_find_other_member(settings, known);
    if (unknown.ptr) {
        return err_unsupported(&call->err, "the autoscale setting '%.*s'", SLICE_ARG(unknown));
    }
    *out = (struct throughput){whole_number(json_get(settings, SLICE("maxThroughput"))), true};
    return throughput_check(*out, &call->err);
}

enum rc call_given_throughput(struct call *call, struct throughput *out)
{
    struct slice manual = call_header(call, "x-ms-offer-throughput");
    struct slice autoscale = call_header(call, "x-ms-cosmos-offer-autopilot-settings");
    *out = (struct throughput){0};
    if (manual.ptr && autoscale.ptr) {
        return err_set(&call->err, RC_INVALID, "give manual or autoscale throughput, not both");
    }
    if (autoscale.ptr) {
        struct json settings;
        TRY(json_parse(autoscale, &call->exchange->arena, &settings, &call->err));
        return read_autoscale(call, &settings, out);
    }
    if (manual.ptr && !slice_to_u64(manual, &out->units_per_second)) {
        out->units_per_second = 0;
    }
    return manual.ptr ? throughput_check(*out, &call->err) : RC_OK;
}

static void write_offer_id(struct buffer *out, const char *before, const struct resource *resource)
{
    buffer_text(out, before);
    rid_write(out, (struct rid){.database = resource->number}, RID_OFFER);
}

enum rc call_write_offer(struct call *call, struct buffer *out, const struct resource *resource)
{
    (void)call;
    uint64_t units = resource->throughput.units_per_second;
    write_offer_id(out, "{\"id\":\"", resource);
    write_offer_id(out, "\",\"_rid\":\"", resource);
    write_offer_id(out, "\",\"_self\":\"offers/", resource);
    buffer_text(out, "/\",\"offerVersion\":\"V2\",\"offerType\":\"Invalid\",\"resource\":\"");
    resource_write_self(out, resource);
    buffer_text(out, "\",\"offerResourceId\":\"");
    resource_write_rid(out, resource);
    buffer_text(out, "\",\"content\":{\"offerThroughput\":");
    if (resource->throughput.autoscale) {
        buffer_printf(out,
                      "%" PRIu64 ",\"offerAutopilotSettings\":{\"maxThroughput\":%" PRIu64 "}}",
                      units / AUTOSCALE_FLOOR_DIVISOR, units);
    } else {
        buffer_printf(out, "%" PRIu64 "}", units);
    }
    resource_write_stamp(out, resource);
    return RC_OK;
}

static enum rc find_owner(struct call *call)
{
    struct slice id = call->address.segments[1];
    struct rid rid;
    struct resource *owner = rid_parse(id, RID_OFFER, &rid)
                                 ? documents_find(call->service->documents, rid.database)
                                 : NULL;
    if (owner) {
        call->named[owner->kind] = owner;
        call->target = owner;
    }
    if (!owner || owner->throughput.units_per_second == 0) {
        return err_set(&call->err, RC_NOT_FOUND, "the offer '%.*s' does not exist", SLICE_ARG(id));
    }
    return RC_OK;
}

enum rc offer_read(struct call *call)
{
    TRY(find_owner(call));
    TRY(call_write_offer(call, &call->exchange->body, call->target));
    call_reply_status(call, HTTP_STATUS_OK);
    call_reply_etag(call, call->target->version, 0);
    return call_reply_end(call);
}

enum rc offer_replace(struct call *call)
{
    struct json offer;
    TRY(find_owner(call));
    TRY(json_parse(call->exchange->request->body, &call->exchange->arena, &offer, &call->err));
    const struct json *content = json_get(&offer, SLICE("content"));
    const struct json *autoscale = json_get(content, SLICE("offerAutopilotSettings"));
    struct catalog_op change = {.action = CATALOG_SET_THROUGHPUT, .number = call->target->number};
    if (json_is_set(autoscale) != call->target->throughput.autoscale) {
        return err_unsupported(&call->err, "switching between manual and autoscale throughput");
    }
    if (json_is_set(autoscale)) {
        TRY(read_autoscale(call, autoscale, &change.throughput));
    } else {
        change.throughput.units_per_second =
            whole_number(json_get(content, SLICE("offerThroughput")));
        TRY(throughput_check(change.throughput, &call->err));
    }
    return call_change_catalog(call, &change, call_write_offer);
}
