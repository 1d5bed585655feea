/* Our client and our server, wired together in memory. */
#include "base/clock.h"
#include "support/amqp_end.h"
#include "support/dice.h"

static const char TAG[AMQP_TAG_SIZE] = "fifteen letters";

static struct amqp_end *client;
static struct amqp_end *server;
static size_t piece_size;

/* Everything that each end has been sent. */
static struct buffer to_client;
static struct buffer to_server;

static bool carry(struct amqp_end *from, struct amqp_end *to, struct buffer *record)
{
    amqp_flush(from->connection);
    struct slice bytes = buffer_slice(&from->output);
    buffer_append(record, bytes);
    end_feed(to, bytes, piece_size);
    from->output.len = 0;
    return bytes.len > 0;
}

static void exchange(void)
{
    for (bool moved = true; moved;) {
        moved = carry(client, server, &to_server);
        moved |= carry(server, client, &to_client);
    }
}

static int connect_ends(size_t size)
{
    piece_size = size;
    client = end_new(false);
    server = end_new(true);
    exchange();
    assert_true(amqp_is_ready(client->connection));
    return 0;
}

static int connect_whole(void **state UNUSED)
{
    return connect_ends(SIZE_MAX);
}

static int connect_bytewise(void **state UNUSED)
{
    return connect_ends(1);
}

static int disconnect(void **state UNUSED)
{
    end_free(client);
    end_free(server);
    buffer_free(&to_client);
    buffer_free(&to_server);
    return 0;
}

static struct amqp_link *attach(bool client_sends)
{
    struct amqp_link *link = end_open_link(client, client_sends, "queue");
    exchange();
    assert_events(server, "attached; ");
    assert_events(client, client_sends ? "attached; credit 100; " : "attached; ");
    return link;
}

static void sent_messages_are_settled_one_by_one(void **state UNUSED)
{
    struct amqp_link *sender = attach(true);
    amqp_link_send(sender, TAG, 0, SLICE("one"));
    amqp_link_send(sender, NULL, 0, SLICE(""));
    amqp_link_send(sender, TAG, AMQP_FORMAT_BATCH, SLICE("three"));
    exchange();
    assert_events(server,
                  "message 0 of 3 bytes; settled message 1 of 0 bytes; batch 2 of 5 bytes; ");
    assert_slice_is(buffer_slice(&server->last_payload), "three");
    assert_int_equal(amqp_link_credit(sender), 97);
    assert_int_equal(amqp_link_credit(server->links[0].link), 97);

    struct amqp_error error = {SLICE("amqp:not-allowed"), SLICE("no")};
    amqp_link_settle(server->links[0].link, 2, AMQP_ACCEPTED, NULL);
    amqp_link_settle(server->links[0].link, 0, AMQP_REJECTED, &error);
    amqp_link_settle(server->links[0].link, 0, AMQP_ACCEPTED, NULL);
    exchange();
    assert_events(client, "2 accepted; 0 amqp:not-allowed; ");
    assert_memory_equal(client->last_tag, TAG, AMQP_TAG_SIZE);
}

static void a_receiver_settles_second(void **state UNUSED)
{
    struct amqp_link *receiver = attach(false);
    struct amqp_link *sender = server->links[0].link;
    assert_false(amqp_link_can_send(sender));
    amqp_link_grant(receiver, 2);
    exchange();
    assert_events(server, "credit 2; ");
    amqp_link_send(sender, TAG, 0, SLICE("a"));
    amqp_link_send(sender, TAG, 0, SLICE("b"));
    assert_false(amqp_link_can_send(sender));
    exchange();
    assert_events(client, "message 0 of 1 bytes; message 1 of 1 bytes; ");

    amqp_link_propose(receiver, 0, TAG, AMQP_ACCEPTED, NULL);
    amqp_link_propose(receiver, 1, TAG, AMQP_ACCEPTED, NULL);
    exchange();
    assert_events(server, "0 accepted unsettled; 1 accepted unsettled; ");
    amqp_link_settle(sender, 0, AMQP_ACCEPTED, NULL);
    amqp_link_settle(sender, 1, AMQP_RELEASED, NULL);
    exchange();
    assert_events(client, "0 accepted; 1 other; ");
}

