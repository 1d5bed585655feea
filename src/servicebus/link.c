/* link.c: decides what an attaching link is for and whether it may be, and tracks its lifetime. */
#include "servicebus/link.h"

#include "servicebus/call.h"

static const size_t MAX_PLAIN_REQUEST_SIZE = 64 * KIB;
enum {
    REQUEST_CREDIT = 256
};

struct amqp_error link_error(const struct link *link, struct err *cause)
{
    peer_note_refusal(link->peer);
    if (cause->code == RC_NOT_FOUND && link->path[0] &&
        !slice_starts_with(slice_from(cause->text), SLICE(ENTITY_NOT_FOUND_START))) {
        entity_not_found(slice_from(link->path), cause);
    }
    return (struct amqp_error){azure_condition_of(cause->code), slice_from(cause->text)};
}

void link_fail(struct link *link, struct err *cause)
{
    if (link->amqp) {
        struct amqp_error error = link_error(link, cause);
        amqp_link_close(link->amqp, &error);
    }
}

void link_answer(struct link *link, const struct receipt *receipt, struct err *result)
{
    if (!link->amqp) {
        return;
    }
    if (receipt->settled) {
        /* Closing is the only way left to tell of a failure. A lost lock is not worth that: the
         * message will come again. */
        if (result->code != RC_OK && result->code != RC_LOCK_LOST) {
            link_fail(link, result);
        }
    } else if (result->code != RC_OK) {
        struct amqp_error error = link_error(link, result);
        amqp_link_settle(link->amqp, receipt->id, AMQP_REJECTED, &error);
    } else if (receipt->transaction != 0) {
        amqp_link_settle_in(link->amqp, receipt->id, receipt->transaction, receipt->outcome);
    } else {
        amqp_link_settle(link->amqp, receipt->id, receipt->outcome, NULL);
    }
}

enum rc link_check_size(const struct link *link, const struct amqp_incoming *incoming,
                        struct err *err)
{
    if (incoming->size > link->max_message_size) {
        return err_set(err, RC_TOO_BIG, "the message has %zu bytes and the limit is %zu",
                       incoming->size, link->max_message_size);
    }
    return RC_OK;
}

void link_grant_requests(struct link *link)
{
    if (link->amqp && amqp_link_credit(link->amqp) <= REQUEST_CREDIT / 2) {
        amqp_link_grant(link->amqp, REQUEST_CREDIT);
    }
}

void link_hold(struct link *link)
{
    link->holds++;
    connection_hold(link->peer->connection);
}

void link_hold_for(struct link *link, struct shard_op *op, void (*done)(struct shard_op *))
{
    link_hold(link);
    op->reply_to = connection_executor(link->peer->connection);
    op->done = done;
}

static void free_link(struct task *task)
{
    struct link *link = CONTAINER_OF(task, struct link, last_task);
    if (link->type->free) {
        link->type->free(link);
    }
    connection_release(link->peer->connection);
    free(link->path);
    free(link->onward_path);
    free(link->client_address);
    free(link);
}

/* Releasing the connection also sends whatever has been written. */
void link_release(struct link *link)
{
    struct connection *connection = link->peer->connection;
    if (--link->holds > 0) {
        connection_release(connection);
    } else {
        /* Later, since the link's own hooks may be what closed it. */
        executor_post(connection_executor(connection), &link->last_task, free_link);
    }
}

void link_wake_at(struct link *link, uint64_t steady_ms)
{
    struct peer *peer = link->peer;
    heap_set(&peer->link_wakes, &link->wake, steady_ms);
    peer_wake_by(peer, steady_ms);
}

bool link_is_throttled(struct link *link, struct throttle *throttle, enum direction direction)
{
    uint64_t now_ms = connection_now_ms(link->peer->connection);
    uint64_t delay_ms = throttle_delay_ms(throttle, direction, now_ms);
    if (delay_ms > 0) {
        link_wake_at(link, now_ms + delay_ms);
    }
    return delay_ms > 0;
}

void link_on_detached(struct link *link)
{
    link->amqp = NULL;
    list_remove(&link->peer->links, &link->node);
    heap_remove(&link->peer->link_wakes, &link->wake);
    if (link->type->detached) {
        link->type->detached(link);
    }
    link_release(link);
}

void link_accept(struct link *link, struct amqp_acceptance acceptance)
{
    acceptance.max_message_size = link->max_message_size;
    amqp_link_accept(link->amqp, &acceptance);
    link->accepted = true;
}

