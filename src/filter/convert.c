#include "filter/convert.h"

#include "filter/spelling.h"

#include <math.h>

enum {
    MAX_QUOTED_BYTES = 40
};

static bool is_convertible_number(enum operand_type type)
{
    return type == OPERAND_BOOLEAN || is_number_type(type);
}

static enum rc convert_number(struct operand *operand, enum operand_type type, struct err *err)
{
    long double number = operand_number(operand);
    if (type == OPERAND_BOOLEAN) {
        *operand = operand_integer(type, number != 0);
        return RC_OK;
    }
    if (is_real_type(type)) {
        *operand = operand_real(type, (double)number);
        return RC_OK;
    }
    long double whole = nearbyintl(number); /* A half goes to the even neighbour. */
    bool fits_any_type = fabsl(whole) <= (long double)UINT64_MAX;
    if (!fits_any_type || !operand_type_holds(type, (__int128)whole)) {
        return err_set(err, RC_INVALID, "%Lg is out of the range of type '%s'", number,
                       operand_type_name(type));
    }
    *operand = operand_integer(type, (__int128)whole);
    return RC_OK;
}

enum rc operand_convert(struct operand *operand, enum operand_type type, struct arena *arena,
                        struct err *err)
{
    enum operand_type from = operand->type;
    if (from == type || operand_is_absent(operand)) {
        return RC_OK;
    }
    struct slice text = SLICE_NONE;
    if (type == OPERAND_STRING && operand_spell(operand, arena, &text)) {
        *operand = operand_bytes(OPERAND_STRING, text);
        return RC_OK;
    }
    if (from == OPERAND_STRING) {
        text = operand->bytes;
        if (!operand_parse(text, type, arena, operand)) {
            return err_set(err, RC_INVALID, "'%.*s' is not a value of type '%s'",
                           SLICE_ARG(slice_head(text, MAX_QUOTED_BYTES)), operand_type_name(type));
        }
        return RC_OK;
    }
    if (is_convertible_number(from) && is_convertible_number(type) && type != OPERAND_DECIMAL) {
        return convert_number(operand, type, err);
    }
    if (is_moment_type(from) && is_moment_type(type)) {
        operand->type = type;
        return RC_OK;
    }
    return err_set(err, RC_INVALID, "a value of type '%s' cannot be converted to '%s'",
                   operand_type_name(from), operand_type_name(type));
}
