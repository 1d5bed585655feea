/* health.c: `holdfast health` and `holdfast drain`. */
#include "base/terminal.h"
#include "cli/entity_call.h"
#include "cli/rows.h"

#include <stdio.h>

#define JSON_OPTION                         \
    {                                       \
        "json", NULL, "print a JSON object" \
    }

static enum rc print_health(const struct json *health, bool as_json, struct err *err)
{
    if (as_json) {
        struct buffer text = {0};
        struct buffer shown = {0};
        json_write(&text, health);
        terminal_escape(&shown, buffer_slice(&text));
        printf("%.*s\n", SLICE_ARG(buffer_slice(&shown)));
        buffer_free(&text);
        buffer_free(&shown);
        return RC_OK;
    }
    const struct json *reasons = json_get(health, SLICE("reasons"));
    bool serves = json_get_boolean(health, "serving");
    bool is_in_rotation = serves && !json_get_boolean(health, "draining");
    printf("%.*s: %s, and %s rotation\n", SLICE_ARG(json_get_string(health, "status")),
           serves ? "serving" : "not serving", is_in_rotation ? "in" : "out of");
    if (reasons->type != JSON_ARRAY || reasons->count == 0) {
        return RC_OK;
    }
    putchar('\n');
    return rows_print(reasons, false, err);
}

static enum rc examine(struct entity_remote *server, struct err *err)
{
    struct entity_call call = {"health", {{"patience", argument(server->arguments, "patience")}}};
    struct json health;
    TRY(entity_ask(server, &call, &server->remote.arena, &health, err));
    TRY(print_health(&health, server->as_json, err));
    struct slice status = json_get_string(&health, "status");
    if (slice_is(status, "green")) {
        return RC_OK;
    }
    fflush(stdout); /* So that the line below comes last. */
    return slice_is(status, "yellow") ? err_set(err, RC_DEGRADED, "the health is yellow")
                                      : err_set(err, RC_UNHEALTHY, "the health is red");
}

static enum rc run_health(const struct arguments *arguments, struct err *err)
{
    TRY(argument_check_seconds(arguments, "patience", err));
    return entity_remote_with(arguments, NULL, examine, err);
}

static const struct command_option health_options[] = {
    DATA_OPTION,
    {"patience", "SECONDS", "how long work may wait or pile up before that is yellow (60)"},
    JSON_OPTION,
    {0},
};

const struct command health_command = {
    .name = "health",
    .summary = "Say whether the region is green, yellow or red, and why.",
    .options = health_options,
    .notes = "It exits with 0 for green, 7 for yellow and 8 for red. Errors, throttling, disk and\n"
             "memory are those of the node that is asked.",
    .run = run_health,
};

static enum rc drain(struct entity_remote *server, struct err *err)
{
    struct entity_call call = {argument(server->arguments, "end") ? "drain/end" : "drain",
                               .body = SLICE("")};
    struct json health;
    TRY(entity_ask(server, &call, &server->remote.arena, &health, err));
    return print_health(&health, server->as_json, err);
}

static enum rc run_drain(const struct arguments *arguments, struct err *err)
{
    return entity_remote_with(arguments, NULL, drain, err);
}

static const struct command_option drain_options[] = {
    DATA_OPTION,
    {"end", NULL, "put it back in rotation"},
    JSON_OPTION,
    {0},
};

const struct command drain_command = {
    .name = "drain",
    .summary = "Take the region out of rotation, while it goes on serving.",
    .options = drain_options,
    .notes = "/health/stamp then answers 503 on every node, so that load balancers send clients\n"
             "elsewhere. That lasts, over restarts too, until `holdfast drain --end`.",
    .run = run_drain,
};
