/* env.c: `holdfast env`. */
#include "cli/remote.h"
#include "cli/shell.h"

#include <stdio.h>

static const struct command_option options[] = {
    DATA_OPTION,
    {"json", NULL, "print a JSON object"},
    {"namespace", "NAME", "give the connection strings of this namespace"},
    {"rule", "NAME", "with the key of this authorization rule, not the root key"},
    {"region", "R", "give those of another region of the account"},
    {0},
};

static void write_export(struct buffer *out, const struct json_member *variable)
{
    buffer_printf(out, "export %.*s=", SLICE_ARG(variable->name));
    shell_quote(out, variable->value.text);
    buffer_byte(out, '\n');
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