static void credit_allows_for_messages_that_are_on_their_way(void **state UNUSED)
{
    struct amqp_link *sender = attach(true);
    amqp_link_grant(server->links[0].link, 3);
    amqp_link_send(sender, NULL, 0, SLICE("a"));
    amqp_link_send(sender, NULL, 0, SLICE("b"));
    exchange();
    assert_events(client, "credit 1; ");
    assert_int_equal(amqp_link_credit(server->links[0].link), 1);
}

static void messages_of_every_size_cross_frames_whole(void **state UNUSED)
{
    struct amqp_link *sender = attach(true);
    struct dice dice = dice_new();
    struct buffer payload = {0};
    dice_bytes(&dice, &payload, 200000);
    const size_t sizes[] = {65471, 65472, 65473, 130944, 200000};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        struct slice sent = slice_head(buffer_slice(&payload), sizes[i]);
        amqp_link_send(sender, TAG, 0, sent);
        exchange();
        assert_slice_equal(buffer_slice(&server->last_payload), sent);
        assert_int_equal(amqp_partial_bytes(server->connection), 0);
    }
    buffer_free(&payload);
}

static void a_refused_link_is_told_why_and_others_carry_on(void **state UNUSED)
{
    end_open_link(client, true, "refused");
    end_open_link(client, false, "refused");
    exchange();
    assert_events(client, "detached(amqp:not-found); detached(amqp:not-found); ");
    end_take_events(server);
    assert_true(amqp_link_can_send(attach(true)));
}

static void a_message_that_crosses_a_detach_is_dropped(void **state UNUSED)
{
    struct amqp_link *sender = attach(true);
    amqp_link_send(sender, TAG, 0, SLICE("late"));
    amqp_link_close(server->links[0].link, &(struct amqp_error){SLICE("gone"), SLICE("")});
    exchange();
    assert_events(server, "detached(gone); ");
    assert_events(client, "detached(gone); ");
    assert_false(amqp_is_closed(server->connection));
}

static void closing_detaches_every_link_and_gives_the_reason(void **state UNUSED)
{
    attach(true);
    attach(false);
    amqp_close(server->connection, &(struct amqp_error){SLICE("bye"), SLICE("shutting down")});
    exchange();
    assert_events(server, "detached(bye); detached(bye); ");
    assert_events(client, "detached(bye); detached(bye); ");
    assert_true(amqp_is_closed(client->connection));
    assert_string_equal(amqp_close_reason(client->connection), "bye: shutting down");
}

static void heartbeats_keep_an_idle_connection_open(void **state UNUSED)
{
    for (int beat = 0; beat < 20; beat++) {
        uint64_t next_ms = amqp_tick(client->connection, client->now_ms);
        assert_int_equal(next_ms, client->now_ms + MINUTE_MS);
        assert_int_equal(amqp_tick(server->connection, server->now_ms), next_ms);
        exchange();
        client->now_ms = next_ms;
        server->now_ms = next_ms;
    }
    assert_false(amqp_is_closed(server->connection));
}

static void a_client_is_told_that_the_server_demands_tls(void **state UNUSED)
{
    struct amqp_end *plain = end_new(false);
    struct buffer demand = {0};
    amqp_write_tls_demand(&demand);
    end_feed(plain, buffer_slice(&demand), 1);
    assert_contains(slice_from(amqp_close_reason(plain->connection)), "demands TLS");
    buffer_free(&demand);
    end_free(plain);
}

static void mutate(struct dice *dice, struct buffer *bytes)
{
    static const char telling[] = "\x00\x01\x02\x10\x11\x12\x13\x14\x15\x16\x17\x18\x40\x41\x42\x45"
                                  "\x70\xa1\xc0\xd0\xe0\xf0\xff";
    size_t at = dice_below(dice, bytes->len);
    size_t from = dice_below(dice, bytes->len);
    size_t len = dice_below(dice, bytes->len - max_u64(at, from)) % 64;
    switch (dice_below(dice, 4)) {
    case 0:
        bytes->data[at] = (char)dice_roll(dice);
        break;
    case 1:
        memmove(bytes->data + at, bytes->data + from, len);
        break;
    default:
        bytes->data[at] = telling[dice_below(dice, sizeof telling - 1)];
    }
}

