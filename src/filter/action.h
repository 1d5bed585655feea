/* action.h: runs SET and REMOVE statements, each of which sees what the earlier ones did. */
#pragma once

#include "filter/formula.h"

/* Appends edits. After a failure, some may have been appended. */
enum rc action_run(const struct formula *statements, const struct rule_subject *subject,
                   struct buffer *edits, struct err *err);
