/* keys.c: `holdfast keys`. */
#include "base/terminal.h"
#include "cli/confirm.h"
#include "cli/remote.h"

#include <stdio.h>

static const struct command_option options[] = {
    DATA_OPTION,
    {"json", NULL, "print a JSON object"},
    {"yes", NULL, "rotate without asking"},
    {0},
};

static const struct command_action actions[] = {
    {"rotate", "NAME", "replace that key with a new one"},
};

DEFINE_ACTION_AT(actions)

static const char NOTES[] =
    "NAME is primary, secondary, primary-readonly or secondary-readonly. The old key stops\n"
    "working at once, so move its clients to the other key first.";

static void print_keys(const struct json *keys, bool as_json)
{
    struct buffer text = {0};
    if (as_json) {
        json_write(&text, keys);
        buffer_byte(&text, '\n');
    }
    for (uint32_t i = 0; !as_json && i < keys->count; i++) {
        buffer_printf(&text, "%-20.*s", SLICE_ARG(keys->members[i].name));
        terminal_escape(&text, keys->members[i].value.text);
        buffer_byte(&text, '\n');
    }
    printf("%.*s", SLICE_ARG(buffer_slice(&text)));
    buffer_free(&text);
}

static enum rc run(const struct arguments *arguments, struct err *err)
{
    bool rotates = arguments->operand_count > 0;
    if (rotates &&
        (arguments->operand_count != 2 || strcmp(arguments->operands[0], "rotate") != 0)) {
        return err_set(err, RC_USAGE, "expected `holdfast keys` or `holdfast keys rotate NAME`");
    }
    if (rotates) {
        TRY(confirm(arguments, "shut out every client that still uses the old key", err));
    }
    struct remote remote;
    struct json keys;
    enum rc rc = remote_locate(arguments, &remote, err);
    if (rc == RC_OK && rotates) {
        rc = operations_rotate_key(&remote.operations, arguments->operands[1], &remote.arena, &keys,
                                   err);
    } else if (rc == RC_OK) {
        rc = operations_fetch_keys(&remote.operations, &remote.arena, &keys, err);
    }
    if (rc == RC_OK) {
        print_keys(&keys, argument(arguments, "json") != NULL);
    }
    arena_free(&remote.arena);
    return rc;
}

const struct command keys_command = {
    .name = "keys",
    .operands = "[rotate NAME]",
    .max_operands = 2,
    .summary = "List the document database's account keys, or replace one.",
    .options = options,
    .action_at = action_at,
    .notes = NOTES,
    .run = run,
};
