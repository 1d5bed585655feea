/* The server's end, against a scripted peer. Fields are in the order of the specification:
 *   open        container, host, max-frame-size, channel-max, idle-time-out
 *   begin       remote-channel, next-outgoing-id, incoming-window, outgoing-window
 *   attach      name, handle, is receiver, settle modes (2), source, target
 *   flow        next-incoming-id, incoming-window, next-outgoing-id, outgoing-window,
 *               handle, delivery-count, credit, available, drain, echo
 *   transfer    handle, id, tag, format, settled, more, settle mode, state, resume, aborted
 *   disposition is receiver, first, last, settled, state */
#include "base/clock.h"
#include "support/amqp_end.h"
#include "support/amqp_script.h"

#include <stdio.h>

#define WINDOW "1073741824"
#define SERVER_OPEN "open 'holdfast _ 65536 4999 120000; "

static const char TAG[AMQP_TAG_SIZE] = "fifteen letters";
static const char ZEROS[60000];

static struct amqp_end *server;
static struct buffer described;
static size_t piece_size;

static void say_frame(struct script_frame frame)
{
    struct buffer bytes = {0};
    script_write(&bytes, frame);
    end_feed(server, buffer_slice(&bytes), piece_size);
    buffer_free(&bytes);
}

static void say(const char *text)
{
    say_frame((struct script_frame){.text = text});
}

static void say_with(const char *text, struct slice payload)
{
    say_frame((struct script_frame){.text = text, .payload = payload});
}

/* What the server has written since the last call. */
static struct slice heard(void)
{
    amqp_flush(server->connection);
    described.len = 0;
    script_describe(&described, buffer_slice(&server->output));
    server->output.len = 0;
    return buffer_slice(&described);
}

static void start_with(struct slice protocol_header)
{
    end_free(server);
    server = end_new(true);
    end_feed(server, protocol_header, piece_size);
}

static void start_session(const char *open, const char *begin)
{
    start_with(SLICE("AMQP\0\1\0\0"));
    say(open);
    say(begin);
    assert_slice_is(heard(), "AMQP0; " SERVER_OPEN "begin 0 0 " WINDOW " " WINDOW " 4294967295; ");
}

static void start(void)
{
    start_session("open 'peer", "begin _ 0 1000 1000");
}

static struct amqp_link *attach(const char *text)
{
    say(text);
    heard();
    assert_events(server, "attached; ");
    return server->links[server->link_count - 1].link;
}

static struct amqp_link *attach_peer_as_sender(void)
{
    return attach("attach 'in 0 F _ _ @source @target _ _ 0");
}

static struct amqp_link *attach_peer_as_receiver(void)
{
    return attach("attach 'out 1 T _ _ @source @target");
}

