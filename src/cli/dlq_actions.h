/* dlq_actions.h: what `holdfast dlq` does, once its usage has been checked. */
#pragma once

#include "cli/entity_call.h"

enum {
    DLQ_ACTION_OPERAND,
    DLQ_ENTITY_OPERAND,
    DLQ_FILE_OPERAND,
    DLQ_MAX_OPERANDS
};

typedef enum rc dlq_action(struct entity_remote *entity, struct err *err);

/* dlq_reading.c */
dlq_action dlq_list;
dlq_action dlq_reasons;
dlq_action dlq_show;
dlq_action dlq_export;

/* Each answer lives in the remote's arena: the letter that --sequence names, and the reasons of
 * those that --reason and --search let through. */
enum rc dlq_fetch_letter(struct entity_remote *entity, struct json *out, struct err *err);
enum rc dlq_fetch_reasons(struct entity_remote *entity, struct json *out, struct err *err);

/* dlq_mending.c */
dlq_action dlq_resubmit;
dlq_action dlq_purge;
