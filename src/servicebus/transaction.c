#include "servicebus/transaction.h"

#include "message/sections.h"

enum {
    MAX_MESSAGES = 100, /* Azure's limit, like the next. */
    TIMEOUT_MINUTES = 2,
    MAX_CHANGES = 5000,
    MAX_OPEN_TRANSACTIONS = 5000, /* On a connection. */
};
static const size_t MAX_BYTES = 64 * MIB;

struct coordinator {
    struct link link;
    struct list transactions; /* The open ones, oldest first. */
};

/* It holds its coordinator, and the link of each of its changes. */
struct transaction {
    struct transaction_op commit;
    struct coordinator *coordinator;
    uint64_t number;
    uint64_t due_ms;
    struct map_node by_number;
    struct list_node node;

    size_t trials; /* That have joined and not been taken. */
    size_t messages;
    size_t bytes;
    struct err fault; /* The first. */

    bool is_closed;
    bool commits;
    struct receipt discharge;
};

static struct coordinator *coordinator_of(struct link *link)
{
    return CONTAINER_OF(link, struct coordinator, link);
}

static struct transaction *transaction_at(struct list_node *node)
{
    return CONTAINER_OF(node, struct transaction, node);
}

static enum rc find_open(const struct peer *peer, uint64_t number, struct transaction **out,
                         struct err *err)
{
    struct map_node *node = map_find(&peer->transactions, KEY_OF(number));
    if (!node) {
        return err_set(err, RC_NO_TRANSACTION,
                       "the transaction is not open: it has ended, or was rolled back after %d "
                       "minutes",
                       TIMEOUT_MINUTES);
    }
    *out = CONTAINER_OF(node, struct transaction, by_number);
    return RC_OK;
}

static void note_fault(struct transaction *transaction, const struct err *cause)
{
    if (transaction->fault.code == RC_OK) {
        transaction->fault = *cause;
        err_prefix(&transaction->fault, "the transaction was rolled back");
    }
}

static void finish(struct transaction *transaction, struct err *result)
{
    struct link *link = &transaction->coordinator->link;
    bool is_committed = transaction->commits && result->code == RC_OK;
    for (struct list_node *node; (node = list_shift(&transaction->commit.changes));) {
        struct call *call = CONTAINER_OF(node, struct call, change.in_transaction);
        if (is_committed && call->committed) {
            call->committed(call);
        }
        link_release(call->link);
        call_free(call);
    }
    link_answer(link, &transaction->discharge, result);
    link->peer->transaction_bytes -= transaction->bytes;
    free(transaction);
    link_release(link);
}

static void on_committed(struct shard_op *op)
{
    struct transaction *transaction = CONTAINER_OF(op, struct transaction, commit.op);
    struct link *link = &transaction->coordinator->link;
    finish(transaction, &op->err);
    peer_end_write(link->peer, 0);
    link_release(link);
}

/* A closed transaction still waits for its trials, any of which may fail. */
static void end_if_ready(struct transaction *transaction)
{
    struct link *link = &transaction->coordinator->link;
    if (!transaction->is_closed || transaction->trials > 0) {
        return;
    }
    if (!transaction->commits) {
        finish(transaction, &(struct err){RC_OK});
    } else if (transaction->fault.code != RC_OK || transaction->commit.changes.count == 0) {
        finish(transaction, &transaction->fault);
    } else {
        peer_begin_write(link->peer, 0);
        link_hold_for(link, &transaction->commit.op, on_committed);
        broker_commit(peer_broker(link->peer), &transaction->commit);
    }
}

static void close_transaction(struct transaction *transaction, bool commits,
                              struct receipt discharge)
{
    struct coordinator *coordinator = transaction->coordinator;
    map_remove(&coordinator->link.peer->transactions, &transaction->by_number);
    list_remove(&coordinator->transactions, &transaction->node);
    transaction->is_closed = true;
    transaction->commits = commits;
    transaction->discharge = discharge;
    end_if_ready(transaction);
}

static void roll_back_unasked(struct transaction *transaction)
{
    close_transaction(transaction, false, (struct receipt){.settled = true});
}

enum rc transaction_join(struct call *call, uint64_t number)
{
    struct err *err = &call->op.err;
    if (number == 0) {
        return RC_OK;
    }
    TRY(find_open(call->link->peer, number, &call->transaction, err));
    struct transaction *transaction = call->transaction;
    call->change.trial = true;
    transaction->trials++;
    if (transaction->commit.changes.count + transaction->trials > MAX_CHANGES ||
        transaction->bytes > MAX_BYTES) {
        return err_set(err, RC_QUOTA, "a transaction may have %d operations and %zu MB",
                       MAX_CHANGES, MAX_BYTES / MIB);
    }
    return RC_OK;
}

void transaction_spoil(struct peer *peer, uint64_t number, const struct err *cause)
{
    struct transaction *transaction = NULL;
    struct err none;
    if (find_open(peer, number, &transaction, &none) == RC_OK) {
        note_fault(transaction, cause);
    }
}

