#include "support/amqp_end.h"

static bool check_password(void *context UNUSED, struct slice host UNUSED, struct slice name,
                           struct slice password)
{
    return slice_is(name, "name") && slice_is(password, "secret");
}

static struct end_link *add_link(struct amqp_end *end)
{
    struct end_link *added = &end->links[end->link_count++];
    added->end = end;
    return added;
}

static void on_attached(void *context, struct amqp_link *link, const struct amqp_attach *attach)
{
    struct amqp_end *end = context;
    buffer_text(&end->events, "attached; ");
    if (!end->is_server) {
        return;
    }
    struct amqp_value address;
    amqp_fields(attach->we_send ? &attach->source : &attach->target, &address, 1);
    if (slice_is(amqp_text(&address), "refused") || end->link_count == END_MAX_LINKS) {
        amqp_link_close(link, &(struct amqp_error){SLICE("amqp:not-found"), SLICE("no such node")});
        return;
    }
    struct end_link *user = add_link(end);
    user->link = link;
    amqp_link_set_user(link, user);
    amqp_link_accept(link, &(struct amqp_acceptance){end->max_message_size});
    if (!attach->we_send) {
        amqp_link_grant(link, end->credit);
    }
}

static void on_flow(void *context)
{
    struct end_link *user = context;
    buffer_printf(&user->end->events, "credit %u%s; ", amqp_link_credit(user->link),
                  amqp_link_is_draining(user->link) ? " draining" : "");
}

static void on_message(void *context, const struct amqp_incoming *incoming)
{
    struct amqp_end *end = ((struct end_link *)context)->end;
    buffer_printf(&end->events, "%s%s %u of %zu bytes%s; ", incoming->settled ? "settled " : "",
                  incoming->format == AMQP_FORMAT_BATCH ? "batch" : "message", incoming->id,
                  incoming->size, incoming->payload.ptr ? "" : " dropped");
    end->last_payload.len = 0;
    buffer_append(&end->last_payload, incoming->payload);
}

static void on_outcome(void *context, const struct amqp_outcome *outcome)
{
    struct amqp_end *end = ((struct end_link *)context)->end;
    struct amqp_value field;
    amqp_fields(&outcome->state, &field, 1);
    struct slice condition = amqp_error_of(&field).condition;
    if (!condition.ptr) {
        condition = outcome->state.descriptor == AMQP_ACCEPTED ? SLICE("accepted") : SLICE("other");
    }
    buffer_printf(&end->events, "%u %.*s%s; ", outcome->id, SLICE_ARG(condition),
                  outcome->settled ? "" : " unsettled");
    memcpy(end->last_tag, outcome->tag, AMQP_TAG_SIZE);
}

static void on_detached(void *context, const struct amqp_error *error)
{
    struct end_link *user = context;
    assert_non_null(user->link);
    buffer_printf(&user->end->events, "detached(%.*s); ", SLICE_ARG(error->condition));
    user->link = NULL;
    if (user->end->on_detached) {
        user->end->on_detached(user->end);
    }
}

struct amqp_end *end_new(bool is_server)
{
    static const struct amqp_events events = {
        .check_password = check_password,
        .attached = on_attached,
        .flow = on_flow,
        .message = on_message,
        .outcome = on_outcome,
        .detached = on_detached,
    };
    struct amqp_end *end = NEW(struct amqp_end);
    end->is_server = is_server;
    end->max_message_size = MIB;
    end->credit = 100;
    struct amqp_config config = {
        .is_server = is_server, .events = &events, .context = end, .output = &end->output};
    end->connection = amqp_new(&config, end->now_ms);
    return end;
}

void end_free(struct amqp_end *end)
{
    if (!end) {
        return;
    }
    amqp_free(end->connection);
    for (size_t i = 0; i < end->link_count; i++) {
        assert_null(end->links[i].link);
    }
    buffer_free(&end->output);
    buffer_free(&end->unused);
    buffer_free(&end->events);
    buffer_free(&end->events_taken);
    buffer_free(&end->last_payload);
    free(end);
}

struct amqp_link *end_open_link(struct amqp_end *end, bool we_send, const char *address)
{
    struct amqp_link_request request = {we_send, slice_from(address), end->max_message_size};
    struct end_link *user = add_link(end);
    user->link = amqp_link_open(end->connection, &request, user);
    return user->link;
}

void end_feed(struct amqp_end *end, struct slice bytes, size_t piece_size)
{
    for (; bytes.len > 0; bytes = slice_after(bytes, piece_size)) {
        buffer_append(&end->unused, slice_head(bytes, piece_size));
        size_t used = amqp_receive(end->connection, buffer_slice(&end->unused), end->now_ms);
        buffer_consume(&end->unused, used);
        assert_true(end->unused.len < AMQP_MAX_FRAME_SIZE);
    }
    amqp_flush(end->connection);
}

struct slice end_take_events(struct amqp_end *end)
{
    buffer_free(&end->events_taken);
    end->events_taken = end->events;
    end->events = (struct buffer){0};
    return buffer_slice(&end->events_taken);
}