static void sasl_admits_the_right_password_or_the_anonymous(void **state UNUSED)
{
    static const struct {
        const char *init;
        bool passes;
    } cases[] = {
        {"init :ANONYMOUS", true},
        {"init :MSSBCBS", true},
        {"init :PLAIN #.name.secret", true},
        {"init :PLAIN #someone.name.secret", true},
        {"init :PLAIN #.name.wrong", false},
        {"init :PLAIN #name.secret", false},
        {"init :PLAIN", false},
        {"init :EXTERNAL", false},
        {"init", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        start_with(SLICE("AMQP\3\1\0\0"));
        assert_slice_is(heard(), "AMQP3; mechanisms :MSSBCBS:ANONYMOUS:PLAIN; ");
        say(cases[i].init);
        end_feed(server, SLICE("AMQP\0\1\0\0"), piece_size);
        assert_slice_is(heard(), cases[i].passes ? "outcome 0; AMQP0; " : "outcome 1; ");
        assert_int_equal(amqp_is_closed(server->connection), !cases[i].passes);
    }
}

static void a_malformed_sasl_init_is_not_told_that_it_passed(void **state UNUSED)
{
    start_with(SLICE("AMQP\3\1\0\0"));
    heard();
    end_feed(server, SLICE("\0\0\0\x1a\2\1\0\0\0\x53\x41\xc0\x0d\2\xa3\11ANONYMOUS\xff"), 1);
    assert_slice_is(heard(), "outcome 1; ");
    assert_true(amqp_is_closed(server->connection));
}

static void another_protocol_is_answered_with_ours(void **state UNUSED)
{
    start_with(SLICE("AMQP\0\0\11\1"));
    assert_slice_is(heard(), "AMQP3; ");
    assert_contains(slice_from(amqp_close_reason(server->connection)), "does not speak AMQP 1.0");
}

static void an_attach_is_echoed_and_a_refusal_has_no_ends(void **state UNUSED)
{
    start();
    say("attach 'in 7 F 1 0 @source @target _ _ 5");
    assert_slice_is(heard(), "attach 'in 7 T 1 0 @source @target _ F _ 1048576 _ _ {}; "
                             "flow 0 " WINDOW " 0 " WINDOW " 7 5 100 _ F; ");
    say("detach 7");
    assert_slice_is(heard(), "detach 7 F; ");
    server->link_count = END_MAX_LINKS;
    say("attach 'out 7 T _ _ @source @target");
    assert_slice_is(heard(), "attach 'out 7 F 2 0 _ _ _ F 0 0 _ _ {}; detach 7 T amqp:not-found; ");
}

static void a_closed_window_interrupts_a_message_and_holds_back_the_drain(void **state UNUSED)
{
    start_session("open 'peer _ 512", "begin _ 0 2 1000");
    struct amqp_link *link = attach_peer_as_receiver();
    say("flow 0 2 0 1000 1 0 5 _ T");
    assert_events(server, "credit 5 draining; ");
    amqp_link_send(link, TAG, 0, slice_of(ZEROS, 1500));
    assert_false(amqp_link_can_send(link));
    amqp_link_drain(link);
    assert_slice_is(heard(), "transfer 1 0 # 0 F T +448; transfer 1 0 # 0 F T +448; ");

    say("flow 1 1 0 1000");
    assert_slice_is(heard(), "");
    say("flow 2 1 0 1000");
    assert_slice_is(heard(), "transfer 1 0 # 0 F T +448; ");
    say("flow 3 9 0 1000");
    assert_slice_is(heard(),
                    "transfer 1 0 # 0 F F +156; flow 0 " WINDOW " 4 " WINDOW " 1 5 0 _ T; ");
    assert_events(server, "credit 0; ");
}

static void a_drain_uses_up_the_credit(void **state UNUSED)
{
    start();
    struct amqp_link *link = attach_peer_as_receiver();
    say("flow 0 1000 0 1000 1 0 10 _ T");
    amqp_link_send(link, NULL, 0, SLICE("a"));
    amqp_link_drain(link);
    assert_slice_is(heard(),
                    "transfer 1 0 # 0 T F +1; flow 0 " WINDOW " 1 " WINDOW " 1 10 0 _ T; ");
    assert_false(amqp_link_is_draining(link));
    say("flow 1 1000 0 1000 1 10 3 _ F T");
    assert_slice_is(heard(), "flow 0 " WINDOW " 1 " WINDOW " 1 10 3 _ F; ");
}

static void a_disposition_reaches_just_the_awaited_in_its_range(void **state UNUSED)
{
    start();
    struct amqp_link *link = attach_peer_as_receiver();
    say("flow 0 1000 0 1000 1 0 10");
    for (int i = 0; i < 6; i++) {
        amqp_link_send(link, TAG, 0, SLICE("a"));
    }
    end_take_events(server);
    say("disposition F 0 5 T @accepted");
    say("disposition T 0 5 F @received");
    say("disposition T 0 5 F");
    assert_events(server, "");
    say("disposition T 2 _ F @accepted");
    assert_events(server, "2 accepted unsettled; ");
    say("disposition T 4294967000 0 T @released");
    assert_events(server, "0 other; ");
    say("disposition T 4 2000000000 T @accepted");
    assert_events(server, "4 accepted; 5 accepted; ");
    say("disposition T 0 4294967295 T");
    assert_events(server, "1 other; 3 other; ");
}

static void consecutive_acceptances_share_a_disposition(void **state UNUSED)
{
    start();
    struct amqp_link *link = attach_peer_as_sender();
    const uint32_t ids[] = {1, 2, 3, 5, UINT32_MAX, 0};
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        amqp_link_settle(link, ids[i], AMQP_ACCEPTED, NULL);
    }
    assert_slice_is(heard(), "disposition T 1 3 T @accepted; disposition T 5 5 T @accepted; "
                             "disposition T 4294967295 4294967295 T @accepted; "
                             "disposition T 0 0 T @accepted; ");
}

