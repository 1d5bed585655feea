/* containers.c: `holdfast containers`. */
#include "cli/explorer.h"
#include "cli/rows.h"

static const struct command_option options[] = {
    DATA_OPTION,
    {"json", NULL, "print a JSON array"},
    {0},
};

static const char NOTES[] = "A database that has no containers has one row, without a container.";

struct survey {
    struct remote remote;
    struct buffer rows;
    struct slice database;
    size_t containers; /* In that database. */
};

typedef enum rc (*resource_visitor)(struct survey *survey, const struct json *resource,
                                    struct err *err);

/* `list_name` is the member that holds each page's resources. */
static enum rc visit_feed(struct survey *survey, struct explorer_call call, const char *list_name,
                          resource_visitor visit, struct err *err)
{
    do {
        struct explorer_answer page;
        TRY(explorer_send(&survey->remote, &call, &page, err));
        const struct json *list = json_get(&page.body, slice_from(list_name));
        for (uint32_t i = 0; list->type == JSON_ARRAY && i < list->count; i++) {
            TRY(visit(survey, &list->items[i], err));
        }
        call.continuation = page.continuation;
    } while (call.continuation.len > 0);
    return RC_OK;
}

static void write_member(struct buffer *out, const char *name, const struct json *value)
{
    json_write_name(out, name);
    json_write(out, json_is_set(value) ? value : &(struct json){.type = JSON_NULL});
}

static enum rc add_row(struct survey *survey, const struct json *container, struct err *err)
{
    (void)err;
    struct buffer *out = &survey->rows;
    json_write_separator(out);
    buffer_text(out, "{\"database\":");
    json_write_string(out, survey->database);
    write_member(out, "container", json_get(container, SLICE("id")));
    write_member(out, "partitionKey",
                 json_get(json_get(container, SLICE("partitionKey")), SLICE("paths")));
    write_member(out, "defaultTtl", json_get(container, SLICE("defaultTtl")));
    buffer_byte(out, '}');
    survey->containers++;
    return RC_OK;
}

static enum rc add_database_named(struct survey *survey, struct slice name, struct err *err)
{
    survey->database = name;
    survey->containers = 0;
    struct explorer_call call = {"GET", name, .feed = "colls"};
    TRY(visit_feed(survey, call, "DocumentCollections", add_row, err));
    return survey->containers > 0 ? RC_OK : add_row(survey, &(struct json){0}, err);
}

static enum rc add_database(struct survey *survey, const struct json *database, struct err *err)
{
    enum rc rc = add_database_named(survey, json_get_string(database, "id"), err);
    return rc == RC_NOT_FOUND ? RC_OK : rc; /* It has been deleted since it was listed. */
}

static enum rc list(const struct arguments *arguments, struct survey *survey, struct err *err)
{
    TRY(remote_locate(arguments, &survey->remote, err));
    buffer_byte(&survey->rows, '[');
    if (arguments->operand_count > 0) {
        TRY(add_database_named(survey, slice_from(arguments->operands[0]), err));
    } else {
        TRY(visit_feed(survey, (struct explorer_call){"GET", .feed = "dbs"}, "Databases",
                       add_database, err));
    }
    buffer_byte(&survey->rows, ']');
    struct json rows;
    TRY(json_parse(buffer_slice(&survey->rows), &survey->remote.arena, &rows, err));
    return rows_print(&rows, argument(arguments, "json") != NULL, err);
}

static enum rc run(const struct arguments *arguments, struct err *err)
{
    struct survey survey = {0};
    enum rc rc = list(arguments, &survey, err);
    buffer_free(&survey.rows);
    arena_free(&survey.remote.arena);
    return rc;
}

const struct command containers_command = {
    .name = "containers",
    .operands = "[DB]",
    .max_operands = 1,
    .summary = "List the databases and their containers.",
    .options = options,
    .notes = NOTES,
    .run = run,
};