enum rc link_check_rights(const struct link *link, struct err *err)
{
    const struct claims *claims = &link->peer->claims;
    unsigned needed = link->type->rights;
    if (needed == 0) {
        return RC_OK;
    }
    TRY(claims_check(claims, slice_from(link->path), needed, clock_wall_ms(), err));
    if (!link->onward_path) {
        return RC_OK;
    }
    return claims_check(claims, slice_from(link->onward_path), needed, clock_wall_ms(), err);
}

static void on_looked_up(struct call *call)
{
    if (call->op.err.code != RC_OK) {
        link_fail(call->link, &call->op.err);
    } else if (call->link->amqp) {
        call->found(call->link, &call->open);
    }
}

enum rc link_look_up(struct link *link, const char *path,
                     void (*found)(struct link *link, const struct open_op *open), struct err *err)
{
    struct entity_path parsed;
    TRY(path_parse(slice_from(path), &parsed, err));
    struct call *call = call_new(link, on_looked_up);
    call->found = found;
    call->open.name = parsed.name;
    call->open.subqueue = parsed.subqueue;
    call->open.purpose = link->purpose;
    /* It keeps the link alive even after a detach. */
    call->memory += link->type->size + strlen(path) + strlen(link->client_address);
    broker_open_entity(call_start(call), &call->open);
    return RC_OK;
}

static void take_entity(struct link *link, const struct open_op *open)
{
    link->source = (struct source){open->entity, open->subqueue};
    link->kind = open->kind;
    link->hub = open->hub;
}

static void on_successor_found(struct link *link, const struct open_op *open)
{
    if ((open->kind == ENTITY_HUB) == (link->kind == ENTITY_HUB)) {
        take_entity(link, open);
        return;
    }
    struct err cause;
    err_set(&cause, RC_FORBIDDEN, "'%s' is now a %s", link->path, entity_kind_name(open->kind));
    link_fail(link, &cause);
}

void link_follow_entity(struct link *link, const struct err *result)
{
    struct err err;
    if (result->code == RC_NOT_FOUND && link->amqp &&
        link_look_up(link, link->path, on_successor_found, &err) != RC_OK) {
        link_fail(link, &err);
    }
}

static void on_entity_found(struct link *link, const struct open_op *open)
{
    take_entity(link, open);
    link->max_message_size = open->max_message_size;
    link->type->opened(link);
}

static enum rc start_opening(struct link *link, const struct amqp_attach *attach, struct err *err)
{
    if (link->type->read_attach) {
        TRY(link->type->read_attach(link, attach, err));
    }
    TRY(link_check_rights(link, err));
    if (link->type->rights != 0) {
        return link_look_up(link, link->path, on_entity_found, err);
    }
    link->max_message_size = MAX_PLAIN_REQUEST_SIZE;
    link->type->opened(link);
    return RC_OK;
}

static struct slice address_of(const struct amqp_value *terminus)
{
    struct amqp_value address;
    amqp_fields(terminus, &address, 1);
    return terminus->descriptor == AMQP_COORDINATOR ? SLICE_NONE : amqp_text(&address);
}

static const struct link_type *type_for(const struct amqp_attach *attach, struct slice path)
{
    if (!attach->we_send && attach->target.descriptor == AMQP_COORDINATOR) {
        return &coordinator_type;
    }
    if (slice_is_nocase(path, "$cbs") || slice_is_nocase(path, "$management")) {
        return attach->we_send ? &open_reply_type : &open_request_type;
    }
    if (slice_strip_suffix(&path, "/$management")) {
        return attach->we_send ? &reply_type : &request_type;
    }
    struct entity_path parsed = {0};
    struct err told_on_lookup;
    path_parse(path, &parsed, &told_on_lookup);
    if (attach->we_send) {
        return parsed.partition.ptr ? &reader_type : &consumer_type;
    }
    return parsed.name.is_consumer_group ? &parker_type : &producer_type;
}

void link_open(struct peer *peer, struct amqp_link *amqp, const struct amqp_attach *attach)
{
    struct slice path =
        path_of_address(address_of(attach->we_send ? &attach->source : &attach->target));
    const struct link_type *type = type_for(attach, path);
    struct link *link = mem_zeroed(1, type->size);
    link->type = type;
    link->peer = peer;
    link->amqp = amqp;
    link->purpose = type->purpose;
    link->path = mem_string(path);
    link->client_address =
        mem_string(address_of(attach->we_send ? &attach->target : &attach->source));
    list_append(&peer->links, &link->node);
    amqp_link_set_user(amqp, link);
    link_hold(link); /* Until it is detached. */

    struct err err;
    if (start_opening(link, attach, &err) != RC_OK) {
        link_fail(link, &err);
    }
}
