/* console.c: `holdfast console`. */
#include "operations/console.h"
#include "cli/remote.h"

#include <stdio.h>

static const struct command_option options[] = {
    DATA_OPTION,
    {"region", "R", "give the link to another region's console"},
    {"json", NULL, "print a JSON object"},
    {"licences", NULL, "print the licences of the libraries and fonts in the console"},
    {0},
};

static const char NOTES[] =
    "The link works for 10 minutes, and the session that it starts for 12 hours.";

/* The address that the user gave may be a tunnel's, of which the server knows nothing. */
static struct slice url_for(const struct arguments *arguments, const struct remote *remote)
{
    if (argument(arguments, "data") || argument(arguments, "region")) {
        return json_get_string(&remote->environment, "HOLDFAST_URL");
    }
    return slice_from(getenv("HOLDFAST_URL"));
}

static void print_link(const struct arguments *arguments, const struct remote *remote)
{
    struct buffer link = {0};
    struct buffer text = {0};
    access_write_link(&link, url_for(arguments, remote),
                      json_get_string(&remote->environment, "HOLDFAST_KEY"));
    if (argument(arguments, "json")) {
        buffer_text(&text, "{\"link\":");
        json_write_string(&text, buffer_slice(&link));
        buffer_byte(&text, '}');
    } else {
        buffer_append(&text, buffer_slice(&link));
    }
    printf("%.*s\n", SLICE_ARG(buffer_slice(&text)));
    buffer_free(&link);
    buffer_free(&text);
}

static enum rc run(const struct arguments *arguments, struct err *err)
{
    if (argument(arguments, "licences")) {
        printf("%.*s", SLICE_ARG(console_find_file(SLICE("/console/licences.txt"))->bytes));
        return RC_OK;
    }
    struct remote remote;
    enum rc rc = remote_find(arguments, &remote, err);
    if (rc == RC_OK) {
        print_link(arguments, &remote);
    }
    arena_free(&remote.arena);
    return rc;
}

const struct command console_command = {
    .name = "console",
    .summary = "Print a link that signs a browser in to the console.",
    .options = options,
    .notes = NOTES,
    .run = run,
};
