#include "cli/input.h"

#include <stdio.h>

static const size_t MAX_INPUT_SIZE = 16 * MIB;
static const size_t READ_SIZE = 64 * KIB;

static enum rc read_all(FILE *stream, struct buffer *out, struct err *err)
{
    while (!feof(stream)) {
        out->len += fread(buffer_reserve(out, READ_SIZE), 1, READ_SIZE, stream);
        if (ferror(stream)) {
            return err_system(err, "read");
        }
        if (out->len > MAX_INPUT_SIZE) {
            return err_set(err, RC_TOO_BIG, "it is longer than %zu bytes", MAX_INPUT_SIZE);
        }
    }
    return RC_OK;
}

static enum rc parse(struct slice text, struct arena *arena, struct json *out, struct err *err)
{
    slice_strip_prefix(&text, "\xEF\xBB\xBF"); /* Windows editors add a byte-order mark. */
    if (!slice_is_utf8(text)) {
        return err_set(err, RC_INVALID, "it is not UTF-8; save the file in that encoding");
    }
    return json_parse(text, arena, out, err);
}

enum rc input_read_json(const char *path, struct arena *arena, struct json *out, struct err *err)
{
    bool is_standard = strcmp(path, "-") == 0;
    FILE *stream = is_standard ? stdin : fopen(path, "re");
    if (!stream) {
        return err_system(err, "open %s", path);
    }
    struct buffer text = {0};
    enum rc rc = read_all(stream, &text, err);
    if (rc == RC_OK) {
        rc = parse(buffer_slice(&text), arena, out, err);
    }
    buffer_free(&text);
    if (!is_standard) {
        fclose(stream);
    }
    return rc == RC_OK ? RC_OK : err_wrap(err, "%s", is_standard ? "standard input" : path);
}
