/* address.c: decodes "/account/container/blob?name=value". */
#include "base/encoding.h"
#include "blob/call.h"

enum {
    MAX_PARAMETERS = 32
};

static enum rc decode(struct blob_call *call, struct slice text, struct slice *out)
{
    struct buffer decoded = {0};
    bool valid = percent_decode(&decoded, text);
    *out = arena_copy(&call->exchange->arena, buffer_slice(&decoded));
    buffer_free(&decoded);
    return valid ? RC_OK : call_refuse(call, FAULT_URI, "the address has a malformed %% escape");
}

static char plus_as_space(char c)
{
    return (char)(c == '+' ? ' ' : c);
}

static struct slice mapped(struct arena *arena, struct slice text, char (*map)(char))
{
    char *copy = arena_alloc(arena, text.len);
    for (size_t i = 0; i < text.len; i++) {
        copy[i] = map(text.ptr[i]);
    }
    return slice_of(copy, text.len);
}

static int compare_names(const void *a, const void *b)
{
    return slice_compare(((const struct pair *)a)->name, ((const struct pair *)b)->name);
}

static enum rc add_parameter(struct blob_call *call, struct slice text)
{
    struct arena *arena = &call->exchange->arena;
    if (call->parameter_count == MAX_PARAMETERS) {
        return call_refuse(call, FAULT_URI, "the address has more than %d parameters",
                           MAX_PARAMETERS);
    }
    struct pair *parameter = &call->parameters[call->parameter_count++];
    TRY(decode(call, slice_cut(&text, '='), &parameter->name));
    parameter->name = mapped(arena, parameter->name, ascii_lower);
    return decode(call, mapped(arena, text, plus_as_space), &parameter->value);
}

static enum rc read_parameters(struct blob_call *call)
{
    call->parameters = arena_alloc(&call->exchange->arena, MAX_PARAMETERS * sizeof(struct pair));
    for (struct slice rest = call->exchange->request->query; rest.len > 0;) {
        struct slice text = slice_cut(&rest, '&');
        if (text.len > 0) {
            TRY(add_parameter(call, text));
        }
    }
    qsort(call->parameters, call->parameter_count, sizeof(struct pair), compare_names);
    for (size_t i = 1; i < call->parameter_count; i++) {
        struct slice name = call->parameters[i].name;
        if (slice_equal(name, call->parameters[i - 1].name)) {
            return call_refuse(call, FAULT_PARAMETER, "the parameter '%.*s' is given twice",
                               SLICE_ARG(name));
        }
    }
    return RC_OK;
}

enum rc blob_read_address(struct blob_call *call)
{
    struct slice path = call->exchange->request->path;
    if (!slice_strip_prefix(&path, "/")) {
        return call_refuse(call, FAULT_URI, "the address must be a path");
    }
    TRY(decode(call, slice_cut(&path, '/'), &call->account));
    TRY(decode(call, slice_cut(&path, '/'), &call->blob.container));
    TRY(decode(call, path, &call->blob.name));
    return read_parameters(call);
}

struct slice blob_parameter(const struct blob_call *call, const char *name)
{
    for (size_t i = 0; i < call->parameter_count; i++) {
        if (slice_is(call->parameters[i].name, name)) {
            return call->parameters[i].value;
        }
    }
    return SLICE_NONE;
}
