#include "documents/path.h"

#include "json/path.h"

static bool parse_steps(struct slice text, struct arena *arena, struct query_path *out)
{
    return json_path_parse(text, arena, &out->steps, &out->count);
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
    return json_follow(item, path.steps, path.count);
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
