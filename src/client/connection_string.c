#include "client/connection_string.h"

static const char SPACE[] = " \t\r\n";

struct slice connection_setting(struct slice connection_string, const char *name)
{
    while (connection_string.len > 0) {
        struct slice value = slice_cut(&connection_string, ';');
        if (slice_is_nocase(slice_trim(slice_cut(&value, '='), SPACE), name)) {
            return slice_trim(value, SPACE);
        }
    }
    return SLICE_NONE;
}