static void oversize_and_aborted_messages_hold_no_memory(void **state UNUSED)
{
    start();
    server->max_message_size = 5;
    attach_peer_as_sender();
    say_with("transfer 0 0 #t 0 F T", SLICE("abc"));
    assert_int_equal(amqp_partial_bytes(server->connection), 3);
    say_with("transfer 0 _ _ _ _ T", SLICE("def"));
    assert_int_equal(amqp_partial_bytes(server->connection), 0);
    say_with("transfer 0", SLICE("g"));
    assert_events(server, "message 0 of 7 bytes dropped; ");

    say_with("transfer 0 1 #t 0 F T", SLICE("abc"));
    say("transfer 0 1 _ _ _ T _ _ _ T");
    assert_int_equal(amqp_partial_bytes(server->connection), 0);
    say_with("transfer 0 2 #t 0 F T", SLICE("12"));
    say_with("transfer 0 2 _ _ T", SLICE("345"));
    assert_events(server, "settled message 2 of 5 bytes; ");
    assert_slice_is(buffer_slice(&server->last_payload), "12345");
}

static void a_message_without_credit_ends_only_its_link(void **state UNUSED)
{
    start();
    server->credit = 1;
    attach_peer_as_sender();
    say("transfer 0 0 #t 0");
    say("transfer 0 1 #t 0");
    say("transfer 0 2 #t 0");
    assert_events(server, "message 0 of 0 bytes; detached(amqp:link:transfer-limit-exceeded); ");
    assert_slice_is(heard(), "detach 0 T amqp:link:transfer-limit-exceeded; ");
    assert_false(amqp_is_closed(server->connection));
}

static void ending_a_session_detaches_only_its_links(void **state UNUSED)
{
    start();
    attach_peer_as_sender();
    say_frame((struct script_frame){"begin _ 0 1 1", 9});
    say_frame((struct script_frame){"attach 'other 0 F _ _ @source @target", 9});
    assert_false(amqp_links_share_session(server->links[0].link, server->links[1].link));
    heard();
    say("end");
    assert_slice_is(heard(), "end; ");
    say_frame((struct script_frame){"transfer 0 0 #t", 9});
    assert_events(server, "attached; detached(); message 0 of 0 bytes; ");
}

static void tidy_the_other_link(struct amqp_end *end)
{
    struct amqp_link *other = end->links[1].link;
    if (other) {
        amqp_link_settle(other, 0, AMQP_ACCEPTED, NULL);
        amqp_link_close(other, NULL);
    }
}

static void nothing_follows_a_close(void **state UNUSED)
{
    start();
    attach_peer_as_sender();
    attach_peer_as_receiver();
    server->on_detached = tidy_the_other_link;
    say("close");
    assert_slice_is(heard(), "close; ");
    assert_events(server, "detached(); detached(); ");
}

static void silence_gets_heartbeats_and_then_a_close(void **state UNUSED)
{
    start_with(SLICE("AMQP"));
    assert_int_equal(amqp_tick(server->connection, 19999), 20000);
    assert_int_equal(amqp_tick(server->connection, 20000), NEVER);
    assert_true(amqp_is_closed(server->connection));

    start_session("open 'peer _ _ _ 1000", "begin _ 0 1 1");
    assert_int_equal(amqp_tick(server->connection, 499), 500);
    assert_slice_is(heard(), "");
    assert_int_equal(amqp_tick(server->connection, 500), 1000);
    assert_int_equal(amqp_tick(server->connection, 4 * MINUTE_MS - 1), 4 * MINUTE_MS);
    assert_slice_is(heard(), "heartbeat; heartbeat; ");
    assert_int_equal(amqp_tick(server->connection, 4 * MINUTE_MS), NEVER);
    assert_slice_is(heard(), "close amqp:connection:forced; ");
}

