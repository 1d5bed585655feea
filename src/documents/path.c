#include "documents/path.h"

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

/* Empty text is the item itself. */
static bool parse_steps(struct slice text, struct arena *arena, struct query_path *out)
{
    *out = (struct query_path){0};
    if (text.len > MAX_PATH_SIZE ||
        (text.len > 0 && (text.ptr[0] != '/' || text.ptr[text.len - 1] == '/'))) {
        return false;
    }
    struct slice *steps = arena_alloc(arena, text.len / 2 * sizeof *steps);
    out->steps = steps;
    for (struct slice rest = slice_after(text, 1); rest.len > 0;) {
        struct slice step;
        if (!take_step(&rest, arena, &step)) {
            return false;
        }
        steps[out->count++] = step;
    }
    return true;
}

enum rc path_parse_property(struct slice text, struct arena *arena, struct query_path *out,
                            struct err *err)
{
    if (!parse_steps(text, arena, out) || out->count == 0 || path_has_array_step(*out)) {
        return err_set(err, RC_INVALID, "'%.*s' is not a property path such as /address/city",
                       SLICE_ARG(text));
    }
    return RC_OK;
}

enum rc path_parse_pattern(struct slice text, struct arena *arena, struct query_path *out,
                           bool *includes_below, struct err *err)
{
    struct slice steps = text;
    *includes_below = slice_strip_suffix(&steps, "/*") || slice_is(steps, "/");
    if (slice_is(text, "/")) {
        steps.len = 0;
    }
    if (!(*includes_below || slice_strip_suffix(&steps, "/?")) || !parse_steps(steps, arena, out)) {
        return err_set(err, RC_INVALID, "'%.*s' is not an index path, which ends in /? or /*",
                       SLICE_ARG(text));
    }
    return RC_OK;
}

const struct json *path_follow(struct query_path path, const struct json *item)
{
    for (size_t i = 0; i < path.count; i++) {
        item = json_get(item, path.steps[i]);
    }
    return item;
}

bool path_is_property(struct query_path path, const char *name)
{
    return path.count == 1 && slice_is(path.steps[0], name);
}

void path_write(struct buffer *out, struct query_path path)
{
    for (size_t i = 0; i < path.count; i++) {
        struct slice step = path.steps[i];
        const char *quote =
            slice_is_alphanumeric_or(step, "_") && (step.len > 0 || !step.ptr) ? "" : "\"";
        buffer_printf(out, "/%s%.*s%s", quote, SLICE_ARG(step.ptr ? step : SLICE("[]")), quote);
    }
}
