/* dlq_mending.c: `holdfast dlq resubmit` and `purge`. */
#include "cli/body_file.h"
#include "cli/confirm.h"
#include "cli/dlq_actions.h"
#include "cli/message_report.h"
#include "cli/progress.h"

#include <inttypes.h>
#include <stdio.h>

/* Well within the time that a client waits for an answer. */
enum {
    SECONDS_PER_CALL = 2
};

struct errand {
    struct entity_remote *entity;
    const char *verb;
    const char *participle;
    bool returns_events;

    struct buffer order; /* A JSON object that is still open. */
    uint64_t count;
    uint64_t skipped;
    struct slice first_skipped;
};

static const char EVENTS_NOTE[] = "every consumer group of the hub reads them again";

static enum rc add_selection(struct buffer *order, const struct arguments *arguments,
                             struct err *err)
{
    const struct argument_list *sequences = argument_list(arguments, "sequence");
    bool is_all = argument(arguments, "all") != NULL;
    bool is_filtered = argument(arguments, "reason") || argument(arguments, "search");
    if (is_all == (sequences->count > 0) || (is_filtered && !is_all)) {
        return err_set(err, RC_USAGE,
                       "give either --sequence N, or --all with any --reason and --search");
    }
    if (is_all) {
        buffer_printf(order, "{\"all\":true,\"seconds\":%d", SECONDS_PER_CALL);
        order_add_text(order, "reason", arguments, "reason");
        order_add_text(order, "search", arguments, "search");
        return RC_OK;
    }
    buffer_text(order, "{\"sequences\":[");
    for (size_t i = 0; i < sequences->count; i++) {
        uint64_t sequence = 0;
        if (!slice_to_u64(slice_from(sequences->values[i]), &sequence)) {
            return err_set(err, RC_USAGE, "--sequence takes a whole number, and not '%s'",
                           sequences->values[i]);
        }
        json_write_separator(order);
        buffer_decimal(order, sequence);
    }
    buffer_byte(order, ']');
    return RC_OK;
}

static enum rc ask_first(const struct errand *errand, struct err *err)
{
    struct entity_remote *entity = errand->entity;
    uint64_t count = argument_list(entity->arguments, "sequence")->count;
    struct json reasons = {0};
    if (count == 0 && !argument(entity->arguments, "yes")) {
        TRY(dlq_fetch_reasons(entity, &reasons, err));
    }
    for (uint32_t i = 0; reasons.type == JSON_ARRAY && i < reasons.count; i++) {
        count += (uint64_t)json_get_number(&reasons.items[i], "count");
    }
    struct err deed; /* For its text, which is safe to show. */
    err_format(&deed, "%s %" PRIu64 " dead letter%s of '%s'%s%s", errand->verb, count,
               count == 1 ? "" : "s", entity->path, errand->returns_events ? ", so that " : "",
               errand->returns_events ? EVENTS_NOTE : "");
    return confirm(entity->arguments, deed.text, err);
}

static enum rc add_corrected_body(struct errand *errand, struct err *err)
{
    struct json letter;
    TRY(dlq_fetch_letter(errand->entity, &letter, err));
    struct buffer bytes = {0};
    struct buffer body = {0};
    message_append_body(&bytes, &letter);
    struct former_body former = {buffer_slice(&bytes),
                                 json_get_string(&letter, "body").ptr != NULL};
    enum rc rc = body_file_read(errand->entity->arguments, &former, &body, err);
    order_add_body(&errand->order, buffer_slice(&body));
    buffer_free(&bytes);
    buffer_free(&body);
    return rc;
}

/* `progress` is the answer to the call before, and then to this one. */
static enum rc call_once(struct errand *errand, struct json *progress, struct err *err)
{
    static const char *const handed_back[][2] = {{"next", "from"}, {"before", "before"}};
    size_t open_size = errand->order.len;
    for (size_t i = 0; progress->type == JSON_OBJECT && i < COUNT_OF(handed_back); i++) {
        json_write_name(&errand->order, handed_back[i][1]);
        json_write(&errand->order, json_get(progress, slice_from(handed_back[i][0])));
    }
    buffer_byte(&errand->order, '}');
    char *resource = mem_printf("dead-letters/%s", errand->verb);
    struct entity_call call = {resource, .body = buffer_slice(&errand->order)};
    enum rc rc = entity_ask(errand->entity, &call, &errand->entity->remote.arena, progress, err);
    free(resource);
    errand->order.len = open_size;
    TRY(rc);
    if (errand->skipped == 0) {
        errand->first_skipped = json_get_string(progress, "firstSkipped");
    }
    errand->count += (uint64_t)json_get_number(progress, "count");
    errand->skipped += (uint64_t)json_get_number(progress, "skipped");
    return RC_OK;
}

static enum rc carry_out(struct errand *errand, struct err *err)
{
    struct progress_bar shown = progress_start("Dead letters", 0);
    struct json progress = {0};
    enum rc rc = RC_OK;
    while ((rc = call_once(errand, &progress, err)) == RC_OK &&
           json_is_set(json_get(&progress, SLICE("next")))) {
        progress_update(&shown, errand->count, errand->count);
    }
    status_line_erase();
    if (rc != RC_OK) {
        return errand->count > 0 ? err_wrap(err, "after at least %" PRIu64 " had been %s",
                                            errand->count, errand->participle)
                                 : rc;
    }
    if (errand->entity->as_json) {
        printf("{\"count\":%" PRIu64 ",\"skipped\":%" PRIu64 "}\n", errand->count, errand->skipped);
    } else {
        bool has_note = errand->returns_events && errand->count > 0;
        printf("Dead letters %s: %" PRIu64 "%s%s\n", errand->participle, errand->count,
               has_note ? "; " : "", has_note ? EVENTS_NOTE : "");
    }
    if (errand->skipped > 0) {
        fflush(stdout);
        return err_set(err, RC_EXISTS, "%" PRIu64 " could not be %s; %.*s", errand->skipped,
                       errand->participle, SLICE_ARG(errand->first_skipped));
    }
    return RC_OK;
}

static enum rc resubmit(struct errand *errand, struct err *err)
{
    const struct arguments *arguments = errand->entity->arguments;
    TRY(add_selection(&errand->order, arguments, err));
    TRY(order_add_properties(&errand->order, errand->entity, err));
    order_add_text(&errand->order, "sessionId", arguments, "session-id");
    if (argument(arguments, "body-file")) {
        TRY(add_corrected_body(errand, err));
    }
    if (argument(arguments, "all")) {
        TRY(ask_first(errand, err));
    }
    return carry_out(errand, err);
}

enum rc dlq_resubmit(struct entity_remote *entity, struct err *err)
{
    struct errand errand = {entity, "resubmit", "resubmitted",
                            strcasestr(entity->path, "/ConsumerGroups/") != NULL};
    enum rc rc = resubmit(&errand, err);
    buffer_free(&errand.order);
    return rc;
}

static enum rc purge(struct errand *errand, struct err *err)
{
    TRY(add_selection(&errand->order, errand->entity->arguments, err));
    TRY(ask_first(errand, err));
    return carry_out(errand, err);
}

enum rc dlq_purge(struct entity_remote *entity, struct err *err)
{
    struct errand errand = {entity, "purge", "purged"};
    enum rc rc = purge(&errand, err);
    buffer_free(&errand.order);
    return rc;
}