/* Whatever it was sent, an end must still write only what its peer can take apart. */
static void check_framing(struct slice output)
{
    while (output.len > 0) {
        bool is_header = slice_starts_with(output, SLICE("AMQP"));
        size_t size = is_header ? 8 : binary_load(output.ptr, 4);
        assert_in_range(size, 8, min_u64(output.len, AMQP_MAX_FRAME_SIZE));
        struct reader body = {.rest = slice_after(slice_head(output, size), 8)};
        if (body.rest.len > 0) {
            struct amqp_value performative = amqp_take(&body);
            assert_int_equal(performative.type, AMQP_LIST);
            assert_true(amqp_is_well_formed(&performative));
        }
        output = slice_after(output, size);
    }
}

/* Does what the recorded end did, wherever it can, so that the later frames still mean something.
 */
static void play_along(struct amqp_end *end)
{
    if (!end->is_server && end->link_count == 0 && amqp_is_ready(end->connection)) {
        end_open_link(end, true, "queue");
        amqp_link_grant(end_open_link(end, false, "queue"), 10);
    }
    for (size_t i = 0; i < end->link_count; i++) {
        bool sends = (i == 0) != end->is_server;
        struct amqp_link *link = end->links[i].link;
        if (link && sends && amqp_link_can_send(link)) {
            amqp_link_send(link, TAG, 0, SLICE("payload"));
        }
    }
}

static bool survives_as_open(bool is_server, struct slice input, size_t size)
{
    struct amqp_end *end = end_new(is_server);
    for (; input.len > 0; input = slice_after(input, size)) {
        end_feed(end, slice_head(input, size), size);
        play_along(end);
    }
    check_framing(buffer_slice(&end->output));
    bool open = !amqp_is_closed(end->connection);
    end_free(end);
    return open;
}

static void damaged_conversations_do_no_harm(void **state)
{
    sent_messages_are_settled_one_by_one(state);
    struct amqp_link *receiver = attach(false);
    amqp_link_grant(receiver, 2);
    exchange();
    amqp_link_send(server->links[1].link, TAG, 0, SLICE("a"));
    exchange();
    amqp_link_propose(receiver, 0, TAG, AMQP_ACCEPTED, NULL);
    amqp_link_close(client->links[0].link, &(struct amqp_error){SLICE("done"), SLICE("for now")});
    exchange();
    assert_true(survives_as_open(true, buffer_slice(&to_server), 7));
    assert_true(survives_as_open(false, buffer_slice(&to_client), 7));

    enum {
        TRIALS = 20000
    };
    struct dice dice = dice_new();
    size_t survivors = 0;
    for (size_t trial = 0; trial < TRIALS; trial++) {
        bool is_server = trial % 4 != 0;
        struct buffer input = {0};
        buffer_append(&input, buffer_slice(is_server ? &to_server : &to_client));
        for (size_t left = 1 + dice_below(&dice, 3); left > 0; left--) {
            mutate(&dice, &input);
        }
        survivors += survives_as_open(is_server, buffer_slice(&input), 1 + dice_below(&dice, 200));
        buffer_free(&input);
    }
    assert_in_range(survivors, TRIALS / 20, TRIALS - TRIALS / 20);
}

#define WHOLE(test) cmocka_unit_test_setup_teardown(test, connect_whole, disconnect)
#define WHOLE_AND_BYTEWISE(test)                                          \
    WHOLE(test),                                                          \
    {                                                                     \
#test " (byte by byte)", test, connect_bytewise, disconnect, NULL \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        WHOLE_AND_BYTEWISE(sent_messages_are_settled_one_by_one),
        WHOLE_AND_BYTEWISE(a_receiver_settles_second),
        WHOLE_AND_BYTEWISE(credit_allows_for_messages_that_are_on_their_way),
        WHOLE_AND_BYTEWISE(messages_of_every_size_cross_frames_whole),
        WHOLE_AND_BYTEWISE(a_refused_link_is_told_why_and_others_carry_on),
        WHOLE_AND_BYTEWISE(a_message_that_crosses_a_detach_is_dropped),
        WHOLE_AND_BYTEWISE(closing_detaches_every_link_and_gives_the_reason),
        WHOLE_AND_BYTEWISE(heartbeats_keep_an_idle_connection_open),
        cmocka_unit_test(a_client_is_told_that_the_server_demands_tls),
        WHOLE(damaged_conversations_do_no_harm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
