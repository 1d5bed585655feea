/* link.c: decides what an attaching link is for and whether it may be, and tracks its lifetime. */
#include "servicebus/peer.h"

static const size_t MAX_REQUEST_SIZE = 64 * KIB;

/* An attach that waits for the broker to find its queue. */
struct lookup {
    struct entity_op entity;
    struct link *link;
    size_t memory; /* Its own and the link's, which it keeps alive even after a detach. */
};

struct slice condition_of(enum rc code)
{
    static const char *const conditions[RC_COUNT] = {
        [RC_INVALID] = "com.microsoft:argument-error",
        [RC_UNAUTHORIZED] = "amqp:unauthorized-access",
        [RC_FORBIDDEN] = "amqp:not-allowed",
        [RC_NOT_FOUND] = "amqp:not-found",
        [RC_EXISTS] = "com.microsoft:entity-already-exists",
        [RC_PRECONDITION] = "amqp:precondition-failed",
        [RC_TOO_BIG] = "amqp:link:message-size-exceeded",
        [RC_QUOTA] = "amqp:resource-limit-exceeded",
        [RC_LOCK_LOST] = "com.microsoft:message-lock-lost",
        [RC_TIMEOUT] = "com.microsoft:timeout",
        [RC_UNSUPPORTED] = "amqp:not-implemented",
        [RC_UNAVAILABLE] = "com.microsoft:server-busy",
        [RC_CORRUPT] = "amqp:internal-error",
    };
    return slice_from(conditions[code]);
}

struct amqp_error link_error(const struct link *link, struct err *cause)
{
    if (cause->code == RC_NOT_FOUND) {
        path_not_found(slice_from(link->path), cause);
    }
    return (struct amqp_error){condition_of(cause->code), slice_from(cause->text)};
}

void link_fail(struct link *link, struct err *cause)
{
    if (link->amqp) {
        struct amqp_error error = link_error(link, cause);
        amqp_link_close(link->amqp, &error);
    }
}

void link_settle(struct link *link, uint32_t id, enum amqp_descriptor outcome, struct err *result)
{
    if (!link->amqp) {
        return;
    }
    if (result->code == RC_OK) {
        amqp_link_settle(link->amqp, id, outcome, NULL);
    } else {
        struct amqp_error error = link_error(link, result);
        amqp_link_settle(link->amqp, id, AMQP_REJECTED, &error);
    }
}

void link_answer(struct link *link, const struct amqp_incoming *incoming, struct err *result)
{
    if (!incoming->settled) {
        link_settle(link, incoming->id, AMQP_ACCEPTED, result);
    } else if (result->code != RC_OK) {
        link_fail(link, result); /* The only way left to say that it was not taken. */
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

static void hold(struct link *link)
{
    link->holds++;
    connection_hold(link->peer->connection);
}

void link_hold_for(struct link *link, struct shard_op *op, void (*done)(struct shard_op *))
{
    hold(link);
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

void link_on_detached(struct link *link)
{
    link->amqp = NULL;
    list_remove(&link->peer->links, &link->node);
    if (link->accepted && link->type->detached) {
        link->type->detached(link);
    }
    link_release(link);
}

static void accept_link(struct link *link)
{
    amqp_link_accept(link->amqp, link->max_message_size);
    link->accepted = true;
    link->type->accepted(link);
}

static void on_queue_found(struct shard_op *op)
{
    struct lookup *lookup = CONTAINER_OF(op, struct lookup, entity.op);
    struct link *link = lookup->link;
    if (op->err.code != RC_OK) {
        link_fail(link, &op->err);
    } else if (link->amqp) {
        link->source.queue = lookup->entity.queue.number;
        link->max_message_size = lookup->entity.queue.settings.max_message_kilobytes * KIB;
        accept_link(link);
    }
    peer_end_write(link->peer, lookup->memory);
    free(lookup);
    link_release(link);
}

static enum rc refuse_missing_features(const struct amqp_attach *attach, struct err *err)
{
    struct amqp_value source[SOURCE_FIELDS];
    amqp_fields(&attach->source, source, SOURCE_FIELDS);
    struct amqp_items filters = amqp_items_of(&source[SOURCE_FILTER]);
    struct amqp_value filter;
    if (attach->we_send && amqp_next(&filters, &filter)) {
        return slice_is(filter.bytes, "com.microsoft:session-filter")
                   ? err_unsupported(err, "sessions")
                   : err_unsupported(err, "the filter '%.*s'", SLICE_ARG(filter.bytes));
    }
    if (attach->we_send && attach->sender_settles == AMQP_SENDS_SETTLED) {
        return err_unsupported(err, "receive-and-delete; use peek-lock");
    }
    if (amqp_lookup(&attach->properties, "com.microsoft:transfer-destination-address").type) {
        return err_unsupported(err, "sending by way of another entity");
    }
    return RC_OK;
}

static enum rc look_up_queue(struct link *link, const struct amqp_attach *attach, struct err *err)
{
    struct slice path = slice_from(link->path);
    struct entity_path entity;
    if (attach->target.descriptor == AMQP_COORDINATOR) {
        return err_unsupported(err, "transactions");
    }
    if (!claims_cover(&link->peer->claims, path, clock_wall_ms())) {
        return err_set(err, RC_UNAUTHORIZED, "no valid token has been put for '%s'", link->path);
    }
    TRY(path_parse(path, &entity, err));
    if (!entity.management) {
        TRY(refuse_missing_features(attach, err));
    }
    if (link->type == &producer_type && entity.subqueue != SUBQUEUE_ACTIVE) {
        return err_set(err, RC_FORBIDDEN, "messages cannot be sent to a dead-letter queue");
    }
    link->source.subqueue = entity.subqueue;
    struct lookup *lookup = NEW(struct lookup);
    lookup->link = link;
    lookup->entity.action = ENTITY_DESCRIBE;
    lookup->entity.name = entity.queue;
    lookup->memory = sizeof *lookup + link->type->size + path.len + strlen(link->client_address);
    peer_begin_write(link->peer, lookup->memory);
    link_hold_for(link, &lookup->entity.op, on_queue_found);
    broker_administer(link->peer->service->broker, &lookup->entity);
    return RC_OK;
}

static struct slice address_of(const struct amqp_value *terminus)
{
    struct amqp_value address;
    amqp_fields(terminus, &address, 1);
    return amqp_text(&address);
}

void link_open(struct peer *peer, struct amqp_link *amqp, const struct amqp_attach *attach)
{
    struct slice path =
        path_of_address(address_of(attach->we_send ? &attach->source : &attach->target));
    struct slice entity = path;
    bool is_cbs = slice_is_nocase(path, "$cbs");
    bool is_node = is_cbs || slice_strip_suffix(&entity, "/$management");
    const struct link_type *if_sending = is_node ? &reply_type : &consumer_type;
    const struct link_type *if_receiving = is_node ? &request_type : &producer_type;
    const struct link_type *type = attach->we_send ? if_sending : if_receiving;

    struct link *link = mem_zeroed(1, type->size);
    link->type = type;
    link->peer = peer;
    link->amqp = amqp;
    link->is_cbs = is_cbs;
    link->path = mem_string(path);
    link->client_address =
        mem_string(address_of(attach->we_send ? &attach->target : &attach->source));
    list_append(&peer->links, &link->node);
    amqp_link_set_user(amqp, link);
    hold(link); /* Until it is detached. */

    struct err err;
    if (is_cbs) {
        link->max_message_size = MAX_REQUEST_SIZE;
        accept_link(link);
    } else if (look_up_queue(link, attach, &err) != RC_OK) {
        link_fail(link, &err);
    }
}