static void check_closed(const char *condition, const char *words)
{
    char expected[80];
    snprintf(expected, sizeof expected, "close %s; ", condition);
    assert_contains(heard(), expected);
    assert_contains(slice_from(amqp_close_reason(server->connection)), words);
    assert_true(amqp_is_closed(server->connection));
}

static void each_misplaced_frame_is_named(void **state UNUSED)
{
    static const struct {
        struct script_frame frame;
        const char *condition;
        const char *words;
    } cases[] = {
        {{"open 'again"}, "amqp:illegal-state", "only once"},
        {{"accepted"}, "amqp:decode-error", "does not hold a performative"},
        {{"init :ANONYMOUS"}, "amqp:connection:framing-error", "header is malformed"},
        {{"begin _ 0 1 1"}, "amqp:not-allowed", "in use"},
        {{"begin _ 0 1 1", 5000}, "amqp:connection:framing-error", "channel-max"},
        {{"begin", 1}, "amqp:invalid-field", "mandatory"},
        {{"end", 1}, "amqp:not-allowed", "no session"},
        {{"attach 'new 0 F"}, "amqp:session:handle-in-use", "live handle"},
        {{"attach _ 2 F"}, "amqp:invalid-field", "mandatory"},
        {{"attach '\xff 2 F"}, "amqp:decode-error", "malformed"},
        {{"flow 0 1 0 1 2 0 1"}, "amqp:session:unattached-handle", "not attached"},
        {{"flow"}, "amqp:invalid-field", "mandatory"},
        {{"transfer 2 0"}, "amqp:session:unattached-handle", "not attached"},
        {{"transfer 1 0"}, "amqp:not-allowed", "from a link's receiver"},
        {{"transfer 0"}, "amqp:invalid-field", "no delivery-id"},
        {{"disposition T"}, "amqp:invalid-field", "mandatory"},
        {{"detach 2"}, "amqp:session:unattached-handle", "not attached"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        start();
        attach_peer_as_sender();
        attach_peer_as_receiver();
        say_frame(cases[i].frame);
        check_closed(cases[i].condition, cases[i].words);
    }
}

static void each_malformed_frame_is_named(void **state UNUSED)
{
    static const struct {
        struct slice bytes;
        const char *condition;
        const char *words;
    } cases[] = {
        {SLICE_INIT("\0\0\0\7\2\0\0\0"), "amqp:connection:framing-error", "size"},
        {SLICE_INIT("\0\1\0\1\2\0\0\0"), "amqp:connection:framing-error", "size"},
        {SLICE_INIT("\0\0\0\x08\1\0\0\0"), "amqp:connection:framing-error", "header"},
        {SLICE_INIT("\0\0\0\x08\3\0\0\0"), "amqp:connection:framing-error", "header"},
        {SLICE_INIT("\0\0\0\x09\2\0\0\0\xff"), "amqp:decode-error", "performative"},
        {SLICE_INIT("\0\0\0\x0e\2\0\0\0\0\x53\x13\xc0\1\5"), "amqp:decode-error", "fields"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        start();
        end_feed(server, cases[i].bytes, piece_size);
        check_closed(cases[i].condition, cases[i].words);
    }
}

static void a_close_is_preceded_by_an_open(void **state UNUSED)
{
    start_with(SLICE("AMQP\0\1\0\0"));
    say("begin _ 0 1 1");
    assert_slice_is(heard(), "AMQP0; " SERVER_OPEN "close amqp:illegal-state; ");
    start_with(SLICE("AMQP\0\1\0\0"));
    say("open 'peer _ 511");
    assert_slice_is(heard(), "AMQP0; " SERVER_OPEN "close amqp:invalid-field; ");
}

static void two_messages_are_never_joined(void **state UNUSED)
{
    start();
    attach_peer_as_sender();
    say_with("transfer 0 0 #t 0 F T", SLICE("half of one"));
    say_with("transfer 0 1 #u 0 F F", SLICE("another"));
    check_closed("amqp:invalid-field", "delivery-id");
    assert_events(server, "detached(amqp:invalid-field); ");
}

static void an_error_fits_the_smallest_frame(void **state UNUSED)
{
    start_session("open 'peer _ 512", "begin _ 0 2 1000");
    struct amqp_link *link = attach_peer_as_sender();
    struct buffer text = {0};
    for (int i = 0; i < 200; i++) {
        buffer_text(&text, "\xe2\x82\xac");
    }
    for (size_t skip = 0; skip < 3; skip++) {
        struct amqp_error error = {slice_after(SLICE("condition"), skip), buffer_slice(&text)};
        amqp_link_settle(link, 0, AMQP_REJECTED, &error);
        assert_in_range(server->output.len, 400, 512);
        assert_slice_is(heard(), "disposition T 0 0 T @rejected; ");
    }
    buffer_free(&text);
}

static void what_a_peer_can_make_us_hold_is_bounded(void **state UNUSED)
{
    start();
    char *long_attach = mem_printf("attach '%09000d 0 F", 0);
    say(long_attach);
    free(long_attach);
    check_closed("amqp:resource-limit-exceeded", "over 8192 bytes");

    start();
    for (int handle = 0; handle <= AMQP_MAX_LINKS; handle++) {
        char text[40];
        snprintf(text, sizeof text, "attach 'link %d T", handle);
        server->output.len = 0;
        assert_false(amqp_is_closed(server->connection));
        say(text);
    }
    check_closed("amqp:resource-limit-exceeded", "too many links");

    start();
    server->max_message_size = SIZE_MAX;
    attach_peer_as_sender();
    for (size_t sent = 0; sent <= 64 * MIB; sent += sizeof ZEROS) {
        say_with("transfer 0 0 #t 0 F T", slice_of(ZEROS, sizeof ZEROS));
    }
    check_closed("amqp:resource-limit-exceeded", "sent in part");

    start();
    struct amqp_link *link = attach_peer_as_receiver();
    say("flow 0 1000000 0 1000 1 0 1000000");
    size_t unsettled = 0;
    for (; amqp_link_can_send(link) && amqp_link_send(link, TAG, 0, SLICE("")); unsettled++) {
        server->output.len = 0;
    }
    assert_int_equal(unsettled, AMQP_MAX_UNSETTLED);
    assert_slice_is(heard(), "detach 1 T amqp:resource-limit-exceeded; ");
}

static int finish(void **state UNUSED)
{
    end_free(server);
    server = NULL;
    buffer_free(&described);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sasl_admits_the_right_password_or_the_anonymous),
        cmocka_unit_test(a_malformed_sasl_init_is_not_told_that_it_passed),
        cmocka_unit_test(another_protocol_is_answered_with_ours),
        cmocka_unit_test(an_attach_is_echoed_and_a_refusal_has_no_ends),
        cmocka_unit_test(a_closed_window_interrupts_a_message_and_holds_back_the_drain),
        cmocka_unit_test(a_drain_uses_up_the_credit),
        cmocka_unit_test(a_disposition_reaches_just_the_awaited_in_its_range),
        cmocka_unit_test(consecutive_acceptances_share_a_disposition),
        cmocka_unit_test(oversize_and_aborted_messages_hold_no_memory),
        cmocka_unit_test(a_message_without_credit_ends_only_its_link),
        cmocka_unit_test(ending_a_session_detaches_only_its_links),
        cmocka_unit_test(nothing_follows_a_close),
        cmocka_unit_test(silence_gets_heartbeats_and_then_a_close),
        cmocka_unit_test(each_misplaced_frame_is_named),
        cmocka_unit_test(each_malformed_frame_is_named),
        cmocka_unit_test(a_close_is_preceded_by_an_open),
        cmocka_unit_test(two_messages_are_never_joined),
        cmocka_unit_test(an_error_fits_the_smallest_frame),
    };
    const struct CMUnitTest long_tests[] = {
        cmocka_unit_test(what_a_peer_can_make_us_hold_is_bounded),
    };
    piece_size = 1;
    int failures = cmocka_run_group_tests_name("byte by byte", tests, NULL, finish);
    piece_size = SIZE_MAX;
    failures += cmocka_run_group_tests_name("whole frames", tests, NULL, finish);
    return failures + cmocka_run_group_tests(long_tests, NULL, finish);
}
