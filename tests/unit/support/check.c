#include "support/check.h"

#include "base/buffer.h"

#include <ctype.h>

enum {
    MAX_BYTES_SHOWN = 200
};

_Thread_local struct err test_err;

void check_outcome(enum rc found, enum rc expected, const char *words, const char *file, int line)
{
    const char *text = found == RC_OK ? "" : test_err.text;
    if (found != expected || !strstr(text, words)) {
        print_error("expected code %d \"%s\", found code %d \"%s\"\n", expected, words, found,
                    text);
        _fail(file, line);
    }
}

static void show(const char *label, struct slice bytes)
{
    struct buffer shown = {0};
    for (size_t i = 0; i < min_u64(bytes.len, MAX_BYTES_SHOWN); i++) {
        uint8_t byte = (uint8_t)bytes.ptr[i];
        buffer_printf(&shown, isprint(byte) ? "%c" : "\\x%02x", byte);
    }
    print_error("%s (%s, %zu bytes): %.*s\n", label, bytes.ptr ? "present" : "absent", bytes.len,
                SLICE_ARG(buffer_slice(&shown)));
    buffer_free(&shown);
}

void check_slice(struct slice found, struct slice expected, const char *file, int line)
{
    if (!slice_equal(found, expected) || (found.ptr == NULL) != (expected.ptr == NULL)) {
        show("expected", expected);
        show("found", found);
        _fail(file, line);
    }
}

void check_contains(struct slice text, const char *words, const char *file, int line)
{
    if (!text.ptr || !memmem(text.ptr, text.len, words, strlen(words))) {
        show("expected to contain", slice_from(words));
        show("found", text);
        _fail(file, line);
    }
}
