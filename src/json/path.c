#include "json/path.h"

enum {
    MAX_PATH_SIZE = 1024
};

/* Takes one step, quoted or not, from a path whose leading slash has been removed. */
static bool take_step(struct slice *rest, struct arena *arena, struct slice *step)
{
    if (rest->ptr[0] != '"' && rest->ptr[0] != '\'') {
        struct slice name = slice_cut(rest, '/');
        *step = slice_is(name, "[]") ? SLICE_NONE : arena_copy(arena, name);
        return name.len > 0 && !slice_is(name, "*") && !slice_is(name, "?");
    }
    char quote = rest->ptr[0];
    *rest = slice_after(*rest, 1);
    size_t available = rest->len;
    *step = arena_copy(arena, slice_cut(rest, quote));
    return step->len < available && slice_cut(rest, '/').len == 0;
}

bool json_path_parse(struct slice text, struct arena *arena, const struct slice **out,
                     size_t *count)
{
    *out = NULL;
    *count = 0;
    if (text.len > MAX_PATH_SIZE ||
        (text.len > 0 && (text.ptr[0] != '/' || text.ptr[text.len - 1] == '/'))) {
        return false;
    }
    struct slice *steps = arena_alloc(arena, text.len / 2 * sizeof *steps);
    *out = steps;
    for (struct slice rest = slice_after(text, 1); rest.len > 0;) {
        struct slice step;
        if (!take_step(&rest, arena, &step)) {
            return false;
        }
        steps[(*count)++] = step;
    }
    return true;
}

const struct json *json_follow(const struct json *item, const struct slice *steps, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        item = json_get(item, steps[i]);
    }
    return item;
}
