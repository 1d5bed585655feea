/* namespace.h: a broker on a rig. Errors go to test_err. */
#pragma once

#include "broker/broker.h"
#include "support/rig.h"

struct test_namespace {
    struct site *site;
    struct rig *rig;
    struct broker *broker;
};

void namespace_start(struct test_namespace *space, struct site *site);
void namespace_stop(struct test_namespace *space);

/* Also closes and reopens the store. */
void namespace_restart(struct test_namespace *space);

/* `queue` gives the settings and gets the description. */
enum rc namespace_administer(struct test_namespace *space, enum entity_action action,
                             const char *name, struct queue_description *queue);

/* Each submits the op and does not wait. */
void namespace_send(struct test_namespace *space, struct send_op *send);
void namespace_receive(struct test_namespace *space, struct receive_op *receive);
void namespace_settle(struct test_namespace *space, struct settle_op *settle);
