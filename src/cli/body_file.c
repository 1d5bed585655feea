#include "cli/body_file.h"

#include "base/file.h"
#include "broker/settings.h"
#include "json/json.h"

#include <iconv.h>

#define UTF8_MARK "\xEF\xBB\xBF"
#define OR_RAW "or give --raw to send its bytes as they are"

static const size_t MAX_BODY_SIZE = MAX_MESSAGE_KILOBYTES * KIB;

static bool has_utf16_mark(struct slice bytes)
{
    return slice_starts_with(bytes, SLICE("\xFF\xFE")) ||
           slice_starts_with(bytes, SLICE("\xFE\xFF"));
}

static bool convert_utf16(struct buffer *out, struct slice bytes)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1) {
        return false;
    }
    char *in = (char *)bytes.ptr;
    size_t room = 2 * bytes.len;
    char *end = buffer_reserve(out, room);
    bool is_whole = iconv(converter, &in, &bytes.len, &end, &room) != (size_t)-1;
    out->len = (size_t)(end - out->data);
    iconv_close(converter);
    return is_whole;
}

/* False unless it is text in UTF-8, or in UTF-16 with a byte order mark. */
static bool decode(struct buffer *out, struct slice saved)
{
    if (!has_utf16_mark(saved)) {
        slice_strip_prefix(&saved, UTF8_MARK);
        buffer_append(out, saved);
    } else if (!convert_utf16(out, saved)) {
        return false;
    }
    struct slice text = buffer_slice(out);
    return slice_is_utf8(text) && !memchr(text.ptr, '\0', text.len);
}

/* Lines get CRLF, and the last gets an end, only if that is how the former body had them. */
static void match_line_ends(struct buffer *text, struct slice former)
{
    if (!slice_has_any(former, "\r")) {
        size_t kept = 0;
        for (size_t i = 0; i < text->len; i++) {
            if (text->data[i] != '\r' || i + 1 == text->len || text->data[i + 1] != '\n') {
                text->data[kept++] = text->data[i];
            }
        }
        text->len = kept;
    }
    struct slice rest = buffer_slice(text);
    if (!slice_strip_suffix(&former, "\n") && slice_strip_suffix(&rest, "\n")) {
        slice_strip_suffix(&rest, "\r");
        text->len = rest.len;
    }
}

/* A slip of the editor would be a dead letter again, and the body that it replaced would be gone.
 */
static enum rc check_json(struct slice text, struct slice former, struct err *err)
{
    struct arena arena = {0};
    struct json value;
    enum rc rc = RC_OK;
    if (slice_has_any(text, "{[") && json_parse(former, &arena, &value, err) == RC_OK &&
        json_depth(&value) > 0) {
        rc = json_parse(text, &arena, &value, err);
    }
    arena_free(&arena);
    if (rc != RC_OK) {
        struct err cause = *err;
        err_set(err, RC_INVALID,
                "the letter's body is JSON, and this is not (%s); mend it, " OR_RAW, cause.text);
    }
    return rc;
}

/* A body that is not text is replaced byte for byte, unless an editor has clearly made it text. */
static bool is_meant_as_bytes(struct slice saved, const struct former_body *former)
{
    if (!former || former->is_text) {
        return false;
    }
    return has_utf16_mark(saved) ? has_utf16_mark(former->bytes)
                                 : !slice_starts_with(saved, SLICE(UTF8_MARK));
}

static enum rc read_as_meant(struct slice saved, const struct former_body *former,
                             struct buffer *out, struct err *err)
{
    if (is_meant_as_bytes(saved, former)) {
        buffer_append(out, saved);
    } else if (!decode(out, saved)) {
        return err_set(err, RC_INVALID,
                       "it is not text in UTF-8, or in UTF-16 with a byte order mark; save it as "
                       "UTF-8, " OR_RAW);
    } else if (former && former->is_text) {
        match_line_ends(out, former->bytes);
        TRY(check_json(buffer_slice(out), former->bytes, err));
    }
    if (former && out->len == 0) {
        return err_set(err, RC_INVALID, "it is empty; give --raw if the body is to be empty");
    }
    return RC_OK;
}

enum rc body_file_read(const struct arguments *arguments, const struct former_body *former,
                       struct buffer *out, struct err *err)
{
    const char *path = argument(arguments, "body-file");
    bool is_input = strcmp(path, "-") == 0;
    struct buffer saved = {0};
    enum rc rc = file_read_up_to(is_input ? NULL : path, MAX_BODY_SIZE, &saved, err);
    if (rc == RC_OK && argument(arguments, "raw")) {
        buffer_append(out, buffer_slice(&saved));
    } else if (rc == RC_OK && read_as_meant(buffer_slice(&saved), former, out, err) != RC_OK) {
        rc = err_wrap(err, "%s", is_input ? "the input" : path);
    }
    buffer_free(&saved);
    return rc == RC_OK ? RC_OK : (err->code = RC_INVALID);
}
