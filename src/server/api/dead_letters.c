/* dead_letters.c: lists, counts, resubmits and purges an entity's dead letters. */
#include "letters/reasons.h"
#include "letters/repair.h"
#include "letters/returns.h"
#include "message/edits.h"
#include "message/encode.h"
#include "message/json_values.h"
#include "server/api/entity.h"
#include "servicebus/envelope.h"

#include <inttypes.h>

enum {
    MAX_SEQUENCES = 10000
};
/* A search that finds few gives a short page after this long, and says where to go on. */
static const uint64_t MAX_SEARCH_MS = 5 * SECOND_MS;

#define SELECTION_MEMBERS "sequences", "all", "reason", "search", "from", "before", "seconds"

static void write_position(struct buffer *out, const char *name, uint64_t sequence)
{
    json_write_name(out, name);
    if (sequence == NEVER) {
        buffer_text(out, "null");
    } else {
        buffer_decimal(out, sequence);
    }
}

static enum rc refuse_missing(const struct entity_request *request, uint64_t sequence,
                              struct err *err)
{
    return err_set(err, RC_NO_MESSAGE,
                   "'%.*s' has no dead letter %" PRIu64
                   "; it may have been resubmitted, purged or received",
                   SLICE_ARG(request->given_path), sequence);
}

/* Reading */

static enum rc read_filter(const struct entity_request *request, struct selection *out,
                           struct err *err)
{
    *out = (struct selection){0};
    TRY(api_parameter(request->api.exchange, "reason", &out->reason, err));
    return api_parameter(request->api.exchange, "search", &out->search, err);
}

static enum rc list(struct entity_request *request, struct err *err)
{
    struct selection selection;
    uint64_t next = NEVER;
    TRY(read_filter(request, &selection, err));
    selection.deadline_ms = clock_steady_ms() + MAX_SEARCH_MS;
    buffer_text(request->out, "{\"letters\":");
    TRY(entity_api_write_page(request, selection, &next, err));
    write_position(request->out, "next", next);
    write_position(request->out, "before", request->opened.extent.end);
    buffer_printf(request->out, ",\"total\":%" PRIu64 "}", request->opened.extent.count);
    return RC_OK;
}

static enum rc count_reasons(struct entity_request *request, struct err *err)
{
    struct selection selection;
    struct selector selector;
    struct reason_tally tally;
    struct buffer *out = request->out;
    TRY(read_filter(request, &selection, err));
    selector_open(&selector, request->space->broker, &request->opened, selection, NEEDS_REASON);
    enum rc rc = reasons_count(&selector, request->arena, &tally, err);
    selector_close(&selector);
    buffer_byte(out, '[');
    for (size_t i = 0; i < tally.count; i++) {
        json_write_separator(out);
        buffer_text(out, "{\"reason\":");
        json_write_string(out, tally.items[i].reason);
        buffer_printf(out, ",\"count\":%" PRIu64 "}", tally.items[i].count);
    }
    if (tally.others > 0) {
        buffer_printf(out, ",{\"reason\":null,\"count\":%" PRIu64 "}", tally.others);
    }
    buffer_byte(out, ']');
    return rc;
}

static enum rc show(struct entity_request *request, struct err *err)
{
    uint64_t sequence = NEVER;
    TRY(entity_api_parameter(request, "sequence", &sequence, err));
    if (sequence == NEVER) {
        return err_set(err, RC_INVALID, "give the letter's 'sequence'");
    }
    struct selector selector;
    struct selection one = {.sequences = &sequence, .sequence_count = 1};
    const struct delivery *letter = NULL;
    selector_open(&selector, request->space->broker, &request->opened, one, NEEDS_BODY);
    enum rc rc = selector_next(&selector, &letter, err);
    if (letter) {
        view_read(&selector.view, letter);
        view_write_json(request->out, &selector.view, DETAIL_WHOLE);
    } else if (rc == RC_OK) {
        rc = refuse_missing(request, sequence, err);
    }
    selector_close(&selector);
    return rc;
}

/* Mending */

static int compare_numbers(const void *a, const void *b)
{
    uint64_t first = *(const uint64_t *)a;
    uint64_t second = *(const uint64_t *)b;
    return compare_u64(first, second);
}