enum rc transaction_count_messages(struct transaction *transaction, size_t count, struct err *err)
{
    transaction->messages += count;
    if (transaction->messages > MAX_MESSAGES) {
        return err_set(err, RC_QUOTA, "a transaction may send %d messages", MAX_MESSAGES);
    }
    return RC_OK;
}

void transaction_take(struct transaction *transaction, struct call *call)
{
    transaction->trials--;
    if (call->op.err.code == RC_OK) {
        transaction->bytes += call_memory(call);
        call->link->peer->transaction_bytes += call_memory(call);
        link_hold(call->link);
        list_append(&transaction->commit.changes, &call->change.in_transaction);
    } else {
        note_fault(transaction, &call->op.err);
        call_free(call);
    }
    end_if_ready(transaction);
}

/* The coordinator's link */

static void roll_back_overdue(struct link *link)
{
    LIST_EACH (node, &coordinator_of(link)->transactions) {
        if (transaction_at(node)->due_ms > connection_now_ms(link->peer->connection)) {
            link_wake_at(link, transaction_at(node)->due_ms);
            return;
        }
        roll_back_unasked(transaction_at(node));
    }
}

static enum rc declare(struct link *link, const struct amqp_value *request, struct receipt receipt,
                       struct err *err)
{
    struct peer *peer = link->peer;
    struct amqp_value global_id;
    amqp_fields(request, &global_id, 1);
    if (global_id.type != AMQP_NULL) {
        return err_unsupported(err, "distributed transactions");
    }
    /* This needs no token: SDKs declare a transaction before they open the links that it uses. */
    if (map_count(&peer->transactions) >= MAX_OPEN_TRANSACTIONS) {
        return err_set(err, RC_QUOTA, "a connection may have %d open transactions",
                       MAX_OPEN_TRANSACTIONS);
    }
    struct transaction *transaction = NEW(struct transaction);
    transaction->coordinator = coordinator_of(link);
    transaction->number = ++peer->last_transaction;
    transaction->due_ms = connection_now_ms(peer->connection) + TIMEOUT_MINUTES * MINUTE_MS;
    map_add(&peer->transactions, &transaction->by_number, KEY_OF(transaction->number));
    list_append(&transaction->coordinator->transactions, &transaction->node);
    link_hold(link);
    receipt.outcome = AMQP_DECLARED;
    receipt.transaction = transaction->number;
    link_answer(link, &receipt, &(struct err){RC_OK});
    roll_back_overdue(link);
    return RC_OK;
}

static enum rc discharge(struct link *link, const struct amqp_value *request,
                         struct receipt receipt, struct err *err)
{
    struct amqp_value fields[DISCHARGE_FIELDS];
    struct transaction *transaction = NULL;
    amqp_fields(request, fields, DISCHARGE_FIELDS);
    uint64_t number = amqp_transaction_number(&fields[DISCHARGE_TRANSACTION]);
    TRY(find_open(link->peer, number, &transaction, err));
    if (transaction->coordinator != coordinator_of(link)) {
        return err_set(err, RC_NO_TRANSACTION, "the transaction was declared on another link");
    }
    close_transaction(transaction, !amqp_is_true(&fields[DISCHARGE_FAIL]), receipt);
    return RC_OK;
}

static enum rc serve(struct link *link, const struct amqp_incoming *incoming,
                     struct receipt receipt, struct err *err)
{
    struct amqp_message message;
    TRY(link_check_size(link, incoming, err));
    TRY(amqp_message_parse(incoming->payload, &message, err));
    /* The section's descriptor comes first, and then the request's own. */
    struct amqp_value request = amqp_undescribe(amqp_message_value(&message).encoded);
    if (request.descriptor == AMQP_DECLARE) {
        return declare(link, &request, receipt, err);
    }
    if (request.descriptor == AMQP_DISCHARGE) {
        return discharge(link, &request, receipt, err);
    }
    return err_set(err, RC_INVALID, "a coordinator takes only declare and discharge");
}

static void on_message(struct link *link, const struct amqp_incoming *incoming)
{
    struct receipt receipt = {incoming->id, incoming->settled, AMQP_ACCEPTED};
    struct err err;
    if (serve(link, incoming, receipt, &err) != RC_OK) {
        link_answer(link, &receipt, &err);
    }
    link_grant_requests(link);
}

static void on_opened(struct link *link)
{
    link_accept(link, (struct amqp_acceptance){0});
    link_grant_requests(link);
}

static void on_detached(struct link *link)
{
    LIST_EACH (node, &coordinator_of(link)->transactions) {
        roll_back_unasked(transaction_at(node));
    }
}

const struct link_type coordinator_type = {
    .size = sizeof(struct coordinator),
    .opened = on_opened,
    .message = on_message,
    .woken = roll_back_overdue,
    .detached = on_detached,
};
