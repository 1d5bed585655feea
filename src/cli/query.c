/* query.c: `holdfast query`. */
#include "cli/remote.h"
#include "cli/rows.h"
#include "cli/table.h"

#include <inttypes.h>

enum {
    SQL_OPERAND = 1,
    FIRST_PARAMETER_OPERAND = 2
};

static const struct command_option options[] = {
    DATA_OPTION,
    {"json", NULL, "print a JSON array of rows"},
    {0},
};

static void print_more_help(void)
{
    puts("\nThe table leaves out the system properties of whole items, and cuts long values on a\n"
         "terminal. --json gives everything.\n\n"
         "Example:\n"
         "  holdfast query shop/items 'SELECT * FROM c WHERE c.price < @max AND c.tag = @tag' \\\n"
         "      @max=20 '@tag=\"new\"'");
}

static enum rc write_parameter(struct buffer *out, const char *operand, struct err *err)
{
    struct slice text = slice_from(operand);
    struct slice name = slice_cut(&text, '=');
    if (!slice_starts_with(name, SLICE("@")) || text.len == 0) {
        return err_set(err, RC_INVALID,
                       "'%s' is not a parameter such as @max=20; is the query in quotes?", operand);
    }
    struct arena arena = {0};
    struct json value;
    enum rc rc = json_parse(text, &arena, &value, err);
    if (rc == RC_OK) {
        json_write_separator(out);
        buffer_text(out, "{\"name\":");
        json_write_string(out, name);
        json_write_name(out, "value");
        json_write(out, &value);
        buffer_byte(out, '}');
    } else {
        err_format(err, "the value of %.*s is not JSON; a string is written as '%.*s=\"text\"'",
                   SLICE_ARG(name), SLICE_ARG(name));
    }
    arena_free(&arena);
    return rc;
}

static enum rc write_query(struct buffer *out, const struct arguments *arguments, struct err *err)
{
    buffer_text(out, "{\"query\":");
    json_write_string(out, slice_from(arguments->operands[SQL_OPERAND]));
    buffer_text(out, ",\"parameters\":[");
    for (size_t i = FIRST_PARAMETER_OPERAND; i < arguments->operand_count; i++) {
        TRY(write_parameter(out, arguments->operands[i], err));
    }
    buffer_text(out, "]}");
    return RC_OK;
}

static enum rc print_json(struct container_client *container, struct slice query,
                          struct output *output, struct err *err)
{
    struct row_writer writer = {.output = output};
    enum rc rc = container_query(container, query, rows_write, &writer, err);
    return rows_finish(&writer, rc, err);
}

static enum rc print_table(struct container_client *container, struct slice query,
                           struct output *output, struct err *err)
{
    struct table table = {.output = output};
    enum rc rc = container_query(container, query, table_write, &table, err);
    if (rc == RC_OK) {
        printf("(%" PRIu64 " %s)\n", table.row_count, table.row_count == 1 ? "row" : "rows");
    }
    table_free(&table);
    return rc;
}

static enum rc query_in(const struct arguments *arguments, struct container_client *container,
                        struct err *err)
{
    struct output output;
    TRY(output_open(&output, "-", err));
    struct buffer query = {0};
    enum rc rc = write_query(&query, arguments, err);
    if (rc == RC_OK && argument(arguments, "json")) {
        rc = print_json(container, buffer_slice(&query), &output, err);
    } else if (rc == RC_OK) {
        rc = print_table(container, buffer_slice(&query), &output, err);
    }
    buffer_free(&query);
    return output_close(&output, rc, err);
}

static enum rc run(const struct arguments *arguments, struct err *err)
{
    return remote_with_container(arguments, query_in, err);
}

const struct command query_command = {
    .name = "query",
    .operands = "DB/CONTAINER SQL [@NAME=JSON...]",
    .min_operands = FIRST_PARAMETER_OPERAND,
    .summary = "Run a Cosmos DB query, and print its rows.",
    .options = options,
    .print_more_help = print_more_help,
    .run = run,
};
