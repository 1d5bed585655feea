/* session_claim.c: a consumer that asks for a session is attached once it has the session's lock,
 * and gives the lock up when it is detached. */
#include "message/encode.h"
#include "servicebus/call.h"
#include "servicebus/consumer.h"
#include "servicebus/envelope.h"

static const uint64_t DEFAULT_TIMEOUT_MS = MINUTE_MS;

static enum rc find_session_filter(const struct amqp_value *source, bool *found,
                                   struct amqp_value *out, struct err *err)
{
    struct amqp_value fields[SOURCE_FIELDS];
    amqp_fields(source, fields, SOURCE_FIELDS);
    struct amqp_items filters = amqp_items_of(&fields[SOURCE_FILTER]);
    *found = false;
    for (struct amqp_value name; amqp_next(&filters, &name) && amqp_next(&filters, out);) {
        if (!slice_is(name.bytes, AMQP_SESSION_FILTER)) {
            return err_unsupported(err, "the filter '%.*s'", SLICE_ARG(name.bytes));
        }
        *found = true;
    }
    return RC_OK;
}

enum rc session_claim_read(struct consumer *consumer, const struct amqp_attach *attach,
                           struct err *err)
{
    bool found = false;
    struct amqp_value filter;
    TRY(find_session_filter(&attach->source, &found, &filter, err));
    if (!found) {
        return RC_OK;
    }
    TRY(envelope_check_id("a session's id", &filter, err));
    struct amqp_value timeout = amqp_lookup(&attach->properties, AZURE_SESSION_TIMEOUT);
    struct session_claim *claim = NEW(struct session_claim);
    claim->timeout_ms = min_u64(amqp_number_or(&timeout, DEFAULT_TIMEOUT_MS), UINT32_MAX);
    claim->link_name = arena_copy(&claim->accept.arena, attach->name);
    buffer_append(&claim->client_source, attach->source.encoded);
    if (filter.type != AMQP_NULL) {
        claim->accept.session = arena_copy(&claim->accept.arena, filter.bytes);
    }
    consumer->session = claim;
    consumer->link.purpose = FOR_RECEIVING_SESSIONS;
    return RC_OK;
}

/* The client's source, with the session's id in the filter: described, if the client's was. */
static void put_source(struct buffer *out, const struct session_claim *claim)
{
    struct amqp_value source = amqp_decode(buffer_slice(&claim->client_source));
    struct amqp_value fields[SOURCE_FIELDS];
    amqp_fields(&source, fields, SOURCE_FIELDS);
    struct slice filter = amqp_lookup(&fields[SOURCE_FILTER], AMQP_SESSION_FILTER).encoded;
    size_t mark = amqp_open_composite(out, AMQP_SOURCE);
    for (size_t i = 0; i < SOURCE_FIELDS; i++) {
        if (i != SOURCE_FILTER) {
            amqp_put_value(out, &fields[i]);
            continue;
        }
        size_t map = amqp_open_map(out);
        amqp_put_symbol(out, SLICE(AMQP_SESSION_FILTER));
        buffer_append(out, slice_head(filter, filter.len - amqp_undescribe(filter).encoded.len));
        amqp_put_string(out, claim->accept.session);
        amqp_close_map(out, map);
    }
    amqp_close_composite(out, mark, SOURCE_FIELDS);
}

static void attach_with_session(struct consumer *consumer)
{
    const struct session_claim *claim = consumer->session;
    struct buffer source = {0};
    struct buffer properties = {0};
    put_source(&source, claim);
    size_t map = amqp_open_map(&properties);
    amqp_put_symbol(&properties, SLICE(AZURE_SESSION_LOCKED_UNTIL));
    amqp_put_long(&properties, azure_ticks_of_ms(claim->accept.locked_until_ms));
    amqp_close_map(&properties, map);
    consumer_start(consumer, (struct amqp_acceptance){.source = buffer_slice(&source),
                                                      .properties = buffer_slice(&properties)});
    buffer_free(&source);
    buffer_free(&properties);
}

static void on_accepted(struct shard_op *op)
{
    struct session_claim *claim = CONTAINER_OF(op, struct session_claim, accept.waiting.op);
    struct consumer *consumer = claim->consumer;
    struct link *link = &consumer->link;
    peer_review_keys(link->peer);
    claim->accepting = false;
    heap_remove(&link->peer->link_wakes, &link->wake);
    if (op->err.code != RC_OK) {
        link_fail(link, &op->err);
    } else {
        link->source.session_lock = claim->accept.session_lock;
        (link->amqp ? attach_with_session : session_claim_end)(consumer);
    }
    link_release(link);
}

void session_claim_start(struct consumer *consumer)
{
    struct link *link = &consumer->link;
    struct session_claim *claim = consumer->session;
    claim->consumer = consumer;
    claim->accepting = true;
    claim->accept.waiting.source = link->source;
    claim->accept.waiting.wait = true;
    link_wake_at(link, connection_now_ms(link->peer->connection) + claim->timeout_ms);
    link_hold_for(link, &claim->accept.waiting.op, on_accepted);
    broker_accept_session(peer_broker(link->peer), &claim->accept);
}

void session_claim_end(struct consumer *consumer)
{
    struct link *link = &consumer->link;
    if (consumer->session->accepting) {
        consumer_stop_waiting(consumer, &consumer->session->accept.waiting, true);
    } else if (link->source.session_lock != 0) {
        struct call *call = call_new(link, NULL);
        call->session.source = link->source;
        call->session.action = SESSION_RELEASE;
        link->source.session_lock = 0;
        broker_use_session(call_start(call), &call->session);
    }
}

void session_claim_free(struct session_claim *claim)
{
    if (claim) {
        arena_free(&claim->accept.arena);
        buffer_free(&claim->client_source);
        free(claim);
    }
}

static struct slice id_of(const struct session_claim *claim)
{
    return claim->accept.session;
}

static struct slice link_name_of(const struct session_claim *claim)
{
    return claim->link_name;
}

/* From the newest link, since an older one may still be attached after its lock has expired. */
static bool find(const struct peer *peer, struct slice (*key_of)(const struct session_claim *),
                 struct slice key, struct source *source)
{
    for (struct list_node *node = peer->links.last; node; node = node->previous) {
        struct link *link = link_at(node);
        if (link->source.session_lock != 0 && link->source.entity == source->entity &&
            link->source.subqueue == source->subqueue &&
            slice_equal(key_of(consumer_of(link)->session), key)) {
            *source = link->source;
            return true;
        }
    }
    return false;
}

bool session_claim_find_by_id(const struct peer *peer, struct slice id, struct source *source)
{
    return find(peer, id_of, id, source);
}

bool session_claim_find_by_link(const struct peer *peer, struct slice name, struct source *source)
{
    return name.ptr && find(peer, link_name_of, name, source);
}
