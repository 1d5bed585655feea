/* env.c: `holdfast env`. */
#include "cli/remote.h"

#include <stdio.h>

static const struct command_option options[] = {
    DATA_OPTION,
    {"json", NULL, "print a JSON object"},
    {"namespace", "NAME", "give the connection strings of this namespace"},
    {"rule", "NAME", "with the key of this authorization rule, not the root key"},
    {"region", "R", NULL},
    {0},
};

/* Inside single quotes a shell gives meaning to nothing but the quote itself. */
static void write_export(struct buffer *out, const struct json_member *variable)
{
    buffer_printf(out, "export %.*s='", SLICE_ARG(variable->name));
    struct slice value = variable->value.text;
    for (size_t i = 0; i < value.len; i++) {
        buffer_append(out, value.ptr[i] == '\'' ? SLICE("'\\''") : slice_of(value.ptr + i, 1));
    }
    buffer_text(out, "'\n");
}

static enum rc run(const struct arguments *arguments, struct err *err)
{
    struct remote remote;
    struct buffer text = {0};
    enum rc rc = remote_find(arguments, &remote, err);
    if (rc == RC_OK && argument(arguments, "json")) {
        json_write(&text, &remote.environment);
        buffer_byte(&text, '\n');
    } else if (rc == RC_OK) {
        for (uint32_t i = 0; i < remote.environment.count; i++) {
            write_export(&text, &remote.environment.members[i]);
        }
    }
    printf("%.*s", SLICE_ARG(buffer_slice(&text)));
    buffer_free(&text);
    arena_free(&remote.arena);
    return rc;
}

const struct command env_command = {
    .name = "env",
    .summary = "Print a running server's endpoints and keys as shell exports.",
    .options = options,
    .run = run,
};
