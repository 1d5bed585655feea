/* convert.h: gives an operand another type, as .NET does in the invariant culture. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "filter/operand.h"

/* Fails with RC_INVALID if there is no such conversion, or none of this value. Null and unknown
 * stay as they are. New bytes go in the arena. */
enum rc operand_convert(struct operand *operand, enum operand_type type, struct arena *arena,
                        struct err *err);
