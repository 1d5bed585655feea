/* session.c: consistency levels, session tokens, and the wait of a request whose token is ahead.
 *
 *     range:version#position#member=number#member=number...
 *
 * SDKs merge tokens by the highest number of each member, and demand the same members in all that
 * have one version. So the version is the count of members that there have ever been. Once that is
 * more than one, a last entry has the number of the container's creation. */
#include "documents/session.h"

#include "base/encoding.h"
#include "cosmos/paging.h"

static const uint64_t READ_PATIENCE_MS = 5 * SECOND_MS;
static const uint64_t WRITE_PATIENCE_MS = 2 * SECOND_MS;

/* Node.js accepts 16 KB of headers. */
static const size_t MAX_TOKENS_SIZE = 12 * KIB;

enum {
    CONTAINER_ENTRY = MAX_REGIONS,
    LONGEST_PAUSE_MS = 50,
    /* It looks again after this share of the time that it has waited. */
    PAUSE_DIVISOR = 8
};

struct token {
    uint64_t ordinal;
    uint64_t container; /* 0 if it does not say. */
    struct session_marks marks;
};

static void write_entry(struct buffer *out, uint64_t member, uint64_t number)
{
    buffer_byte(out, '#');
    buffer_decimal(out, member);
    buffer_byte(out, '=');
    buffer_decimal(out, number);
}

static void write_token(struct buffer *out, const struct call *call, const struct range *range,
                        uint64_t position)
{
    uint32_t span = documents_view(call->service->documents).member_span;
    struct session_marks marks = session_marks_of(range);
    buffer_decimal(out, range->ordinal);
    buffer_byte(out, ':');
    buffer_decimal(out, span);
    buffer_byte(out, '#');
    buffer_decimal(out, max_u64(position, atomic_load(&range->committed_position)));
    for (uint32_t member = 0; member < span; member++) {
        write_entry(out, member, marks.numbers[member]);
    }
    if (span > 1) {
        write_entry(out, CONTAINER_ENTRY, call_container(call)->created.number);
    }
}

void call_reply_session(struct call *call, const struct range *first, size_t count,
                        uint64_t position)
{
    if (count == 0 || (count > 1 && documents_view(call->service->documents).peers == 0)) {
        return;
    }
    struct buffer *out = http_reply_open_header(call->exchange, "x-ms-session-token");
    size_t start = out->len;
    for (size_t i = 0; i < count && out->len - start < MAX_TOKENS_SIZE; i++) {
        buffer_text(out, i > 0 ? "," : "");
        write_token(out, call, &first[i], i == 0 ? position : 0);
    }

    /* SDKs keep the token only if they are told whose it is. */
    resource_write_rid(http_reply_open_header(call->exchange, "x-ms-content-path"),
                       call_container(call));
    out = http_reply_open_header(call->exchange, "x-ms-alt-content-path");
    buffer_text(out, "dbs/");
    percent_encode(out, call->named[RESOURCE_DATABASE]->settings.name);
    buffer_text(out, "/colls/");
    percent_encode(out, call_container(call)->settings.name);
}

static enum rc take_token(struct call *call, struct slice *tokens, struct token *out)
{
    struct slice rest = slice_trim(slice_cut(tokens, ','), " ");
    *out = (struct token){0};
    bool is_valid = slice_to_u64(slice_cut(&rest, ':'), &out->ordinal) && rest.len > 0;
    slice_cut(&rest, '#');
    slice_cut(&rest, '#');
    while (rest.len > 0 && is_valid) {
        struct slice entry = slice_cut(&rest, '#');
        uint64_t member = 0;
        is_valid = slice_to_u64(slice_cut(&entry, '='), &member) && member <= CONTAINER_ENTRY &&
                   slice_to_u64(entry, member == CONTAINER_ENTRY ? &out->container
                                                                 : &out->marks.numbers[member]);
    }
    return is_valid
               ? RC_OK
               : err_set(&call->err, RC_INVALID, "the session token is not one of this account's");
}

enum rc call_choose_consistency(struct call *call)
{
    struct region_view view = documents_view(call->service->documents);
    if (view.member_span <= 1) {
        return RC_OK;
    }
    struct slice level = call_header(call, "x-ms-consistency-level");
    if (view.peers != 0 &&
        (slice_is_nocase(level, "Strong") || slice_is_nocase(level, "BoundedStaleness"))) {
        return err_unsupported(&call->err,
                               "the consistency level %.*s in an account of several regions",
                               SLICE_ARG(level));
    }
    if (!slice_is_nocase(level, "Eventual") && !slice_is_nocase(level, "ConsistentPrefix")) {
        call->session = call_header(call, "x-ms-session-token");
    }
    return RC_OK;
}

/* Runs the step again shortly, or returns false if the request has waited long enough. */
static bool wait_for_region(struct call *call, call_step step)
{
    uint64_t now_ms = clock_steady_ms();
    call->waiting_since_ms = call->waiting_since_ms > 0 ? call->waiting_since_ms : now_ms;
    uint64_t waited_ms = now_ms - call->waiting_since_ms;
    if (waited_ms >= (call->verb >= VERB_CREATE ? WRITE_PATIENCE_MS : READ_PATIENCE_MS)) {
        return false;
    }
    call_after(call, min_u64(1 + waited_ms / PAUSE_DIVISOR, LONGEST_PAUSE_MS), step);
    return true;
}

static enum rc refuse_as_behind(struct call *call)
{
    return err_set(
        &call->err, RC_UNAVAILABLE,
        "this region has yet to get writes that the session has seen; if their region is "
        "lost for good, removing it lets the session go on");
}

static enum rc await_container(struct call *call)
{
    uint64_t known = documents_catalog_number(call->service->documents);
    for (struct slice tokens = call->session; tokens.len > 0;) {
        struct token token;
        TRY(take_token(call, &tokens, &token));
        if (token.container > known) {
            return wait_for_region(call, await_container) ? RC_OK : refuse_as_behind(call);
        }
    }
    return call->after_waiting(call);
}

enum rc call_await_container(struct call *call, call_step then)
{
    call->after_waiting = then;
    return await_container(call);
}

static bool is_in_scope(const struct range *range, struct key_span places)
{
    places_narrow(&places, range_places(range));
    return !places.end.ptr || slice_compare(places.first, places.end) < 0;
}

/* Gives the range that a token is for, if the request is about that; otherwise NULL. */
static struct range *range_of(const struct call *call, const struct token *token,
                              const struct scope *scope)
{
    const struct resource *container = call_container(call);
    if (token->ordinal >= container->ranges->count ||
        token->container != container->created.number) {
        return NULL;
    }
    struct range *range = &container->ranges->ranges[token->ordinal];
    return is_in_scope(range, scope->places) ? range : NULL;
}

static enum rc await_items(struct call *call)
{
    bool writes = call->verb >= VERB_CREATE;
    struct scope scope;
    TRY(call_scope(call, &scope));
    for (struct slice tokens = call->session; tokens.len > 0;) {
        struct token token;
        TRY(take_token(call, &tokens, &token));
        struct range *range = range_of(call, &token, &scope);
        if (!range || session_is_served(call_container(call), range, &token.marks) ||
            (writes && session_was_given_up(range, &token.marks))) {
            continue;
        }
        if (wait_for_region(call, await_items)) {
            return RC_OK;
        }
        if (!writes) {
            return refuse_as_behind(call);
        }
        session_give_up(range, &token.marks);
    }
    return call->after_waiting(call);
}

enum rc call_await_items(struct call *call, call_step then)
{
    call->after_waiting = then;
    return call->session.len > 0 ? await_items(call) : then(call);
}
