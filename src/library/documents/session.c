#include "library/documents/session.h"

enum {
    MAX_TOKEN_REGIONS = 64
};

struct token {
    bool has_version;
    uint64_t version; /* One more than the token says, since that may be -1. */
    uint64_t position;
    size_t count;
    struct mark {
        uint64_t region;
        uint64_t number;
    } marks[MAX_TOKEN_REGIONS];
};

struct range_session {
    struct map_node node;
    char *id;
    struct token token;
};

void session_init(struct session *session)
{
    *session = (struct session){0};
    pthread_mutex_init(&session->mutex, NULL);
}

static void forget_ranges(struct session *session)
{
    for (struct map_node *node; (node = map_first(&session->ranges));) {
        struct range_session *range = CONTAINER_OF(node, struct range_session, node);
        map_remove(&session->ranges, node);
        free(range->id);
        free(range);
    }
}

void session_free(struct session *session)
{
    forget_ranges(session);
    buffer_free(&session->owner);
    pthread_mutex_destroy(&session->mutex);
}

/* Azure writes -1 for "none", which sorts first. */
static bool parse_shifted(struct slice text, uint64_t *out)
{
    *out = 0;
    return slice_is(text, "-1") || (slice_to_u64(text, out) && ++*out != 0);
}

static void write_shifted(struct buffer *out, uint64_t shifted)
{
    if (shifted == 0) {
        buffer_text(out, "-1");
    } else {
        buffer_decimal(out, shifted - 1);
    }
}

static bool parse_token(struct slice text, struct token *out)
{
    out->has_version = slice_has_any(text, "#");
    out->version = 0;
    out->count = 0;
    if ((out->has_version && !parse_shifted(slice_cut(&text, '#'), &out->version)) ||
        !parse_shifted(slice_cut(&text, '#'), &out->position)) {
        return false;
    }
    while (text.len > 0 && out->count < MAX_TOKEN_REGIONS) {
        struct slice entry = slice_cut(&text, '#');
        struct mark *mark = &out->marks[out->count++];
        if (!slice_to_u64(slice_cut(&entry, '='), &mark->region) ||
            !parse_shifted(entry, &mark->number)) {
            return false;
        }
    }
    return text.len == 0;
}

/* The higher version says which regions there are. */
static void merge_token(struct token *kept, const struct token *other)
{
    if (other->version > kept->version) {
        struct token older = *kept;
        *kept = *other;
        merge_token(kept, &older);
        return;
    }
    if (other->version == kept->version) {
        kept->position = max_u64(kept->position, other->position);
    }
    for (struct mark *mark = kept->marks; mark < kept->marks + kept->count; mark++) {
        for (size_t i = 0; i < other->count; i++) {
            if (other->marks[i].region == mark->region) {
                mark->number = max_u64(mark->number, other->marks[i].number);
            }
        }
    }
}

static bool take_token(struct session *session, struct slice text)
{
    struct slice id = slice_cut(&text, ':');
    struct token token;
    if (id.len == 0 || !slice_is_alphanumeric_or(id, "") || !parse_token(text, &token)) {
        return false;
    }
    struct map_node *node = map_find(&session->ranges, id);
    if (node) {
        merge_token(&CONTAINER_OF(node, struct range_session, node)->token, &token);
        return true;
    }
    struct range_session *range = NEW(struct range_session);
    range->id = mem_string(id);
    range->token = token;
    map_add(&session->ranges, &range->node, slice_from(range->id));
    return true;
}

bool session_merge(struct session *session, struct slice owner, struct slice tokens)
{
    pthread_mutex_lock(&session->mutex);
    if (owner.len > 0 && !slice_equal(owner, buffer_slice(&session->owner))) {
        if (session->owner.len > 0) {
            forget_ranges(session);
        }
        buffer_set(&session->owner, owner);
    }
    bool is_valid = true;
    while (tokens.len > 0 && is_valid) {
        is_valid = take_token(session, slice_trim(slice_cut(&tokens, ','), " \r\n"));
    }
    pthread_mutex_unlock(&session->mutex);
    return is_valid;
}

static void write_token(struct buffer *out, const struct range_session *range)
{
    const struct token *token = &range->token;
    buffer_text(out, range->id);
    buffer_byte(out, ':');
    if (token->has_version) {
        write_shifted(out, token->version);
        buffer_byte(out, '#');
    }
    write_shifted(out, token->position);
    for (size_t i = 0; i < token->count; i++) {
        buffer_byte(out, '#');
        buffer_decimal(out, token->marks[i].region);
        buffer_byte(out, '=');
        write_shifted(out, token->marks[i].number);
    }
}

void session_write(struct session *session, struct buffer *out)
{
    pthread_mutex_lock(&session->mutex);
    for (struct map_node *node = map_first(&session->ranges); node; node = map_next(node)) {
        write_token(out, CONTAINER_OF(node, struct range_session, node));
        buffer_text(out, map_next(node) ? "," : "");
    }
    pthread_mutex_unlock(&session->mutex);
}
