/* parking.c: takes the events that a consumer group has given up on, as its dead letters. */
#include "broker/arrival.h"
#include "broker/change.h"
#include "broker/entity.h"

#include <inttypes.h>

static enum rc check_origin(const struct arrival *arrival, struct err *err)
{
    const struct amqp_value *properties = &arrival->message.application_properties;
    struct amqp_value reason = amqp_lookup(properties, DEAD_LETTER_REASON);
    uint64_t partition_count = owner_of(arrival->entity)->settings.partition_count;
    uint64_t number = 0;
    if (!azure_read_whole_number(properties, PARKED_PARTITION, &number) ||
        number >= partition_count) {
        return err_set(err, RC_INVALID,
                       "a parked event needs the property " PARKED_PARTITION ", from 0 to %" PRIu64,
                       partition_count - 1);
    }
    if (!azure_read_whole_number(properties, PARKED_SEQUENCE, &number)) {
        return err_set(err, RC_INVALID,
                       "a parked event needs the property " PARKED_SEQUENCE ", a whole number");
    }
    if (amqp_text(&reason).len == 0) {
        return err_set(err, RC_INVALID,
                       "a parked event needs the property " DEAD_LETTER_REASON ", some text");
    }
    return RC_OK;
}

static enum rc check_parking(struct change *change, struct turn *turn, struct err *err)
{
    const struct send_op *send = CONTAINER_OF(change, struct send_op, change);
    struct entity *group = NULL;
    uint64_t bytes = 0;
    TRY(entity_numbered(turn->tenant, send->entity, &group, err));
    for (size_t i = 0; i < send->count; i++) {
        struct arrival arrival;
        arrival_read(&arrival, group, send->messages[i]);
        TRY(check_origin(&arrival, err));
        bytes += send->messages[i].len;
    }
    return entity_check_room(owner_of(group), bytes, err);
}

static void make_parking(struct change *change, struct turn *turn)
{
    const struct send_op *send = CONTAINER_OF(change, struct send_op, change);
    struct entity *group = NULL;
    if (entity_numbered(turn->tenant, send->entity, &group, &change->op.err) != RC_OK) {
        return;
    }
    for (size_t i = 0; i < send->count; i++) {
        struct arrival arrival;
        arrival_read(&arrival, group, send->messages[i]);
        arrival_park(&arrival, turn);
    }
}

const struct change_type park_change = {.check = check_parking, .make = make_parking};

void broker_park(struct broker *broker, struct send_op *send)
{
    change_submit(broker, &send->change, FORM_PARK);
}
