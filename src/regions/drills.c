/* drills.c: failures on request. A region stores its own drill, so all its nodes take part. */
#include "regions/state.h"

const char *injected_fault_name(enum injected_fault fault)
{
    static const char *const names[FAULT_KINDS] = {"none", "429", "503", "latency"};
    return names[fault];
}

enum rc check_not_isolated(struct regions *regions, struct err *err)
{
    if (atomic_load(&regions->conditions.is_isolated)) {
        return err_set(err, RC_UNAVAILABLE, "a drill has isolated the region");
    }
    return RC_OK;
}

static void carry_order(struct courier *courier, struct drill_order *order)
{
    CARRY(courier, order->action);
    CARRY(courier, order->ms);
    CARRY(courier, order->fault);
    CARRY(courier, order->fault_rate);
    CARRY(courier, order->fault_duration_ms);
}

static void obey(struct drill *drill, struct drill_order order, uint64_t now_ms)
{
    switch (order.action) {
    case DRILL_FAIL:
        drill->is_failed = true;
        drill->is_isolated = true;
        break;
    case DRILL_ISOLATE:
        drill->is_isolated = true;
        break;
    case DRILL_DELAY:
        drill->delay_ms = order.ms;
        break;
    case DRILL_INJECT:
        drill->fault = order.fault;
        drill->fault_rate = order.fault_rate;
        drill->latency_ms = order.ms;
        drill->fault_until_ms = now_ms + order.fault_duration_ms;
        break;
    default:
        *drill = (struct drill){0};
    }
}

enum rc serve_drill(struct regions *regions, struct reader request, struct buffer *answer,
                    struct err *err)
{
    (void)answer;
    struct courier courier = {.in = request};
    struct drill_order order;
    carry_order(&courier, &order);
    if (courier.in.failed || order.action >= DRILL_ACTIONS || order.fault >= FAULT_KINDS) {
        return err_set(err, RC_INVALID, "the drill is malformed");
    }
    pthread_mutex_lock(&regions->editing);
    struct drill drill = documents_drill(regions->documents);
    obey(&drill, order, documents_host(regions->documents)->wall_ms());
    enum rc rc = documents_set_drill(regions->documents, drill, err);
    pthread_mutex_unlock(&regions->editing);
    return rc;
}

enum rc regions_drill(struct regions *regions, struct slice name, struct drill_order order,
                      struct err *err)
{
    uint32_t member = 0;
    TRY(find_member(regions, name, &member, err));
    struct buffer request = {0};
    struct buffer answer = {0};
    carry_order(&(struct courier){.out = &request}, &order);
    enum rc rc = call_member(regions, member, CALL_DRILL, buffer_slice(&request), &answer, err);
    buffer_free(&request);
    buffer_free(&answer);
    return rc;
}
