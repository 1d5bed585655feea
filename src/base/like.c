/* like.c: matches LIKE patterns without recursion, in time bounded by text times pattern. */
#include "base/like.h"

#include "base/text.h"

#include <ctype.h>
#include <utf8proc.h>

enum {
    SKIPPED_BYTES_PER_STEP = 64
};

struct element {
    enum {
        ELEMENT_CHARACTER,
        ELEMENT_ANY_CHARACTER,
        ELEMENT_ANY_TEXT,
        ELEMENT_SET,
    } kind;
    int32_t character;
    struct slice set; /* What stands between the brackets. */
};

bool like_set_escape(struct like_pattern *pattern, struct slice text)
{
    if (text_length(text) != 1) {
        return false;
    }
    pattern->escape = text_take(&text);
    return true;
}

static struct element take_element(struct like_pattern *pattern)
{
    struct slice *rest = &pattern->text;
    struct element element = {.kind = ELEMENT_CHARACTER, .character = text_take(rest)};
    if (element.character == pattern->escape && rest->len > 0) {
        element.character = text_take(rest);
    } else if (element.character == '%') {
        element.kind = ELEMENT_ANY_TEXT;
    } else if (element.character == '_') {
        element.kind = ELEMENT_ANY_CHARACTER;
    } else if (element.character == '[' && pattern->has_sets) {
        /* A bracket that is never closed stands for itself. */
        element.kind = ELEMENT_SET;
        if (memchr(rest->ptr, ']', rest->len)) {
            element.set = slice_cut(rest, ']');
        } else {
            element.set = SLICE("[");
        }
    }
    return element;
}

static bool set_has(struct slice set, int32_t character)
{
    bool negated = set.len > 1 && slice_strip_prefix(&set, "^");
    while (set.len > 0) {
        int32_t low = text_take(&set);
        int32_t high = set.len > 1 && slice_strip_prefix(&set, "-") ? text_take(&set) : low;
        if (character >= low && character <= high) {
            return !negated;
        }
    }
    return negated;
}

static bool element_matches(const struct element *element, int32_t character)
{
    if (element->kind == ELEMENT_SET) {
        return set_has(element->set, character);
    }
    return element->kind == ELEMENT_ANY_CHARACTER || element->character == character;
}

/* How many bytes of the text come before any place where the pattern, which is not empty, could
 * begin to match. */
static size_t hopeless_bytes(struct like_pattern pattern, struct slice text)
{
    /* Reading a set would take as long as matching it. */
    if (pattern.text.ptr[0] == '[') {
        return 0;
    }
    struct element first = take_element(&pattern);
    if (first.kind != ELEMENT_CHARACTER || !isascii(first.character)) {
        return 0;
    }
    const char *found = memchr(text.ptr, first.character, text.len);
    return found ? (size_t)(found - text.ptr) : text.len;
}

bool like_matches(struct like_pattern pattern, struct slice text, like_meter *meter, void *context)
{
    /* Only the latest % ever has to give way: it takes one more character, and matching resumes. */
    struct like_pattern after_wildcard = pattern;
    struct slice unclaimed = SLICE_NONE;
    while (pattern.text.len > 0 || text.len > 0) {
        if (pattern.text.len > 0) {
            struct element element = take_element(&pattern);
            if (!meter(context, element.kind == ELEMENT_SET ? element.set.len + 1 : 1)) {
                return false;
            }
            if (element.kind == ELEMENT_ANY_TEXT) {
                after_wildcard = pattern;
                unclaimed = pattern.text.len > 0 ? text : SLICE_NONE;
                text.len = pattern.text.len > 0 ? text.len : 0;
                continue;
            }
            if (text.len > 0 && element_matches(&element, text_take(&text))) {
                continue;
            }
        }
        if (unclaimed.len == 0) {
            return false;
        }
        text_take(&unclaimed);
        size_t skipped = hopeless_bytes(after_wildcard, unclaimed);
        if (!meter(context, skipped / SKIPPED_BYTES_PER_STEP)) {
            return false;
        }
        unclaimed = slice_after(unclaimed, skipped);
        text = unclaimed;
        pattern = after_wildcard;
    }
    return true;
}

enum like_tail like_prefix(struct like_pattern pattern, struct arena *arena, struct slice *prefix)
{
    uint8_t *bytes = arena_alloc(arena, pattern.text.len + 1);
    *prefix = slice_of(bytes, 0);
    enum like_tail tail = LIKE_NOTHING_MORE;
    while (pattern.text.len > 0) {
        struct element element = take_element(&pattern);
        if (element.kind == ELEMENT_ANY_TEXT) {
            tail = LIKE_ANYTHING;
        } else if (element.kind == ELEMENT_CHARACTER && tail == LIKE_NOTHING_MORE) {
            prefix->len += (size_t)utf8proc_encode_char(element.character, bytes + prefix->len);
        } else {
            return LIKE_SOME_PATTERN;
        }
    }
    return tail;
}