static enum rc read_sequences(const struct entity_request *request, const struct json *given,
                              struct selection *out, struct err *err)
{
    if (given->type != JSON_ARRAY || given->count == 0 || given->count > MAX_SEQUENCES) {
        return err_set(err, RC_INVALID, "'sequences' must be an array of 1 to %d numbers",
                       MAX_SEQUENCES);
    }
    uint64_t *sequences = arena_zeroed(request->arena, given->count * sizeof *sequences);
    for (uint32_t i = 0; i < given->count; i++) {
        TRY(entity_api_number(&given->items[i], "sequences", &sequences[i], err));
    }
    qsort(sequences, given->count, sizeof *sequences, compare_numbers);
    for (uint32_t i = 0; i < given->count; i++) {
        if (i == 0 || sequences[i] != sequences[i - 1]) {
            sequences[out->sequence_count++] = sequences[i];
        }
    }
    out->sequences = sequences;
    return RC_OK;
}

/* A caller that takes its time over several calls hands back the `next` and `before` of the last.
 */
static enum rc read_portion(struct entity_request *request, struct selection *out, struct err *err)
{
    const struct json *body = &request->body;
    uint64_t before = NEVER;
    uint64_t seconds = NEVER;
    TRY(entity_api_number(json_get(body, SLICE("from")), "from", &out->from_sequence, err));
    TRY(entity_api_number(json_get(body, SLICE("before")), "before", &before, err));
    TRY(entity_api_number(json_get(body, SLICE("seconds")), "seconds", &seconds, err));
    request->opened.extent.end = min_u64(request->opened.extent.end, before);
    out->deadline_ms = seconds < DAY_MS / SECOND_MS ? clock_steady_ms() + seconds * SECOND_MS : 0;
    return RC_OK;
}

static enum rc read_selection(struct entity_request *request, struct selection *out,
                              struct err *err)
{
    const struct json *sequences = json_get(&request->body, SLICE("sequences"));
    *out = (struct selection){0};
    TRY(entity_api_text(request, "reason", &out->reason, err));
    TRY(entity_api_text(request, "search", &out->search, err));
    /* Passed over, either of these would widen the deed to every letter. */
    if (json_get(&request->body, SLICE("reason"))->type == JSON_NULL) {
        return err_set(err, RC_INVALID, "'reason' must be a string, or be left out");
    }
    struct selection misplaced;
    TRY(read_filter(request, &misplaced, err));
    if (misplaced.reason.ptr || misplaced.search.ptr) {
        return err_set(err, RC_INVALID, "'reason' and 'search' go in the request's body");
    }
    if (json_is_set(sequences) == json_get_boolean(&request->body, "all") ||
        (json_is_set(sequences) && (out->reason.ptr || out->search.ptr))) {
        return err_set(err, RC_INVALID,
                       "give either 'sequences', or \"all\": true with any 'reason' and 'search'");
    }
    return json_is_set(sequences) ? read_sequences(request, sequences, out, err)
                                  : read_portion(request, out, err);
}

static enum rc read_edits(const struct entity_request *request, struct buffer *edits,
                          struct err *err)
{
    const struct json *properties = NULL;
    struct amqp_value session = {AMQP_STRING};
    TRY(entity_api_properties(request, &properties, err));
    TRY(entity_api_text(request, "sessionId", &session.bytes, err));
    for (uint32_t i = 0; i < properties->count; i++) {
        const struct json_member *property = &properties->members[i];
        if (property->value.type == JSON_NULL) {
            edits_remove_property(edits, property->name);
        } else {
            edits_set_property(edits, property->name);
            amqp_put_json(edits, &property->value);
        }
    }
    if (session.bytes.ptr) {
        TRY(envelope_check_id("a message's SessionId", &session, err));
        edits_set_field(edits, PROPERTY_GROUP_ID);
        amqp_put_string(edits, session.bytes);
    }
    return RC_OK;
}

/* With many letters, those that could not be mended are counted. With one, it is a failure. */
static enum rc tell_outcome(const struct entity_request *request, const struct selector *selector,
                            const struct mending_outcome *outcome, struct err *err)
{
    const struct selection *selection = &selector->selection;
    uint64_t skipped =
        selection->sequences ? selection->sequence_count - outcome->count : outcome->refused;
    *err = outcome->first_refusal;
    if (selection->sequence_count == 1 && skipped > 0) {
        return outcome->refused > 0 ? err->code
                                    : refuse_missing(request, selection->sequences[0], err);
    }
    struct buffer *out = request->out;
    buffer_printf(out, "{\"count\":%" PRIu64 ",\"skipped\":%" PRIu64, outcome->count, skipped);
    if (skipped > 0) {
        json_write_name(out, "firstSkipped");
        json_write_string(out, slice_from(outcome->refused > 0
                                              ? err->text
                                              : "there is no dead letter with such a number"));
    }
    write_position(out, "next", selector_position(selector));
    write_position(out, "before", request->opened.extent.end);
    buffer_byte(out, '}');
    return RC_OK;
}

