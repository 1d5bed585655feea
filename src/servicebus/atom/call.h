/* call.h: an administration request whose token has been accepted, and the handlers that take one.
 * Everything in this folder runs on the connection's loop. */
#pragma once

#include "broker/administration.h"
#include "http/server.h"
#include "servicebus/atom/resource.h"
#include "servicebus/sas.h"
#include "xml/xml.h"

/* Lives in its exchange's arena, and so ends with the reply. */
struct atom_call {
    struct http_exchange *exchange;
    const struct namespaces *namespaces;
    struct grant grant;
    struct slice origin; /* Such as "https://host:5300". It holds nothing that XML must escape. */
    struct resource resource;
    enum administration_action action;
    const struct xml_element *description; /* What the body holds, to create or update. */
};

/* A handler either fails, or sees to it that the call is answered. */
enum rc atom_describe_namespace(struct atom_call *call, struct err *err);
enum rc atom_administer_entity(struct atom_call *call, struct err *err);
enum rc atom_list_entities(struct atom_call *call, struct err *err);
enum rc atom_administer_rule(struct atom_call *call, struct err *err);
enum rc atom_list_rules(struct atom_call *call, struct err *err);
enum rc atom_describe_partitions(struct atom_call *call, struct err *err); /* Or one of them. */

/* Readies an op to be handed to the broker that it returns. */
static inline struct broker *atom_prepare(const struct atom_call *call, struct shard_op *op,
                                          void (*done)(struct shard_op *op))
{
    op->reply_to = connection_executor(call->exchange->connection);
    op->done = done;
    return call->grant.space->broker;
}
