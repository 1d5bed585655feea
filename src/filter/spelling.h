/* spelling.h: operands as text, in .NET's invariant forms. New bytes go in the arena. */
#pragma once

#include "base/arena.h"
#include "filter/operand.h"

/* False if its type has no text. */
bool operand_spell(const struct operand *operand, struct arena *arena, struct slice *out);

/* False unless the text spells a value of that type, which is not a string. */
bool operand_parse(struct slice text, enum operand_type type, struct arena *arena,
                   struct operand *out);
