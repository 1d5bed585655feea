#include "support/namespace.h"

void namespace_start(struct test_namespace *space, struct site *site)
{
    space->site = site;
    space->rig = rig_new(site);
    assert_ok(broker_open(&space->rig->host, 1, &space->broker, &test_err));
}

void namespace_stop(struct test_namespace *space)
{
    rig_free(space->rig);
    broker_close(space->broker);
}

void namespace_restart(struct test_namespace *space)
{
    namespace_stop(space);
    site_reopen(space->site);
    namespace_start(space, space->site);
}

enum rc namespace_administer(struct test_namespace *space, enum entity_action action,
                             const char *name, struct queue_description *queue)
{
    struct entity_op entity = {.action = action, .name = slice_from(name), .queue = *queue};
    rig_prepare(space->rig, &entity.op);
    broker_administer(space->broker, &entity);
    enum rc rc = rig_outcome(space->rig, &entity.op);
    *queue = entity.queue;
    return rc;
}

void namespace_send(struct test_namespace *space, struct send_op *send)
{
    rig_prepare(space->rig, &send->op);
    broker_send(space->broker, send);
}

void namespace_receive(struct test_namespace *space, struct receive_op *receive)
{
    rig_prepare(space->rig, &receive->op);
    broker_receive(space->broker, receive);
}

void namespace_settle(struct test_namespace *space, struct settle_op *settle)
{
    rig_prepare(space->rig, &settle->op);
    broker_settle(space->broker, settle);
}
