/* definition.h: a subscription's rule, as a client states it. Its slices are borrowed. */
#pragma once

#include "base/binary.h"

/* These values are stored. */
enum filter_kind {
    FILTER_TRUE,
    FILTER_FALSE,
    FILTER_SQL,
    FILTER_CORRELATION,
    FILTER_KINDS
};

/* In the order in which AMQP lists them. */
enum correlation_field {
    CORRELATION_ID,
    CORRELATION_MESSAGE_ID,
    CORRELATION_TO,
    CORRELATION_REPLY_TO,
    CORRELATION_LABEL,
    CORRELATION_SESSION_ID,
    CORRELATION_REPLY_TO_SESSION_ID,
    CORRELATION_CONTENT_TYPE,
    CORRELATION_FIELDS
};

/* Whatever was not given is absent. The maps are encoded AMQP maps with string keys. */
struct rule_definition {
    struct slice name;
    uint64_t created_ms;

    enum filter_kind kind;
    struct slice expression;                 /* Of a SQL filter. */
    struct slice fields[CORRELATION_FIELDS]; /* Of a correlation filter. */
    struct slice values; /* A map: a SQL filter's parameters, or a correlation's properties. */

    struct slice action;
    struct slice action_parameters; /* A map. */
};

void rule_definition_put(struct buffer *out, const struct rule_definition *definition);

/* The result points into the reader's bytes. */
void rule_definition_take(struct reader *reader, struct rule_definition *out);