static enum rc carry_out(const struct entity_request *request, struct repair *repair,
                         struct selection selection, struct err *err)
{
    const char *deed = repair->action == MEND_RESUBMIT ? "resubmitted" : "purged";
    const struct mending_outcome *outcome = &repair->outcome;
    struct selector selector;
    selector_open(&selector, request->space->broker, &request->opened, selection,
                  repair_need(repair->action));
    enum rc rc = repair_selected(repair, &selector, err);
    if (rc == RC_OK) {
        rc = tell_outcome(request, &selector, outcome, err);
    } else if (outcome->count > 0) {
        err_prefix(err, "after %" PRIu64 " had been %s", outcome->count, deed);
    }
    selector_close(&selector);
    if (selection.sequence_count == 1 && rc == RC_OK) {
        api_summarize(request->api, "1 %s, number %" PRIu64 "%s", deed, selection.sequences[0],
                      repair->body.ptr || repair->edits.len > 0 ? ", corrected" : "");
    } else if (rc == RC_OK || outcome->count > 0) {
        api_summarize(request->api, "%" PRIu64 " %s", outcome->count, deed);
    }
    return rc;
}

static enum rc resubmit(struct entity_request *request, struct err *err)
{
    static const char *const members[] = {SELECTION_MEMBERS, "body",      "bodyBase64",
                                          "properties",      "sessionId", NULL};
    struct repair repair = {MEND_RESUBMIT};
    struct selection selection;
    TRY(entity_api_check_members(request, members, err));
    TRY(read_selection(request, &selection, err));
    TRY(entity_api_content(request, &repair.body, err));
    if (repair.body.ptr && selection.sequence_count != 1) {
        return err_set(err, RC_INVALID, "a corrected body is for one letter at a time");
    }
    struct buffer edits = {0};
    enum rc rc = read_edits(request, &edits, err);
    repair.edits = buffer_slice(&edits);
    if (rc == RC_OK) {
        rc = carry_out(request, &repair, selection, err);
    }
    buffer_free(&edits);
    if (request->opened.kind == ENTITY_CONSUMER_GROUP && repair.outcome.count > 0) {
        struct err left_to_the_watch;
        returns_deliver(request->space, request->path.name, &left_to_the_watch);
    }
    return rc;
}

static enum rc purge(struct entity_request *request, struct err *err)
{
    static const char *const members[] = {SELECTION_MEMBERS, NULL};
    struct selection selection;
    TRY(entity_api_check_members(request, members, err));
    TRY(read_selection(request, &selection, err));
    return carry_out(request, &(struct repair){MEND_DELETE}, selection, err);
}

static enum rc check_kind(const struct entity_request *request, struct err *err)
{
    enum entity_kind kind = request->opened.kind;
    if (kind != ENTITY_TOPIC && kind != ENTITY_HUB) {
        return RC_OK;
    }
    return err_set(err, RC_INVALID, "a %s has no dead letters of its own; name %.*s/%s/NAME",
                   entity_kind_name(kind), SLICE_ARG(request->path.name.name),
                   kind == ENTITY_TOPIC ? "Subscriptions" : "ConsumerGroups");
}

enum rc answer_dead_letters(struct server *server, struct api_request request, struct err *err)
{
    static const struct {
        llhttp_method_t method;
        const char *path;
        enum rc (*handle)(struct entity_request *request, struct err *err);
    } routes[] = {
        {HTTP_GET, "", list},         {HTTP_GET, "/reasons", count_reasons},
        {HTTP_GET, "/letter", show},  {HTTP_POST, "/resubmit", resubmit},
        {HTTP_POST, "/purge", purge},
    };
    for (size_t i = 0; i < COUNT_OF(routes); i++) {
        if (api_is(request, routes[i].method, routes[i].path)) {
            struct entity_request opened;
            TRY(entity_api_open(server, request, SUBQUEUE_DEAD_LETTERS, &opened, err));
            TRY(check_kind(&opened, err));
            return routes[i].handle(&opened, err);
        }
    }
    return api_refuse_route(request.exchange->request, err);
}
