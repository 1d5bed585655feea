/* item.c: `holdfast item`. */
#include "base/terminal.h"
#include "cli/confirm.h"
#include "cli/explorer.h"
#include "cli/input.h"
#include "json/path.h"

#include <stdio.h>

static const struct command_option options[] = {
    DATA_OPTION,
    {"key", "TEXT", "its partition key, if that is not its id; once for each level",
     .repeats = true},
    {"key-json", "ARRAY", "the same for values that are not all text, such as [7]"},
    {"etag", "ETAG", "write or delete only if it is still this version"},
    {"overwrite", NULL, "write whatever version is there, or none"},
    {"yes", NULL, "delete without asking"},
    {"json", NULL, "print a JSON object with the item, its ETag and the charge"},
    {0},
};

static const char NOTES[] =
    "A write replaces the version that --etag or the file's own `_etag` names, so what was\n"
    "read and edited never overwrites a later change. Without either it creates the item. A\n"
    "FILE of - is standard input. The charge goes to standard error.\n\n"
    "Example:\n"
    "  holdfast item read shop/items anchor > anchor.json\n"
    "  holdfast item write shop/items anchor.json";

enum {
    ACTION_OPERAND,
    CONTAINER_OPERAND,
    ITEM_OPERAND,
    OPERAND_COUNT
};

struct work {
    const struct arguments *arguments;
    struct remote remote;
    struct explorer_call call;
    struct buffer key; /* The call borrows these two. */
    struct buffer body;
};

static enum rc fetch_key_paths(struct work *work, struct json *out, struct err *err)
{
    struct explorer_call call = {"GET", work->call.database, work->call.container};
    struct explorer_answer container;
    TRY(explorer_send(&work->remote, &call, &container, err));
    *out = *json_get(json_get(&container.body, SLICE("partitionKey")), SLICE("paths"));
    return RC_OK;
}

static enum rc check_partitioned_by_id(struct work *work, struct err *err)
{
    struct json paths;
    TRY(fetch_key_paths(work, &paths, err));
    if (paths.count != 1 || !slice_is(paths.items[0].text, "/id")) {
        json_write(&work->key, &paths);
        return err_set(err, RC_USAGE, "the container is partitioned by %.*s; give --key",
                       SLICE_ARG(buffer_slice(&work->key)));
    }
    return RC_OK;
}

/* An empty object stands for a property that is missing. */
static enum rc write_key_of_item(struct work *work, const struct json *item, struct err *err)
{
    struct json paths;
    TRY(fetch_key_paths(work, &paths, err));
    buffer_byte(&work->key, '[');
    for (uint32_t i = 0; i < paths.count; i++) {
        const struct slice *steps = NULL;
        size_t count = 0;
        if (!json_path_parse(paths.items[i].text, &work->remote.arena, &steps, &count)) {
            return err_set(err, RC_INVALID, "the container's partition key is not understood");
        }
        const struct json *value = json_follow(item, steps, count);
        json_write_separator(&work->key);
        json_write(&work->key, value->type == JSON_UNDEFINED ? &(struct json){JSON_OBJECT} : value);
    }
    buffer_byte(&work->key, ']');
    return RC_OK;
}

static void write_texts(struct buffer *out, const char *const *texts, size_t count)
{
    buffer_byte(out, '[');
    for (size_t i = 0; i < count; i++) {
        json_write_separator(out);
        json_write_string(out, slice_from(texts[i]));
    }
    buffer_byte(out, ']');
}

/* Written anew, so that it has no line breaks. */
static enum rc write_given_array(struct work *work, const char *given, struct err *err)
{
    struct json array;
    if (json_parse(slice_from(given), &work->remote.arena, &array, err) != RC_OK ||
        array.type != JSON_ARRAY) {
        return err_set(err, RC_USAGE, "--key-json must be a JSON array, such as [7]");
    }
    json_write(&work->key, &array);
    return RC_OK;
}

static enum rc name_item(struct work *work, struct err *err)
{
    const char *id = work->arguments->operands[ITEM_OPERAND];
    const struct argument_list *levels = argument_list(work->arguments, "key");
    const char *array = argument(work->arguments, "key-json");
    if (array && levels->count > 0) {
        return err_set(err, RC_USAGE, "give --key or --key-json, and not both");
    }
    if (array) {
        TRY(write_given_array(work, array, err));
    } else if (levels->count > 0) {
        write_texts(&work->key, levels->values, levels->count);
    } else {
        TRY(check_partitioned_by_id(work, err));
        write_texts(&work->key, &id, 1);
    }
    work->call.item = slice_from(id);
    return RC_OK;
}

static enum rc prepare_read(struct work *work, struct err *err)
{
    work->call.method = "GET";
    return name_item(work, err);
}

static enum rc prepare_delete(struct work *work, struct err *err)
{
    work->call.method = "DELETE";
    TRY(name_item(work, err));
    return confirm(work->arguments, "delete the item", err);
}

