/* query.c: `holdfast query`. */
#include "cli/pages.h"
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

static const char NOTES[] =
    "The table leaves out the system properties of whole items, and cuts long values on a\n"
    "terminal. --json gives everything.\n\n"
    "Example:\n"
    "  holdfast query shop/items 'SELECT * FROM c WHERE c.price < @max AND c.tag = @tag' \\\n"
    "      @max=20 '@tag=\"new\"'";

static enum rc read_parameter(const char *operand, struct arena *arena, struct hf_pair *out,
                              struct err *err)
{
    struct slice text = slice_from(operand);
    struct slice name = slice_cut(&text, '=');
    if (!slice_starts_with(name, SLICE("@")) || text.len == 0) {
        return err_set(err, RC_USAGE,
                       "'%s' is not a parameter such as @max=20; is the query in quotes?", operand);
    }
    struct json value;
    if (json_parse(text, arena, &value, err) != RC_OK) {
        return err_set(err, RC_USAGE,
                       "the value of %.*s is not JSON; a string is written as '%.*s=\"text\"'",
                       SLICE_ARG(name), SLICE_ARG(name));
    }
    *out = (struct hf_pair){arena_copy(arena, name).ptr, hf_json(text.ptr)};
    return RC_OK;
}

static enum rc read_query(const struct arguments *arguments, struct arena *arena,
                          struct hf_query_options *out, struct err *err)
{
    size_t count = arguments->operand_count - FIRST_PARAMETER_OPERAND;
    struct hf_pair *parameters = arena_alloc(arena, count * sizeof *parameters);
    *out = (struct hf_query_options){arguments->operands[SQL_OPERAND], parameters, count};
    for (size_t i = 0; i < count; i++) {
        TRY(read_parameter(arguments->operands[FIRST_PARAMETER_OPERAND + i], arena, &parameters[i],
                           err));
    }
    return RC_OK;
}

static enum rc print_json(struct hf_container *container, const struct hf_query_options *query,
                          struct output *output, struct err *err)
{
    struct row_writer writer = {.output = output};
    enum rc rc = pages_of_query(container, query, rows_write, &writer, err);
    return rows_finish(&writer, rc, err);
}

static enum rc print_table(struct hf_container *container, const struct hf_query_options *query,
                           struct output *output, struct err *err)
{
    struct table table = {.output = output};
    enum rc rc = pages_of_query(container, query, table_write, &table, err);
    if (rc == RC_OK) {
        printf("(%" PRIu64 " %s)\n", table.row_count, table.row_count == 1 ? "row" : "rows");
    }
    table_free(&table);
    return rc;
}

static enum rc query_in(const struct arguments *arguments, struct hf_container *container,
                        struct err *err)
{
    struct output output;
    TRY(output_open(&output, "-", err));
    struct arena arena = {0};
    struct hf_query_options query;
    enum rc rc = read_query(arguments, &arena, &query, err);
    if (rc == RC_OK && argument(arguments, "json")) {
        rc = print_json(container, &query, &output, err);
    } else if (rc == RC_OK) {
        rc = print_table(container, &query, &output, err);
    }
    arena_free(&arena);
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
    .notes = NOTES,
    .run = run,
};
