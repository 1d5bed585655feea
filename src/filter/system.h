/* system.h: the properties that a rule names with "sys.", and where a message keeps each. */
#pragma once

#include "filter/operand.h"
#include "filter/rule.h"

enum system_source {
    FROM_CONSTANT,
    FROM_FIELD,
    FROM_ANNOTATION,
    FROM_SCHEDULED_TIME,
    FROM_TIME_TO_LIVE,
    FROM_ENQUEUED_TIME,
    FROM_EXPIRY,
    FROM_SEQUENCE,
    FROM_SIZE,
};

/* What SET may do to one. */
enum system_setting {
    SETS_NOTHING,
    SETS_UNSUPPORTED, /* Azure lets an action set it, and message/edits.h has no way to. */
    SETS_TEXT,
    SETS_ID,     /* Text of limited length. */
    SETS_SYMBOL, /* ASCII text. */
    SETS_TIME_TO_LIVE,
};

struct system_property {
    const char *name;
    enum system_source source;
    enum system_setting setting;
    unsigned field;         /* If it is in the properties section. */
    const char *annotation; /* If it is a message annotation. */
    struct operand constant;
};

/* Ignores case. NULL if there is none. */
const struct system_property *system_property_named(struct slice name);

const struct system_property *system_property_correlated(enum correlation_field field);

/* Never unknown: what the message lacks is null. */
struct operand system_property_read(const struct system_property *property,
                                    const struct rule_subject *subject);