static enum rc prepare_write(struct work *work, struct err *err)
{
    struct explorer_call *call = &work->call;
    call->upserts = argument(work->arguments, "overwrite") != NULL;
    if (call->upserts && call->etag.ptr) {
        return err_set(err, RC_USAGE, "give --etag or --overwrite, and not both");
    }
    struct json item;
    TRY(input_read_json(work->arguments->operands[ITEM_OPERAND], &work->remote.arena, &item, err));
    struct slice id = json_get_string(&item, "id");
    if (id.len == 0) {
        return err_set(err, RC_INVALID, "an item is a JSON object with an \"id\" that is a string");
    }
    if (!call->upserts && !call->etag.ptr) {
        call->etag = json_get_string(&item, "_etag");
    }
    TRY(write_key_of_item(work, &item, err));
    json_write(&work->body, &item);
    call->body = buffer_slice(&work->body);
    call->method = call->etag.ptr ? "PUT" : "POST";
    call->item = call->etag.ptr ? id : SLICE_NONE;
    call->feed = call->etag.ptr ? NULL : "docs";
    return RC_OK;
}

static const struct action {
    const char *name;
    const char *operands;
    const char *help;
    enum rc (*prepare)(struct work *work, struct err *err);
    const char *refused_options[3];
} actions[] = {
    {"read", "DB/CONTAINER ID", "print it", prepare_read, {"etag", "overwrite", "yes"}},
    {"write",
     "DB/CONTAINER FILE",
     "create or replace it",
     prepare_write,
     {"key", "key-json", "yes"}},
    {"delete", "DB/CONTAINER ID", "delete it", prepare_delete, {"overwrite"}},
};

DEFINE_ACTION_AT(actions)

static enum rc check_usage(const struct action *action, const struct arguments *arguments,
                           struct err *err)
{
    for (size_t i = 0; i < COUNT_OF(action->refused_options) && action->refused_options[i]; i++) {
        if (argument(arguments, action->refused_options[i])) {
            return err_set(err, RC_USAGE, "item %s has no option --%s", action->name,
                           action->refused_options[i]);
        }
    }
    for (size_t i = 0; i < argument_list(arguments, "key")->count; i++) {
        if (!slice_is_utf8(slice_from(argument_list(arguments, "key")->values[i]))) {
            return err_set(err, RC_USAGE, "--key is not UTF-8");
        }
    }
    if (*arguments->operands[ITEM_OPERAND] == '\0') {
        return err_set(err, RC_USAGE, "usage: holdfast item %s %s", action->name, action->operands);
    }
    return RC_OK;
}

static void write_answer_as_json(struct buffer *out, const struct explorer_answer *answer)
{
    buffer_printf(out, "{\"charge\":%s", answer->charge.ptr);
    if (answer->body.type != JSON_UNDEFINED) {
        json_write_name(out, "etag");
        json_write_string(out, answer->etag);
        json_write_name(out, "item");
        json_write(out, &answer->body);
    }
    buffer_byte(out, '}');
}

static void print_answer(const struct explorer_answer *answer, bool as_json)
{
    struct buffer json = {0};
    struct buffer shown = {0};
    if (as_json) {
        write_answer_as_json(&json, answer);
    } else if (answer->body.type != JSON_UNDEFINED) {
        json_write(&json, &answer->body);
    }
    terminal_escape(&shown, buffer_slice(&json));
    printf("%.*s%s", SLICE_ARG(buffer_slice(&shown)), shown.len > 0 ? "\n" : "");
    if (!as_json) {
        fflush(stdout);
        fprintf(stderr, "%s request units\n", answer->charge.ptr);
    }
    buffer_free(&shown);
    buffer_free(&json);
}

/* A shell takes the quotes off an ETag that is pasted. */
static struct slice quoted_etag(const char *given, struct arena *arena)
{
    char *quoted = mem_printf("\"%.*s\"", SLICE_ARG(slice_trim(slice_from(given), "\"")));
    struct slice kept = given ? arena_copy(arena, slice_from(quoted)) : SLICE_NONE;
    free(quoted);
    return kept;
}

static enum rc perform(const struct action *action, struct work *work, struct err *err)
{
    const struct arguments *arguments = work->arguments;
    struct explorer_answer answer;
    TRY(remote_split_container(arguments->operands[CONTAINER_OPERAND], &work->call.database,
                               &work->call.container, err));
    TRY(remote_locate(arguments, &work->remote, err));
    work->call.etag = quoted_etag(argument(arguments, "etag"), &work->remote.arena);
    TRY(action->prepare(work, err));
    work->call.partition_key = buffer_slice(&work->key);
    TRY(explorer_send(&work->remote, &work->call, &answer, err));
    print_answer(&answer, argument(arguments, "json") != NULL);
    return RC_OK;
}

static enum rc run(const struct arguments *arguments, struct err *err)
{
    size_t index = 0;
    TRY(command_find_action(arguments, &index, err));
    TRY(check_usage(&actions[index], arguments, err));
    struct work work = {arguments};
    enum rc rc = perform(&actions[index], &work, err);
    buffer_free(&work.key);
    buffer_free(&work.body);
    arena_free(&work.remote.arena);
    return rc;
}

const struct command item_command = {
    .name = "item",
    .operands = "ACTION DB/CONTAINER ID|FILE",
    .min_operands = OPERAND_COUNT,
    .max_operands = OPERAND_COUNT,
    .summary = "Read, write or delete one item.",
    .options = options,
    .action_at = action_at,
    .notes = NOTES,
    .run = run,
};
